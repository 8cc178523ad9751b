"""What a set declares."""

from __future__ import annotations

import posixpath
import re
from urllib.parse import unquote, urlsplit

import msgspec

from lanes.redaction import secret_values, shown_url
from lanes.resources.keys import (
    VARIABLE,
    RequestKey,
    normal_url,
    request_key,
    sha256_of_text,
    with_placeholders,
)

DIGEST_FORM = re.compile(r"sha256:([0-9A-Fa-f]{64})\Z")
"""A secret of which only the digest is declared."""


class _Table(
    msgspec.Struct,
    forbid_unknown_fields=True,
    omit_defaults=True,
    kw_only=True,
    frozen=True,
    gc=False,
):
    pass


class HttpEntry(_Table, kw_only=True, frozen=True):
    method: str
    url: str
    sha256: str
    status: int | None = None
    request_headers: dict[str, str] = {}
    request_body: str | None = None
    request_body_sha256: str = ""
    """For a body that is binary or secret. Only `record` can fetch such an entry."""
    drop_headers: tuple[str, ...] = ()
    mirrors: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.method} {shown_url(self.url)} {self.header('range')}".rstrip()

    @property
    def identity(self) -> RequestKey:
        authorization = self.header("authorization")
        body = self.request_body
        key = request_key(
            self.method,
            with_placeholders(self.url),
            range=self.header("range"),
            authorization=with_placeholders(authorization),
            body_sha256=sha256_of_text(with_placeholders(body))
            if body is not None
            else self.request_body_sha256,
        )
        if digest := DIGEST_FORM.match(authorization):
            return key._replace(authorization_sha256=digest[1].lower())
        return key

    @property
    def needs_recording(self) -> bool:
        """Whether a part of the request is known only by its digest."""
        texts = (self.header("authorization"), *secret_values(self.url))
        return bool(self.request_body_sha256) or any(map(DIGEST_FORM.match, texts))

    def header(self, name: str) -> str:
        values = (value for key, value in self.request_headers.items() if key.lower() == name)
        return next(values, "")


class FileEntry(_Table, kw_only=True, frozen=True):
    url: str
    sha256: str
    destination: str = ""
    environment: str = ""
    request_headers: dict[str, str] = {}
    mirrors: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return shown_url(self.url)

    @property
    def identity(self) -> str:
        return normal_url(with_placeholders(self.url))

    @property
    def place(self) -> str:
        """Its path in the set's folder. Without a destination it keeps its extension."""
        if self.destination:
            return posixpath.normpath(self.destination.replace("\\", "/"))
        return f"{self.environment}/{file_name(self.url)}"


class ImageEntry(_Table, kw_only=True, frozen=True):
    reference: str
    sha256: str
    platform: str = ""
    """Which image to take from a multi-platform reference. Empty means linux/amd64."""
    environment: str = ""

    @property
    def name(self) -> str:
        return self.reference

    @property
    def identity(self) -> str:
        return self.reference


Entry = HttpEntry | FileEntry | ImageEntry


class Manifest(_Table, kw_only=True, frozen=True):
    version: int
    target: str
    http: tuple[HttpEntry, ...] = ()
    files: tuple[FileEntry, ...] = ()
    images: tuple[ImageEntry, ...] = ()

    @property
    def entries(self) -> tuple[Entry, ...]:
        return (*self.http, *self.files, *self.images)


def secret_variables(entry: HttpEntry | FileEntry) -> list[str]:
    """The NAME of each {env:NAME} in the entry."""
    texts = [entry.url, *entry.request_headers.values()]
    if isinstance(entry, HttpEntry):
        texts.append(entry.request_body or "")
    return VARIABLE.findall("\n".join(texts))


def file_name(url: str) -> str:
    name = unquote(urlsplit(url).path).rsplit("/", 1)[-1]
    return re.sub(r"[^\w.+-]", "_", name).lstrip(".")[-60:] or "file"
