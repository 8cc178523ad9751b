"""A request and a response, as the replay server passes them around."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

CHUNK = 1 << 18
_SHA256_OF_NOTHING = hashlib.sha256().hexdigest()

Headers = list[tuple[str, str]]


class Request(NamedTuple):
    method: str
    url: str
    headers: dict[str, str]
    """Names are in lower case."""
    body_sha256: str = _SHA256_OF_NOTHING
    body: IO[bytes] | None = None
    """Kept only while recording."""


class Response(NamedTuple):
    status: int
    headers: Headers
    length: int | None
    """None leaves Content-Length to `headers`, as in a recorded answer to HEAD."""
    body: Iterable[bytes] = ()


def text_response(status: int, text: str) -> Response:
    body = text.encode(errors="backslashreplace")
    headers = [("Content-Type", "text/plain; charset=utf-8"), ("X-Content-Type-Options", "nosniff")]
    return Response(status, headers, len(body), [body])


def read_part(path: Path, start: int, end: int) -> Iterator[bytes]:
    with path.open("rb", buffering=0) as file:
        file.seek(start)
        while start < end and (chunk := file.read(min(CHUNK, end - start))):
            start += len(chunk)
            yield chunk
