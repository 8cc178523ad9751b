"""Installing a runtime from a URL and a checksum, as the inference workflow does."""

import hashlib
import shutil
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[3] / "scripts/install-from-url.sh"
PROGRAM = b"#!/bin/sh\necho it runs\n"


def install(project, download, digest=None):
    if digest is None:
        digest = hashlib.sha256(download.read_bytes()).hexdigest().upper() + "\r\n"
    return project.run("sh", SCRIPT, download.as_uri(), digest, ".cache/tool", "tool")


@pytest.mark.parametrize("is_archive", [False, True])
def test_a_verified_download_is_installed_once(project, is_archive):
    download = project.write({"release/build/tool": PROGRAM}).path / "release/build/tool"
    if is_archive:
        download = Path(shutil.make_archive(project.path / "r", "gztar", project.path / "release"))
    digest = hashlib.sha256(download.read_bytes()).hexdigest()

    install(project, download).expect(0)
    download.unlink()
    install(project, download, digest).expect(0)

    project.run(".cache/tool/bin/tool").expect(0, "it runs")


@pytest.mark.parametrize(("digest", "message"), [("", "_SHA256"), ("0" * 64, "has SHA-256")])
def test_an_unverified_download_replaces_nothing(project, digest, message):
    project.write({"good": PROGRAM, "other": "#!/bin/sh\nexit 1\n"})
    install(project, project.path / "good").expect(0)

    install(project, project.path / "other", digest).expect(3, message)

    project.run(".cache/tool/bin/tool").expect(0, "it runs")
    assert [path.name for path in (project.path / ".cache").iterdir()] == ["tool"]
