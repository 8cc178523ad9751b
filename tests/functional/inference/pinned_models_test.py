"""The models that the examples pin."""

import json
from pathlib import Path

import httpx
import pytest

CHECKOUT = Path(__file__).parents[3]


def declared(project):
    manifest = CHECKOUT / project / "test-resources/manifests/inference.json"
    return {file["url"]: file["sha256"] for file in json.loads(manifest.read_bytes())["files"]}


def test_this_repository_fetches_exactly_what_the_examples_pin():
    catalog = json.loads((CHECKOUT / "examples/speech/speech_server/catalog.json").read_bytes())
    voice = {file["url"]: file["sha256"] for file in catalog["voice"].values()}

    assert declared("examples/speech") == voice
    assert declared(".") == voice | declared("examples/decisions")


@pytest.mark.external_probe
@pytest.mark.parametrize("url", declared("."), ids=lambda url: url.rpartition("/")[2])
def test_a_pinned_url_still_resolves(url):
    assert httpx.head(url, follow_redirects=True, timeout=60).status_code == 200
