"""The managed cache against a local origin. These are quick, so they run before any inference."""

import functools
import hashlib
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from speech_server.cache import ModelCache
from speech_server.errors import Refused

CONTENT = {"model": b"weights", "tokenizer": b"tokens"}


@pytest.fixture
def origin(tmp_path):
    folder = tmp_path / "origin"
    folder.mkdir()
    for role, content in CONTENT.items():
        (folder / role).write_bytes(content)
    return folder


@pytest.fixture
def cache(tmp_path, origin):
    handler = functools.partial(SimpleHTTPRequestHandler, directory=origin)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        sources = {
            role: {
                "url": f"http://127.0.0.1:{server.server_port}/{role}",
                "sha256": hashlib.sha256(content).hexdigest(),
            }
            for role, content in CONTENT.items()
        }
        yield ModelCache(tmp_path / "cache", {"tiny": sources})
        server.shutdown()


def test_a_second_pull_needs_no_origin(cache, origin):
    assert cache.pull("tiny") == "PULLED"
    for file in origin.iterdir():
        file.unlink()

    assert cache.pull("tiny") == "ALREADY_PRESENT"
    assert {role: path.read_bytes() for role, path in cache.files("tiny").items()} == CONTENT


def test_a_damaged_file_is_pulled_again(cache):
    cache.pull("tiny")
    model = cache.files("tiny")["model"]
    model.write_bytes(b"weighty")

    assert cache.pull("tiny") == "PULLED"
    assert model.read_bytes() == CONTENT["model"]


def test_a_wrong_download_leaves_nothing_behind(cache, origin):
    (origin / "model").write_bytes(b"something else")

    with pytest.raises(Refused, match="wrong SHA-256"):
        cache.pull("tiny")
    assert list((cache.folder / "tiny").iterdir()) == []


def test_a_model_cannot_be_used_before_it_is_pulled(cache):
    with pytest.raises(Refused, match="Pull it first"):
        cache.files("tiny")
