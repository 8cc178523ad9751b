"""Turning a manifest's JSON into a Manifest, with every problem reported at once."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import urlsplit

import msgspec

from lanes import schema
from lanes.errors import UsageError
from lanes.resources.keys import VARIABLE, normal_url
from lanes.resources.manifest import Entry, FileEntry, HttpEntry, ImageEntry, Manifest

MAX_PATH_BYTES, MAX_NAME_BYTES, MAX_PATH_DEPTH = 1024, 255, 32
KINDS: dict[str, type[Entry]] = {"http": HttpEntry, "files": FileEntry, "images": ImageEntry}

_HEX = re.compile(r"[0-9a-f]{64}\Z")
_TOKEN = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+\Z")
_CONTROL = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
_REFERENCE = re.compile(r"[A-Za-z0-9][\w.:/-]{0,400}@sha256:[0-9a-f]{64}\Z", re.ASCII)


def manifest_from(data: Any, *, source: str, set_name: str) -> Manifest:
    problems = list(_problems(data, set_name)) if isinstance(data, dict) else []
    lines = [f"{source}: {problem}" for problem in problems]
    try:
        manifest = schema.convert(data, Manifest, source=source)
    except UsageError as error:
        raise UsageError("\n".join([str(error), *lines])) from None
    if lines:
        raise UsageError("\n".join(lines))
    return manifest


def _problems(data: dict[str, Any], set_name: str) -> Iterator[str]:
    """Those that types cannot express. It also tidies `data`."""
    if type(data.get("version")) is int and data["version"] != 1:
        yield f"version: this Lanes reads version 1, not {data['version']}. Upgrade Lanes."
    target = data.get("target")
    if isinstance(target, str) and target not in (set_name, set_name.rpartition("-")[0] or None):
        yield f"target: {target!r} is not the name of this file. Write {set_name!r}."
    clashes = _Clashes()
    for kind, shape in KINDS.items():
        if data.get(kind) is None:
            data.pop(kind, None)
        rows = data.get(kind)
        for number, row in enumerate(rows if isinstance(rows, list) else ()):
            if not isinstance(row, dict):
                continue
            where = f"{kind}[{number}]"
            found = list(_field_problems(row, shape))
            if not found:
                with contextlib.suppress(msgspec.ValidationError):  # the schema reports it
                    found = list(clashes.add(msgspec.convert(row, shape), where))
            yield from (f"{where}{problem}" for problem in found)
    yield from clashes.of_files_with_folders()


def _field_problems(row: dict[str, Any], shape: type[Entry]) -> Iterator[str]:
    for field, value in row.items():
        if field in _TIDY and isinstance(value, str):
            value = row[field] = _TIDY[field](value)
        if field in _RULES and isinstance(value, str):
            if problem := _RULES[field](value):
                yield f".{field}: {problem}"
        elif field == "mirrors" and isinstance(value, list):
            for number, mirror in enumerate(value):
                if isinstance(mirror, str) and (problem := _mirror_problem(mirror)):
                    yield f".mirrors[{number}]: {problem}"
        elif field == "request_headers" and isinstance(value, dict):
            yield from (f".request_headers: {problem}" for problem in _header_problems(value))
    if shape is FileEntry and not (row.get("destination") or row.get("environment")):
        yield ": no test could find this file. Give it a destination, an environment or both."
    if row.get("request_body") is not None and row.get("request_body_sha256"):
        yield ": request_body and request_body_sha256 say the same thing. Keep one."


def _digest_problem(digest: str) -> str | None:
    if _HEX.match(digest):
        return None
    return "not 64 hexadecimal digits. `lanes resources add` writes the digest for you."


def url_problem(url: str) -> str | None:
    try:
        parts = urlsplit(url)
        normal_url(url)
    except ValueError:
        return "its host or port is malformed. Correct it."
    if parts.scheme not in ("http", "https") or not parts.hostname or _CONTROL.search(url):
        return "not an http:// or https:// URL on one line. Correct it."
    if "@" in parts.netloc:
        return (
            "it holds a user name or password. Send those in request_headers, as"
            ' "Authorization": "Basic {env:NAME}".'
        )
    if VARIABLE.search(parts.netloc):
        return "{env:NAME} cannot stand in the host. Write the host out."
    return None


def _mirror_problem(url: str) -> str | None:
    if not url.lower().startswith("https://"):
        return "a mirror must be HTTPS. Give an https:// URL."
    if VARIABLE.search(url):
        return "no credential is sent to a mirror. Remove {env:...}."
    return url_problem(url)


def _header_problems(headers: dict[str, Any]) -> Iterator[str]:
    if len({name.lower() for name in headers}) < len(headers):
        yield "a header is named twice. Keep one."
    for name, value in headers.items():
        if not _TOKEN.match(name):
            yield "a name holds a space, a colon or the like. Give only the header's name."
        elif name.lower() in ("content-length", "transfer-encoding"):
            yield f"{name} follows from the body. Remove it."
        elif isinstance(value, str) and (_CONTROL.search(value) or not value.isascii()):
            yield f"the value of {name} is not printable ASCII on one line. Correct it."


def _destination_problem(destination: str) -> str | None:
    path = PurePosixPath(destination.replace("\\", "/"))
    if not destination:
        return None
    if path.is_absolute() or ".." in path.parts or re.match(r"[A-Za-z]:/", str(path)):
        return f"{destination!r} escapes the set's folder. Give a relative path without '..'."
    if not path.parts or destination[-1] in "/\\" or _CONTROL.search(destination):
        return f"{destination!r} is not the path of a file. Correct it."
    if (
        len(destination.encode()) > MAX_PATH_BYTES
        or len(path.parts) > MAX_PATH_DEPTH
        or any(len(part.encode()) > MAX_NAME_BYTES for part in path.parts)
    ):
        return (
            f"longer than {MAX_PATH_BYTES} bytes, {MAX_PATH_DEPTH} folders or"
            f" {MAX_NAME_BYTES} bytes a name. Shorten it."
        )
    return None


def _environment_problem(name: str) -> str | None:
    if not name or (name.isascii() and name.isidentifier() and len(name) <= MAX_NAME_BYTES):
        return None
    return f"{name!r} is not a variable's name. Use letters, digits and underscores."


def reference_problem(reference: str) -> str | None:
    if _REFERENCE.match(reference):
        return None
    return "an image must be pinned by registry digest. Write NAME@sha256:<64 hexadecimal digits>."


def _tidy_digest(digest: str) -> str:
    return digest.strip().lower().removeprefix("sha256:")


def _tidy_reference(reference: str) -> str:
    name, at, digest = reference.strip().partition("@")
    return name + at + digest.lower()


_TIDY: dict[str, Callable[[str], str]] = {
    "method": lambda method: method.strip().upper(),
    "url": str.strip,
    "sha256": _tidy_digest,
    "request_body_sha256": _tidy_digest,
    "reference": _tidy_reference,
}
_RULES: dict[str, Callable[[str], str | None]] = {
    "method": lambda method: None if _TOKEN.match(method) else "not an HTTP method. Correct it.",
    "url": url_problem,
    "sha256": _digest_problem,
    "request_body_sha256": _digest_problem,
    "destination": _destination_problem,
    "environment": _environment_problem,
    "reference": reference_problem,
}


class _Clashes:
    """Finds entries that are each valid, but cannot all hold."""

    def __init__(self) -> None:
        self.owners: dict[tuple[str, object], str] = {}
        self.contents: dict[str, tuple[str, str]] = {}

    def add(self, entry: Entry, where: str) -> Iterator[str]:
        if not isinstance(entry, FileEntry):
            if (first := self.owners.setdefault(("entry", entry.identity), where)) != where:
                yield f": the same as {first}. Remove one."
        else:
            digest, first = self.contents.setdefault(entry.identity, (entry.sha256, where))
            if digest != entry.sha256:
                yield f".sha256: {first} gives this URL another digest. Keep the right one."
        for field, value in (
            ("environment", "" if isinstance(entry, HttpEntry) else entry.environment),
            # Folded, since macOS would put A and a in one file.
            ("destination", entry.place.casefold() if isinstance(entry, FileEntry) else ""),
        ):
            if value and (first := self.owners.setdefault((field, value), where)) != where:
                yield f".{field}: {first} has the same one. Change one of them."
                return

    def of_files_with_folders(self) -> Iterator[str]:
        for (field, value), where in self.owners.items():
            folder = str(value) if field == "destination" else ""
            while folder := folder.rpartition("/")[0]:
                if other := self.owners.get((field, folder)):
                    yield f"{where}.destination: {other} puts a file at {folder!r}. Move one."
