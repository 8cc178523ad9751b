"""Keeping a request's credentials out of all that is stored or printed."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from urllib.parse import quote, unquote

from lanes.errors import PreconditionError
from lanes.resources.keys import VARIABLE, placeholder
from lanes.resources.store import CHUNK, read_chunks

MIN_SECRET, MIN_COOKIE = 4, 8
"""Shorter values turn up in bodies by chance."""
_SECRET_HEADER = re.compile(r"auth|cookie|token|secret|key$|passw|signature|session", re.IGNORECASE)
_TYPED_SECRET = re.compile(
    r"[?&](?:(?:access_|auth_|private_)?token|api[_-]?key|password|(?:client_)?secret"
    r"|x-(?:amz|goog)-(?:signature|security-token))=(?!\{env:|sha256:)([^&#]+)",
    re.IGNORECASE,
)


class Echo(PreconditionError):
    """A body that cannot be stored, since it holds a credential."""


def is_secret_header(name: str) -> bool:
    return bool(_SECRET_HEADER.search(name))


def typed_secrets(url: str) -> list[str]:
    """Query values that are surely credentials, and are written out."""
    return [unquote(value) for value in _TYPED_SECRET.findall(url)]


class Credentials:
    def __init__(self, variables: Mapping[str, str] | None = None) -> None:
        """`variables` has the real value of each {env:NAME}."""
        self._stand_ins: dict[str, str] = {}
        for name, value in (variables or {}).items():
            self._add(value, placeholder(name))

    def expand_url(self, url: str) -> str:
        for secret in typed_secrets(url):
            self._add(secret)
        path, mark, query = url.partition("?")
        return self.expand(path) + mark + self.expand(query, lambda secret: quote(secret, safe=""))

    def expand(self, text: str, escape: Callable[[str], str] = str) -> str:
        """Put the real value in the place of each {env:NAME}."""

        def value(found: re.Match[str]) -> str:
            if not (secret := os.environ.get(found[1], "").strip()):
                raise PreconditionError(f"it needs the variable {found[1]}. Set that.")
            if not (secret.isascii() and secret.isprintable()):
                raise PreconditionError(f"{found[1]} is not one line of ASCII. Correct it.")
            self._add(secret, placeholder(found[1]))
            return escape(secret)

        return VARIABLE.sub(value, text)

    def learn(self, headers: Iterable[tuple[str, str]]) -> None:
        """Note the secrets among the headers of a request, or its response's Set-Cookie."""
        for name, value in headers:
            if name.lower() in ("cookie", "set-cookie"):
                pairs = value.split(";")[: 1 if name.lower() == "set-cookie" else None]
                for pair in pairs:
                    if len(cookie := pair.partition("=")[2].strip(' "')) >= MIN_COOKIE:
                        self._add(cookie)
            elif is_secret_header(name):
                scheme, _, token = value.strip().partition(" ")
                self._add(token.strip() or scheme)
                if scheme.lower() == "basic":
                    with contextlib.suppress(ValueError):
                        pair = base64.b64decode(token).decode()
                        self._add(pair)
                        self._add(max(pair.partition(":")[::2], key=len))
                        if len(password := pair.partition(":")[2]) >= MIN_COOKIE:
                            self._add(password)

    def found_in(self, text: str) -> bool:
        return any(secret in text for secret in self._stand_ins)

    def scrub(self, text: str) -> str:
        for secret in sorted(self._stand_ins, key=len, reverse=True):
            text = text.replace(secret, self._stand_ins[secret])
        return text

    def refuse_echo(self, body: str, content_encoding: str) -> None:
        if not self._stand_ins:
            return
        secrets = [secret.encode(errors="replace") for secret in self._stand_ins]
        overlap, window = max(map(len, secrets)), b""
        for chunk in _decoded(body, content_encoding.strip().lower()):
            window = window[-overlap:] + chunk
            if any(secret in window for secret in secrets):
                raise Echo("the body echoes a credential or cookie, so it is refused")

    def _add(self, secret: str, stand_in: str = "***") -> None:
        if len(secret) >= MIN_SECRET:
            in_json = json.dumps(secret)[1:-1]
            for spelling in (secret, quote(secret, safe=""), in_json, in_json.replace("/", "\\/")):
                self._stand_ins.setdefault(spelling, stand_in)


def _decoded(path: str, encoding: str) -> Iterator[bytes]:
    if encoding in ("", "identity"):
        yield from read_chunks(path)
        return
    stream = zlib.decompressobj(zlib.MAX_WBITS | 32)  # gzip or deflate
    try:
        for chunk in read_chunks(path):
            while chunk:
                yield stream.decompress(chunk, CHUNK)
                chunk = stream.unconsumed_tail
                if stream.eof:
                    chunk, stream = stream.unused_data, zlib.decompressobj(zlib.MAX_WBITS | 32)
        yield stream.flush()
    except zlib.error:
        raise Echo(
            f"the body is encoded as {encoding!r} and cannot be searched for credentials, so it is"
            " refused"
        ) from None
