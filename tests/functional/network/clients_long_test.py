"""Real clients replay over HTTPS, with no origin to be reached."""

import os
import subprocess
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.functional.network.harness import declare, declare_file, offline, python

pytestmark = pytest.mark.functionallong

URL = "https://api.example.test/greeting"
URLLIB = f"import urllib.request as u; print(u.urlopen('{URL}').read())"
AIOHTTP = """
    import aiohttp, asyncio, os, sys
    async def main():
        async with aiohttp.ClientSession(trust_env="https_proxy" in os.environ) as session:
            print(await (await session.get(sys.argv[1])).text())
    asyncio.run(main())
"""
CLIENTS = {
    "urllib": python(URLLIB),
    "requests": python(f"import requests; print(requests.get('{URL}').text)"),
    "httpx": python(f"import httpx; print(httpx.get('{URL}').text)"),
    "aiohttp": python(AIOHTTP, URL),
    "curl": ("curl", "-fsS", URL),
}
both_modes = pytest.mark.parametrize("mode", ["sealed", "proxy"])


@both_modes
@pytest.mark.parametrize("client", CLIENTS)
def test_client(project, client, mode):
    declare(project, URL, b"hello from the past")
    offline(project, *CLIENTS[client], mode=mode).expect(0, "hello from the past")


def test_node_which_ignores_proxy_variables(project):
    declare(project, URL, b"hello from the past")
    script = f"fetch('{URL}').then(response => response.text()).then(console.log)"
    offline(project, "node", "-e", script).expect(0, "hello from the past")


@both_modes
def test_urllib_of_python_3_13_which_verifies_strictly(project, mode):
    pyenv = [str(folder) for folder in Path.home().glob(".pyenv/versions/3.1[3-9]*/bin")]
    found = project.run(
        *(find_uv_bin(), "python", "find", "--offline", ">=3.13"),
        env={"PATH": os.pathsep.join([*pyenv, project.env["PATH"]])},
    )
    assert found.code == 0, "Python 3.13 is missing. Run: uv python install 3.13"
    declare(project, URL, b"hello from the past")
    offline(project, found.stdout.strip(), "-c", URLLIB, mode=mode).expect(0, "hello from the past")


@both_modes
def test_huggingface_hub_downloads_a_declared_file(project, mode):
    commit = "12" * 20
    declare_file(project, f"https://hub.example.test/acme/tiny/resolve/{commit}/w.bin", b"weights")
    script = f"""
        from huggingface_hub import hf_hub_download
        print(open(hf_hub_download("acme/tiny", "w.bin", revision="{commit}")).read())
    """
    project.env = {name: value for name, value in project.env.items() if not name.startswith("HF_")}
    hub = {"HF_ENDPOINT": "https://hub.example.test", "HF_HOME": str(project.path / "hub")}
    offline(project, *python(script), mode=mode, env=hub).expect(0, "weights")


@both_modes
def test_git_clones(project, mode):
    source = project.write({"source/story.txt": "once upon a time"}).path / "source"
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.test")
    for words in ("init -q", "add .", "commit -qm start", "update-server-info"):
        subprocess.run(["git", *identity, *words.split()], cwd=source, check=True, env=project.env)
    served = source / ".git"
    base = "https://git.example.test/story.git"
    declare(
        project, f"{base}/info/refs?service=git-upload-pack", (served / "info/refs").read_bytes()
    )
    for path in (served / "HEAD", *served.glob("objects/??/*")):
        declare(project, f"{base}/{path.relative_to(served)}", path.read_bytes())
    offline(project, "git", "clone", "-q", base, mode=mode).expect(0)
    assert project.read("story/story.txt") == "once upon a time"
