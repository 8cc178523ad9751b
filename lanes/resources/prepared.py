"""A verified set, as the other steps of a run use it. It can be encoded with msgspec."""

from __future__ import annotations

from functools import cached_property

import msgspec

from lanes.resources.keys import RequestKey


class Response(msgspec.Struct, frozen=True, gc=False):
    key: RequestKey
    status: int
    headers: tuple[tuple[str, str], ...]
    """No framing headers, except the Content-Length of a HEAD response."""
    blob: str
    sha256: str


class PlacedFile(msgspec.Struct, frozen=True, gc=False):
    url: str
    """As `normal_url` spells it."""
    path: str
    """The tests' own copy."""
    blob: str
    """The content in the store, which tests never write to."""
    sha256: str
    destination: str
    environment: str


class PreparedSet(msgspec.Struct, dict=True):
    name: str
    responses: list[Response] = []
    files: list[PlacedFile] = []
    placeholders: dict[str, str] = {}
    """The value that each {env:NAME} variable has in an offline run."""
    environment: dict[str, str] = {}
    """The variables that lead tests to the files and images."""

    def response(self, key: RequestKey) -> Response | None:
        """An entry that declares no request body matches any."""
        return self._by_key.get(key) or self._by_key.get(key._replace(body_sha256=""))

    def file(self, url: str) -> PlacedFile | None:
        return self._by_url.get(url)

    @cached_property
    def _by_key(self) -> dict[RequestKey, Response]:
        return {response.key: response for response in self.responses}

    @cached_property
    def _by_url(self) -> dict[str, PlacedFile]:
        return {file.url: file for file in self.files}
