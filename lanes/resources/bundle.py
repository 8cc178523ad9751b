"""A set as one reproducible file: index.json, then each blob in order of digest."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator
from typing import BinaryIO

import msgspec
import zstandard

from lanes.errors import PreconditionError
from lanes.resources import archive
from lanes.resources.index import Index, save_index
from lanes.resources.sets import MAX_JSON_BYTES, ResourceSet
from lanes.resources.store import CHUNK, read_chunks, sha256_of

MAX_EXPANDED_BYTES = 64 << 30
MAX_MEMBERS = 1_000_000
_INDEX, _BLOBS = "index.json", "blobs/sha256/"


class BadBundle(PreconditionError):
    """The bundle is absent, is not the one in the lock, or holds what no bundle may."""


def write_bundle(resources: ResourceSet, index: Index) -> str:
    """Return the bundle's digest."""
    store, content = resources.store, index.encode()
    sizes = {digest: os.path.getsize(store.blob(digest)) for digest in index.blobs}
    if sum(sizes.values()) + len(content) > MAX_EXPANDED_BYTES:
        raise PreconditionError(
            f"set {resources.name!r} holds over {MAX_EXPANDED_BYTES >> 30} GiB, the limit of a"
            " bundle. Split the set, or pass --no-bundle."
        )

    def compressed() -> Iterator[bytes]:
        # Any number of threads from 1 up gives the same bytes.
        stream = zstandard.ZstdCompressor(level=1, threads=2).compressobj()
        yield from map(stream.compress, archive.member(_INDEX, len(content), [content]))
        for digest, size in sizes.items():
            blob = archive.member(_BLOBS + digest, size, read_chunks(store.blob(digest)))
            yield from map(stream.compress, blob)
        yield stream.compress(archive.END) + stream.flush()

    return install_bundle(resources, compressed())


def install_bundle(resources: ResourceSet, chunks: Iterable[bytes]) -> str:
    path, digest = resources.store.spool(chunks)
    resources.bundle_path.parent.mkdir(exist_ok=True)
    os.replace(path, resources.bundle_path)
    return digest


def open_bundle(resources: ResourceSet, pin: str) -> BinaryIO:
    """The bundle, once it is known to be the one in the lock."""
    try:
        file = resources.bundle_path.open("rb")
    except FileNotFoundError:
        raise BadBundle(f"{resources.bundle_path}: the bundle is missing.") from None
    if (found := sha256_of(iter(lambda: file.read(CHUNK), b""))) != pin:
        file.close()
        raise BadBundle(
            f"{resources.bundle_path}: the bundle is corrupt or stale: its SHA-256 is {found},"
            f" and lock.json has {pin}."
        )
    file.seek(0)
    return file


def restore(resources: ResourceSet, pin: str, wanted: Collection[str]) -> set[str]:
    """Put the bundle's index and its `wanted` blobs into the store. Return those blobs."""
    store, index, restored = resources.store, None, set()
    with open_bundle(resources, pin) as file:
        try:
            for name, chunks in _members(zstandard.ZstdDecompressor().stream_reader(file)):
                if name == _INDEX:
                    index = msgspec.json.decode(b"".join(chunks), type=Index)
                elif (digest := name.removeprefix(_BLOBS)) in wanted:
                    path, found = store.spool(chunks)
                    if found != digest:
                        raise ValueError(f"its member {name} is corrupt")
                    store.adopt(path, digest)
                    restored.add(digest)
            if index is None:
                raise ValueError(f"it has no {_INDEX}")
        except (ValueError, RecursionError, msgspec.DecodeError, zstandard.ZstdError) as error:
            raise BadBundle(f"{resources.bundle_path}: the bundle is refused: {error}.") from None
    save_index(resources, pin, index)
    return restored


def _members(stream: BinaryIO) -> Iterator[tuple[str, Iterator[bytes]]]:
    expanded = 0
    for count, (header, chunks) in enumerate(archive.members(stream), 1):
        name = header.name
        expanded += header.size
        if header.issym() or header.islnk():
            raise ValueError(f"its member {name!r} is a link")
        if name.startswith("/") or ".." in name.split("/"):
            raise ValueError(f"its member {name!r} escapes the store")
        if expanded > MAX_EXPANDED_BYTES or count > MAX_MEMBERS:
            raise ValueError(
                f"it expands beyond the limit of {MAX_EXPANDED_BYTES >> 30} GiB or"
                f" {MAX_MEMBERS:,} members"
            )
        if name == _INDEX and header.size > MAX_JSON_BYTES:
            raise ValueError(f"its index expands beyond the limit of {MAX_JSON_BYTES >> 20} MiB")
        if not header.isreg() or not (
            name == _INDEX or re.fullmatch(_BLOBS + "[0-9a-f]{64}", name)
        ):
            raise ValueError(f"its member {name!r} is neither the index nor a blob")
        yield name, chunks
