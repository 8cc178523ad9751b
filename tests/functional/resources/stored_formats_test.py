"""What the first release stored must keep opening. Never write this data again."""

import shutil
import sys

import pytest

from tests.functional.internal.support.testdata import copy_testdata

CLIENT = """
import httpx, os
client = httpx.Client(base_url="https://api.example.test")
assert open(os.environ["SAMPLE"]).read() == client.get("/sample.txt").text == "sample"
moved = client.get("/old", follow_redirects=True)
assert (moved.text, moved.headers["content-type"]) == ("items", "text/plain")
assert client.get("/part", headers={"Range": "bytes=0-1"}).status_code == 206
assert client.get("/me", headers={"Authorization": "Bearer " + os.environ["TOKEN"]}).text == "ann"
assert client.post("/ask?api_key=written-out", content="one").text == "yes"
"""


@pytest.mark.parametrize("kept", [{"bundles"}, {"blobs", "indexes"}], ids=["bundle", "store"])
def test_a_version_1_set_replays(work, project, kept):
    copy_testdata("version1/manifests", work.lock.parent)
    for folder in copy_testdata("version1/store", work.cache).iterdir():
        if folder.name not in kept:
            shutil.rmtree(folder)
    project.lanes("exec", "--", sys.executable, "-c", CLIENT).expect(0)
