"""Tar streams whose bytes depend only on their content, in constant memory.

`TarFile` is not used: it keeps every header, and reads extended ones whole whatever their size.
"""

from __future__ import annotations

import tarfile
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from lanes.resources.store import CHUNK

END = bytes(2 * tarfile.BLOCKSIZE)


def member(name: str, size: int, chunks: Iterable[bytes]) -> Iterator[bytes]:
    header = tarfile.TarInfo(name)  # owned by root, dated 1970
    header.size = size
    yield header.tobuf(tarfile.GNU_FORMAT)
    yield from chunks
    yield bytes(-size % tarfile.BLOCKSIZE)


def members(stream: BinaryIO) -> Iterator[tuple[tarfile.TarInfo, Iterator[bytes]]]:
    """Raise ValueError if the stream is not a whole tar archive."""
    while any(block := b"".join(_read(stream, tarfile.BLOCKSIZE))):
        try:
            header = tarfile.TarInfo.frombuf(block, "utf-8", "replace")
        except tarfile.HeaderError as error:
            raise ValueError(f"it is not a tar archive ({error})") from None
        if header.size < 0:
            raise ValueError(f"its member {header.name!r} has a negative size")
        chunks = _read(stream, header.size)
        yield header, chunks
        for _ in chunks:
            pass
        b"".join(_read(stream, -header.size % tarfile.BLOCKSIZE))


def _read(stream: BinaryIO, size: int) -> Iterator[bytes]:
    while size:
        if not (chunk := stream.read(min(size, CHUNK))):
            raise ValueError("it is cut short")
        size -= len(chunk)
        yield chunk
