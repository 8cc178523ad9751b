"""What a set holds beyond its manifest: the status and headers of each recorded response.

An index is a blob. A pointer named after the set and its pin in the lock leads to it, so that a
changed lock never finds the recordings of an older one.
"""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Literal

import msgspec

from lanes.files import write_atomically
from lanes.resources.manifest import HttpEntry
from lanes.resources.sets import ResourceSet

PENDING = "pending"
"""In place of a pin: what an update that did not finish had recorded."""

Headers = tuple[tuple[str, str], ...]


class Recorded(msgspec.Struct, frozen=True, gc=False):
    status: int
    headers: Headers
    sha256: str


class Index(msgspec.Struct):
    version: Literal[1]
    responses: dict[str, Recorded]
    """By the digest of the request's key."""
    blobs: list[str]

    def response(self, entry: HttpEntry) -> Recorded | None:
        """None unless what was recorded is what `entry` declares."""
        found = self.responses.get(entry.identity.digest)
        if found and found.sha256 == entry.sha256 and entry.status in (None, found.status):
            return found
        return None

    def encode(self) -> bytes:
        return msgspec.json.encode(self, order="sorted")


def pointer_path(resources: ResourceSet, pin: str) -> Path:
    return resources.store.path / "indexes" / f"{resources.name}.{pin}"


def load_index(resources: ResourceSet, pin: str) -> Index:
    """Empty if it is missing or damaged."""
    try:
        digest = pointer_path(resources, pin).read_text()
        content = Path(resources.store.blob(digest)).read_bytes()
        if hashlib.sha256(content).hexdigest() == digest:
            return msgspec.json.decode(content, type=Index)
    except (OSError, ValueError, msgspec.DecodeError):
        pass
    return Index(1, {}, [])


def save_index(resources: ResourceSet, pin: str, index: Index) -> None:
    write_atomically(pointer_path(resources, pin), resources.store.put([index.encode()]).encode())
