"""The replay server's part in a recording: fetch each new request once, and keep the answer."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from http.cookiejar import CookieJar, DefaultCookiePolicy
from pathlib import Path
from urllib.parse import quote_plus

import httpx
import msgspec

from lanes.files import write_atomically
from lanes.network.catalogue import Catalogue, Undeclared, as_recorded, key_of
from lanes.network.messages import CHUNK, Headers, Request, Response
from lanes.network.recording import Exchange
from lanes.network.secrecy import with_digests, with_variables
from lanes.network.tokens import MAX_BODY, IssuedTokens
from lanes.resources.credentials import Echo, is_secret_header
from lanes.resources.keys import RequestKey, sha256_of_text, with_placeholders
from lanes.resources.manifest import HttpEntry
from lanes.resources.recording import inspect_response, lasting_headers
from lanes.resources.transfers import header_pairs

MAX_DECLARED_BODY = 16 << 10
_TIMEOUT = httpx.Timeout(120, connect=30)
_FRAMING = {"connection", "keep-alive", "transfer-encoding", "trailer", "upgrade"}
_NOT_FORWARDED = {
    *_FRAMING,
    *("expect", "te", "proxy-connection", "proxy-authorization"),
    # The answer must not depend on what one client has cached or can decode.
    *("accept-encoding", "if-none-match", "if-modified-since"),
}


class Recorder:
    def __init__(self, catalogue: Catalogue, folder: Path) -> None:
        self._catalogue, self._folder = catalogue, folder
        self.secrecy = catalogue.secrecy
        self._client = httpx.Client(timeout=_TIMEOUT, cookies=_no_cookies())
        self._client.headers.clear()
        self._tokens = IssuedTokens()
        self._answers: dict[RequestKey, tuple[int, Headers, Path]] = {}
        self._locks: dict[RequestKey, threading.Lock] = {}

    def answer(self, request: Request) -> Response:
        """A repeated request gets the first answer again, as it will in replay."""
        key = key_of(request)
        if file := self._catalogue.file(request, key):
            return file
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._answers:
                self._answers[key] = self._fetch(request, key)
        return as_recorded(key.method, *self._answers[key])

    def _fetch(self, request: Request, key: RequestKey) -> tuple[int, Headers, Path]:
        credentials = self.secrecy.credentials_of(request)
        credentials.learn(("token", token) for token in self._tokens.all())
        body, entry = self._folder / os.urandom(8).hex(), self._entry(request, key)
        try:
            with self._send(request) as response, body.open("wb") as file:
                file.writelines(response.iter_raw(CHUNK))
            if "json" in response.headers.get("content-type", "").lower():
                self._tokens.withhold(body, entry.identity.digest)
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            hint = (
                f"It could not be recorded: {type(error).__name__}: {credentials.scrub(str(error))}"
            )
            raise Undeclared(self.secrecy.shown(request), hint) from None
        headers = [pair for pair in header_pairs(response) if pair[0].lower() not in _FRAMING]
        problem = ""
        try:
            inspect_response(headers, str(body), credentials)
        except Echo as error:
            problem = f"{request.method} {self.secrecy.shown(request)}: {error}"
        lasting = lasting_headers(key.method, headers, credentials)
        exchange = Exchange(entry, response.status_code, lasting, problem)
        write_atomically(body.with_suffix(".json"), msgspec.json.encode(exchange))
        return response.status_code, headers, body

    def _send(self, request: Request) -> AbstractContextManager[httpx.Response]:
        restore = self._tokens.restore
        headers = {
            name: restore(value)
            for name, value in request.headers.items()
            if name not in _NOT_FORWARDED
        }
        content: Iterable[bytes] | None = _chunks(request) if request.body else None
        if request.body and request.body.seek(0, os.SEEK_END) <= MAX_BODY:
            is_form = "urlencoded" in headers.get("content-type", "")
            text = b"".join(_chunks(request)).decode("latin-1")
            content = [raw := restore(text, quote_plus if is_form else str).encode("latin-1")]
            headers["content-length"] = str(len(raw))
        return self._client.stream(
            request.method,
            restore(request.url, quote_plus),
            headers=httpx.Headers(headers | {"accept-encoding": "identity"}, "latin-1"),
            content=content,
            auth=httpx.Auth(),  # none from the URL or ~/.netrc
        )

    def _entry(self, request: Request, key: RequestKey) -> HttpEntry:
        variables = self.secrecy.variables_for(request)
        headers = {"Range": request.headers["range"]} if key.range else {}
        for name, value in request.headers.items():
            if is_secret_header(name) and name not in _NOT_FORWARDED:
                declared = with_variables(value, variables)
                scheme, _, token = declared.rpartition(" ")
                if token.startswith("{env:") and token.endswith("}") and " " not in scheme:
                    headers[name.title()] = declared
                elif name == "authorization":
                    headers[name.title()] = f"sha256:{sha256_of_text(value)}"
        url = with_digests(with_variables(key.url, variables, is_url=True))
        entry = HttpEntry(method=key.method, url=url, sha256="", request_headers=headers)
        return self._with_body(entry, request, variables)

    def _with_body(
        self, entry: HttpEntry, request: Request, variables: dict[str, str]
    ) -> HttpEntry:
        if not request.body:
            return entry
        if "multipart/" in request.headers.get("content-type", "").lower():
            return entry  # its boundary differs every time, so any body must match
        request.body.seek(0)
        raw = request.body.read(MAX_DECLARED_BODY + 1)
        try:
            text = raw.decode() if len(raw) <= MAX_DECLARED_BODY else None
        except UnicodeDecodeError:
            text = None
        if text is not None:
            declared = with_variables(text, variables)
            if self.secrecy.is_plain(declared, request):
                return msgspec.structs.replace(entry, request_body=declared)
            offline = with_placeholders(declared) if declared != text else text
            return msgspec.structs.replace(entry, request_body_sha256=sha256_of_text(offline))
        return msgspec.structs.replace(entry, request_body_sha256=request.body_sha256)


def _no_cookies() -> CookieJar:
    """Only the test's own client may keep a session."""
    return CookieJar(DefaultCookiePolicy(allowed_domains=[]))


def _chunks(request: Request) -> Iterator[bytes]:
    assert request.body
    request.body.seek(0)
    while chunk := request.body.read(CHUNK):
        yield chunk
