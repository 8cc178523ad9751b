"""The managed cache: a model's files appear in it whole and verified, or not at all."""

import hashlib
import os
import posixpath
import shutil
import tempfile
import urllib.parse
import urllib.request
from http import HTTPStatus
from pathlib import Path

from speech_server.errors import Refused


class ModelCache:
    def __init__(self, folder, catalog):
        """`catalog` is {model name: {"model" and "tokenizer": {"url", "sha256"}}}."""
        self.folder, self.catalog = Path(folder), catalog

    def pull(self, name):
        missing = self._missing(name)
        for path, source in missing:
            _download(source, path)
        return "PULLED" if missing else "ALREADY_PRESENT"

    def files(self, name):
        """{"model": path, "tokenizer": path} of a model that has been pulled."""
        if self._missing(name):
            raise Refused(HTTPStatus.CONFLICT, f"{name} is not in the cache. Pull it first.")
        return self._paths(name)

    def _paths(self, name):
        if name not in self.catalog:
            raise Refused(HTTPStatus.NOT_FOUND, f"the catalog has no model {name!r}.")
        return {
            role: self.folder / name / posixpath.basename(urllib.parse.urlsplit(file["url"]).path)
            for role, file in self.catalog[name].items()
        }

    def _missing(self, name):
        return [
            (path, self.catalog[name][role])
            for role, path in self._paths(name).items()
            if not (path.is_file() and _matches(path, self.catalog[name][role]))
        ]


def _download(source, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        partial = Path(folder, path.name)
        try:
            with (
                urllib.request.urlopen(source["url"], timeout=60) as body,
                partial.open("wb") as to,
            ):
                shutil.copyfileobj(body, to)
        except OSError as error:
            raise Refused(HTTPStatus.BAD_GATEWAY, f"{source['url']}: {error}") from None
        if not _matches(partial, source):
            raise Refused(HTTPStatus.BAD_GATEWAY, f"{source['url']} has the wrong SHA-256.")
        os.replace(partial, path)


def _matches(path, source):
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest() == source["sha256"].lower()
