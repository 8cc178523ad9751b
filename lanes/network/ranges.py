"""Answering any byte range from a body that was recorded whole (RFC 9110, section 14)."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterable
from pathlib import Path

from lanes.network.messages import Headers, Request, Response, read_part

MAX_RANGES = 256


def parse(header: str, size: int) -> list[tuple[int, int]] | None:
    """The half-open spans that lie within `size`. None for a header that is to be ignored."""
    unit, _, specs = header.partition("=")
    parts = [part.strip() for part in specs.split(",") if part.strip()]
    if unit.strip().lower() != "bytes" or not 0 < len(parts) <= MAX_RANGES:
        return None
    spans = []
    for part in parts:
        match = re.fullmatch(r"([0-9]{0,30})-([0-9]{0,30})", part)
        if not match or part == "-" or (match[1] and match[2] and int(match[1]) > int(match[2])):
            return None
        if match[1]:
            start, end = int(match[1]), min(int(match[2] or size) + 1, size)
        else:
            start, end = max(size - int(match[2]), 0), size
        if start < end:
            spans.append((start, end))
    return spans


def respond(request: Request, headers: Headers, blob: Path, size: int) -> Response:
    """The answer to a GET or HEAD of a body whose recorded status is 200."""
    spans = parse(request.headers.get("range", ""), size) if request.method == "GET" else None
    validators = [value for name, value in headers if name.lower() in ("etag", "last-modified")]
    if spans is None or request.headers.get("if-range") not in (None, *validators):
        return Response(200, headers, size, read_part(blob, 0, size))
    if not spans:
        return Response(416, [("Content-Range", f"bytes */{size}")], 0)
    if len(spans) == 1:
        start, end = spans[0]
        headers = [*headers, ("Content-Range", f"bytes {start}-{end - 1}/{size}")]
        return Response(206, headers, end - start, read_part(blob, start, end))

    boundary = os.urandom(16).hex()
    kind = "".join(f"{name}: {value}\r\n" for name, value in headers if _is_type(name))
    closing = f"\r\n--{boundary}--\r\n".encode()
    pieces: list[Iterable[bytes]] = []
    length = len(closing)
    for start, end in spans:
        head = f"\r\n--{boundary}\r\n{kind}Content-Range: bytes {start}-{end - 1}/{size}\r\n\r\n"
        pieces += [[head.encode("latin-1")], read_part(blob, start, end)]
        length += len(head) + end - start
    headers = [(name, value) for name, value in headers if not _is_type(name)]
    headers.append(("Content-Type", f"multipart/byteranges; boundary={boundary}"))
    return Response(206, headers, length, itertools.chain(*pieces, [closing]))


def _is_type(name: str) -> bool:
    return name.lower() == "content-type"
