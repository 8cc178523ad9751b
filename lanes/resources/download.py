"""Fetching an HTTP or file entry: each source in turn, until one gives the declared bytes."""

from __future__ import annotations

import contextlib
import hashlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import httpx

from lanes.errors import PreconditionError
from lanes.redaction import shown_url
from lanes.resources.credentials import Credentials, Echo
from lanes.resources.index import Recorded
from lanes.resources.keys import VARIABLE
from lanes.resources.manifest import FileEntry, HttpEntry
from lanes.resources.recording import inspect_response, lasting_headers
from lanes.resources.store import Store, read_chunks, remove
from lanes.resources.transfers import (
    TRANSFER_ERRORS,
    Transfers,
    announced_size,
    describe_error,
    header_pairs,
    origin_of,
)

TRIES, PAUSE, MAX_REDIRECTS = 2, 0.2, 20
_HARMLESS_HEADERS = {"accept", "accept-language", "content-type", "range", "user-agent"}
"""All that a mirror, or another origin after a redirect, is sent."""


class Mismatch(PreconditionError):
    def __init__(self, digest: str, status: int = 200) -> None:
        answer = "" if status in (200, 206) else f" (HTTP {status})"
        super().__init__(f"digest mismatch: it gave sha256:{digest}{answer}")


class Outcome(NamedTuple):
    received: Recorded | None
    """None if no source gave the declared bytes. Otherwise they are in the store."""
    failures: list[str]
    has_mismatch: bool = False


def try_sources(
    transfers: Transfers,
    sources: Sequence[str],
    attempt: Callable[[str], Recorded],
    credentials: Credentials,
) -> Outcome:
    failures: list[str] = []
    has_mismatch = False
    for source in sources:
        for number in range(1, TRIES + 1):
            started, received, result = time.monotonic(), None, "ok"
            try:
                received = attempt(source)
            except (PreconditionError, *TRANSFER_ERRORS) as error:
                result = describe_error(error)
                has_mismatch |= isinstance(error, Mismatch)
            took = time.monotonic() - started
            line = f"{shown_url(source)}: attempt {number} of {TRIES}, {took:.2f} s: {result}"
            transfers.say(line := credentials.scrub(line))
            if received:
                return Outcome(received, failures, has_mismatch)
            failures.append(line)
            if number < TRIES:
                time.sleep(PAUSE)
    return Outcome(None, failures, has_mismatch)


def download(transfers: Transfers, store: Store, entry: HttpEntry | FileEntry) -> Outcome:
    """An entry whose `sha256` is empty takes whatever its URL gives."""
    if isinstance(entry, HttpEntry) and entry.needs_recording:
        return Outcome(None, ["it declares only a digest of its request: use `resources record`"])
    try:
        fetch = _Fetch(transfers, store, entry)
    except PreconditionError as error:
        return Outcome(None, [str(error)])
    return try_sources(transfers, fetch.sources, fetch.attempt, fetch.credentials)


class _Fetch:
    def __init__(self, transfers: Transfers, store: Store, entry: HttpEntry | FileEntry) -> None:
        self.transfers, self.store, self.entry = transfers, store, entry
        self.credentials = credentials = Credentials()
        self.url = credentials.expand_url(entry.url)
        self.headers = {
            name: credentials.expand(value).strip() for name, value in entry.request_headers.items()
        }
        credentials.learn(self.headers.items())
        self.harmless_headers = {
            name: value
            for name, value in entry.request_headers.items()
            if name.lower() in _HARMLESS_HEADERS and not VARIABLE.search(value)
        }
        self.is_file = isinstance(entry, FileEntry)
        self.method, self.status, body = "GET", None, None
        if isinstance(entry, HttpEntry):
            self.method, self.status, body = entry.method, entry.status, entry.request_body
        self.body = None if body is None else credentials.expand(body).encode()
        may_use_mirrors = entry.sha256 and not VARIABLE.search(body or "")
        self.sources = [entry.url, *(entry.mirrors if may_use_mirrors else ())]
        # Only the declared digest can show that two parts belong together.
        self.can_resume = bool(entry.sha256) and self.method == "GET"
        self.can_resume &= "range" not in map(str.lower, self.headers)
        outlives_us = self.is_file and self.can_resume
        self.path = f"{store.partial}/{entry.sha256}" if outlives_us else store.scratch_file()
        self.head: tuple[int, list[tuple[str, str]]] = (200, [])
        """The status and headers of the response with which the file began."""

    def attempt(self, source: str) -> Recorded:
        can_resume = self.can_resume and self.head[0] == 200 and os.path.exists(self.path)
        have = os.path.getsize(self.path) if can_resume else 0
        digest, was_resumed = self.receive(source, have)
        if was_resumed and digest != self.entry.sha256:  # the fault may be in the earlier part
            digest, _ = self.receive(source, 0)
        status, headers = self.head
        try:
            inspect_response(headers, self.path, self.credentials)
            if self.entry.sha256 not in ("", digest):
                raise Mismatch(digest, status)
        except (Echo, Mismatch):
            remove(self.path)
            raise
        self.store.adopt(self.path, digest)
        return Recorded(status, lasting_headers(self.method, headers, self.credentials), digest)

    def receive(self, source: str, have: int) -> tuple[str, bool]:
        """Complete the file. Return its digest, and whether its first `have` bytes were kept."""
        digest = hashlib.sha256()
        for chunk in read_chunks(self.path) if have else ():
            digest.update(chunk)
        with self.respond(source, {"Range": f"bytes={have}-"} if have else {}) as response:
            if have and response.status_code == 416:
                return digest.hexdigest(), True
            if not (have and response.status_code == 206):
                self.check_status(response.status_code)
                have, digest = 0, hashlib.sha256()
                self.head = response.status_code, header_pairs(response)
            size = have + announced_size(response)
            with open(self.path, "ab" if have else "wb") as file:
                for chunk in self.transfers.counted(response.iter_raw(), size, have):
                    digest.update(chunk)
                    file.write(chunk)
        return digest.hexdigest(), bool(have)

    def check_status(self, status: int) -> None:
        if self.status is not None:
            if status != self.status:
                raise PreconditionError(f"HTTP {status}, and the declared status is {self.status}")
        elif self.is_file:
            if status not in (200, 206):
                raise PreconditionError(f"HTTP {status}")
        # A client error can be what a test needs, but only a digest or a status shows that it is.
        elif status >= 500 or status in (408, 429) or (status >= 400 and not self.entry.sha256):
            raise PreconditionError(f"HTTP {status}, which is kept only as a declared status")

    @contextlib.contextmanager
    def respond(self, source: str, resume: dict[str, str]) -> Iterator[httpx.Response]:
        is_canonical = source == self.entry.url
        url = httpx.URL(self.url if is_canonical else source)
        headers = self.headers if is_canonical else self.harmless_headers
        for _ in range(MAX_REDIRECTS + 1):
            with self.transfers.client.stream(
                self.method, url, headers=headers | resume, content=self.body
            ) as response:
                if not (self.is_file and response.next_request):
                    yield response
                    return
                target = response.next_request.url
            if url.scheme == "https" and target.scheme != "https":
                raise PreconditionError(f"refused a redirect from HTTPS to HTTP ({target.host})")
            if origin_of(target) != origin_of(url):
                headers = self.harmless_headers
                if self.credentials.found_in(str(target)):
                    raise PreconditionError(
                        f"refused a redirect that carries a credential to {target.host}"
                    )
            url = target
        raise PreconditionError(f"more than {MAX_REDIRECTS} redirects")
