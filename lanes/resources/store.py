"""The cache folder, whose blobs are named by their SHA-256 and appear whole or not at all."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import io
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

CHUNK = 1 << 18


class Store:
    def __init__(self, project_dir: Path) -> None:
        self.path = project_dir / ".cache" / "test-resources"
        self.blobs = self.path / "blobs" / "sha256"
        self.scratch = self.path / "scratch"
        self.partial = self.path / "partial"
        """Downloads that a later update can resume."""

    def blob(self, digest: str) -> str:
        return f"{self.blobs}/{digest}"  # a str, since sets can have very many

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Become the only writer of the store, the manifests and the lock."""
        with self.lock_file("store") as lock:
            if not try_lock(lock):
                print("lanes: waiting for another process that writes resources", file=sys.stderr)
                fcntl.flock(lock, fcntl.LOCK_EX)
            remove(self.scratch)  # what a killed writer left
            for folder in (self.blobs, self.scratch, self.partial):
                folder.mkdir(parents=True, exist_ok=True)
            try:
                yield
            finally:
                shutil.rmtree(self.scratch, ignore_errors=True)

    def lock_file(self, name: str) -> io.FileIO:
        locks = self.path / "locks"
        if not locks.is_dir():
            self.path.mkdir(parents=True, exist_ok=True)
            (self.path / ".gitignore").write_bytes(b"*\n")
            locks.mkdir(exist_ok=True)
        return io.FileIO(locks / name, "a")

    def scratch_file(self) -> str:
        return f"{self.scratch}/{os.urandom(8).hex()}"

    def spool(self, chunks: Iterable[bytes]) -> tuple[str, str]:
        """Write a scratch file, and return its path and digest."""
        path, digest = self.scratch_file(), hashlib.sha256()
        with open(path, "wb") as file:
            for chunk in chunks:
                digest.update(chunk)
                file.write(chunk)
        return path, digest.hexdigest()

    def put(self, chunks: Iterable[bytes]) -> str:
        path, digest = self.spool(chunks)
        self.adopt(path, digest)
        return digest

    def adopt(self, path: str, digest: str) -> None:
        """Move in a file whose digest the caller has computed."""
        if os.path.isdir(self.blob(digest)):
            remove(self.blob(digest))
        os.replace(path, self.blob(digest))


def try_lock(file: io.FileIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def read_chunks(path: str | Path) -> Iterator[bytes]:
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(CHUNK):
            yield chunk


def sha256_of(chunks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


def remove(path: str | Path) -> None:
    """Remove whatever is there, without following a link."""
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    else:
        Path(path).unlink(missing_ok=True)
