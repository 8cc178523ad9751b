"""The `.lanes` folder: caches and reports that are rebuilt when they are lost or damaged."""

import contextlib
import os
import shutil
from pathlib import Path
from typing import TypeVar

import msgspec

from lanes.files import write_atomically

T = TypeVar("T")


class State:
    def __init__(self, project_dir: Path) -> None:
        self.path = project_dir / ".lanes"

    def folder(self, name: str = "") -> Path:
        """Make a folder, replacing whatever else has taken its place."""
        folder = self.path.parent
        for part in (self.path.name, *Path(name).parts):
            folder /= part
            if not folder.is_dir():
                with contextlib.suppress(OSError):  # another run may be mending it too
                    folder.unlink()
                folder.mkdir(exist_ok=True)
        with contextlib.suppress(OSError):
            if (self.path / ".gitignore").read_bytes() == b"*\n":
                return folder
        self._replace(self.path / ".gitignore", b"*\n")
        return folder

    def load(self, name: str, shape: type[T]) -> T | None:
        """What `save` stored, or None if it is missing or damaged."""
        try:
            return msgspec.msgpack.decode((self.path / name).read_bytes(), type=shape)
        except (OSError, ValueError, RecursionError, msgspec.DecodeError):
            return None

    def save(self, name: str, value: object) -> None:
        """Store a cache. A read-only checkout or a full disk only loses the cache."""
        with contextlib.suppress(OSError):
            self.folder(os.path.dirname(name))
            self._replace(self.path / name, msgspec.msgpack.encode(value))

    @staticmethod
    def remove(path: Path) -> None:
        shutil.rmtree(path, ignore_errors=True)
        path.unlink(missing_ok=True)

    def _replace(self, path: Path, content: bytes) -> None:
        if path.is_dir():
            self.remove(path)
        write_atomically(path, content)
