"""A project's resource files, and the commands that act on them."""

import io
import json
import shutil
import sys
import tarfile

import zstandard

from tests.functional.internal.support.origins import sha256

ONLINE = {"LANES_TEST_RESOURCES_ONLINE": "1"}


def file_entry(url, content, **fields):
    return {"url": url, "sha256": sha256(content), **(fields or {"environment": "SAMPLE"})}


def http_entry(url, content, **fields):
    return {"method": "GET", "url": url, "sha256": sha256(content), **fields}


class Workspace:
    def __init__(self, project):
        self.project = project
        self.cache = project.path / ".cache/test-resources"
        self.lock = project.path / "test-resources/manifests/lock.json"
        self.bundle = self.cache / "bundles/default.tar.zst"

    def declare(self, name="default", **kinds):
        manifest = json.dumps({"version": 1, "target": name, **kinds})
        self.project.write({f"test-resources/manifests/{name}.json": manifest})
        return self

    def manifest(self, name="default"):
        return json.loads(self.project.read(f"test-resources/manifests/{name}.json"))

    def offline(self, *arguments, env=None):
        return self.project.lanes("resources", *arguments, env=env)

    def online(self, *arguments, env=None):
        return self.offline(*arguments, env=ONLINE | (env or {}))

    def start_online(self, *arguments, **options):
        return self.project.start_lanes("resources", *arguments, env=ONLINE, **options)

    def python(self, code, *options):
        """Run code as a lane would: with the set prepared."""
        command = ("--network", "open", *options, "--", sys.executable, "-c", code)
        return self.project.lanes("exec", *command)

    def blob(self, content):
        return self.cache / "blobs/sha256" / sha256(content)

    def placed(self, path, name="default"):
        return self.cache / "files" / name / path

    def keep_only_bundles(self):
        for path in self.cache.iterdir():
            if path.is_dir() and path.name != "bundles":
                shutil.rmtree(path)

    def members(self):
        content = zstandard.decompress(self.bundle.read_bytes(), max_output_size=1 << 26)
        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            return {one.name: archive.extractfile(one).read() for one in archive}

    def responses(self):
        """The recorded status and headers, by the digest of the body."""
        found = json.loads(self.members()["index.json"])["responses"].values()
        return {one["sha256"]: (one["status"], dict(one["headers"])) for one in found}

    def pin_bundle(self, content):
        self.bundle.parent.mkdir(parents=True, exist_ok=True)
        self.bundle.write_bytes(content)
        pins = {"default": f"sha256:{sha256(content)}"}
        self.lock.write_text(json.dumps({"version": 1, "bundles": pins}))

    def assert_valid(self):
        """Each blob is what its name says, and the lock is whole or absent."""
        for blob in self.cache.glob("blobs/sha256/*"):
            assert sha256(blob.read_bytes()) == blob.name
        assert not self.lock.exists() or json.loads(self.lock.read_text())["version"] == 1

    def assert_nowhere(self, secret, *results):
        for result in results:
            assert secret not in result.output
        for path in self.project.path.rglob("*"):
            assert not path.is_file() or secret.encode() not in path.read_bytes(), path
        for content in self.members().values() if self.bundle.exists() else ():
            assert secret.encode() not in content
