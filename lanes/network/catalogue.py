"""Answering a request from the lane's own set, or saying what is nearest to it."""

from __future__ import annotations

import difflib
import heapq
import mimetypes
import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from lanes.network import ranges
from lanes.network.messages import Headers, Request, Response, read_part
from lanes.network.secrecy import Secrecy, with_digests
from lanes.resources.keys import RequestKey, request_key, sha256_of_text
from lanes.resources.prepared import PlacedFile, PreparedSet

DAMAGED = "Its recording is missing or damaged. Run `lanes resources prepare`."
_HUB_FILE = re.compile(r"(.+/resolve/([^/]+))/.+")
_SHORTLIST, _COMPARED_CHARACTERS = 20, 300
_PARTS = {"range": "Range", "authorization_sha256": "Authorization", "body_sha256": "body"}


class Undeclared(Exception):
    def __init__(self, url: str, hint: str) -> None:
        self.url, self.hint = url, hint


class Catalogue:
    def __init__(self, ready: PreparedSet | None, secrecy: Secrecy, record_command: str) -> None:
        self._ready = ready or PreparedSet("")
        self.secrecy = secrecy
        self._record_command = record_command

    def answer(self, request: Request) -> Response:
        """Raise Undeclared, or ValueError for a malformed URL."""
        key = key_of(request)
        try:
            response = self._recorded(request, key) or self.file(request, key)
            if not response and (url := with_digests(key.url)) != key.url:
                response = self._recorded(request, key._replace(url=url))
        except OSError:
            raise Undeclared(self.secrecy.shown(request), DAMAGED) from None
        if not response:
            raise Undeclared(self.secrecy.shown(request), self._hint(key))
        return response

    def file(self, request: Request, key: RequestKey) -> Response | None:
        if key.method in ("GET", "HEAD") and (file := self._ready.file(key.url)):
            blob = Path(file.blob)
            return ranges.respond(request, _file_headers(file), blob, blob.stat().st_size)
        return None

    def _recorded(self, request: Request, key: RequestKey) -> Response | None:
        if exact := self._ready.response(key):
            return as_recorded(key.method, exact.status, [*exact.headers], Path(exact.blob))
        if key.method in ("GET", "HEAD") and (
            whole := self._ready.response(key._replace(method="GET", range=""))
        ):
            blob = Path(whole.blob)
            if whole.status == 200:
                return ranges.respond(request, [*whole.headers], blob, blob.stat().st_size)
            return as_recorded("GET", whole.status, [*whole.headers], blob)
        return None

    def _hint(self, key: RequestKey) -> str:
        advice = f"To declare it, run `{self._record_command}`."
        declared = [response.key for response in self._ready.responses]
        declared += [RequestKey("GET", file.url) for file in self._ready.files]
        if not declared:
            return f"Nothing is declared for this lane. {advice}"

        def shared_ends(other: RequestKey) -> int:
            urls = (key.url, other.url)
            both_ways = ([url[::way] for url in urls] for way in (1, -1))
            return sum(len(os.path.commonprefix(pair)) for pair in both_ways)  # noqa: RUF071

        def likeness(other: RequestKey) -> tuple[bool, float, int]:
            asked, known = key.url[:_COMPARED_CHARACTERS], other.url[:_COMPARED_CHARACTERS]
            same = sum(mine == theirs for mine, theirs in zip(key, other, strict=True))
            return other.url == key.url, difflib.SequenceMatcher(None, asked, known).ratio(), same

        closest = max(heapq.nlargest(_SHORTLIST, declared, key=shared_ends), key=likeness)
        shown = self.secrecy.shown(Request(closest.method, closest.url, {}))
        if closest[:2] == key[:2]:
            others = (
                label
                for part, label in _PARTS.items()
                if getattr(key, part) != getattr(closest, part)
                and (label != "body" or closest.body_sha256)
            )
            shown += f", with another {' and '.join(others)}"
        return f"Closest declaration: {closest.method} {shown}. {advice}"


def key_of(request: Request) -> RequestKey:
    return request_key(
        request.method,
        request.url,
        range=request.headers.get("range", ""),
        authorization=request.headers.get("authorization", ""),
        body_sha256=request.body_sha256,
    )


def as_recorded(method: str, status: int, headers: Headers, blob: Path) -> Response:
    if method == "HEAD":
        return Response(status, headers, None)
    size = blob.stat().st_size
    return Response(status, headers, size, read_part(blob, 0, size))


def _file_headers(file: PlacedFile) -> Headers:
    kind, encoding = mimetypes.guess_type(urlsplit(file.url).path)
    headers = [
        ("Content-Type", kind if kind and not encoding else "application/octet-stream"),
        ("Accept-Ranges", "bytes"),
        ("ETag", f'"{file.sha256}"'),
    ]
    if hub := _HUB_FILE.fullmatch(file.url):  # huggingface_hub files its downloads by commit
        is_commit = re.fullmatch(r"[0-9a-f]{40}", hub[2])
        headers.append(("X-Repo-Commit", hub[2] if is_commit else sha256_of_text(hub[1])[:40]))
    return headers
