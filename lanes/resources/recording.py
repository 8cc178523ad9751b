"""Turning what was fetched into declarations, a bundle and its line in the lock."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from lanes.errors import PreconditionError, UsageError
from lanes.resources.bundle import BadBundle, open_bundle, write_bundle
from lanes.resources.credentials import Credentials, Echo, is_secret_header
from lanes.resources.index import (
    PENDING,
    Headers,
    Index,
    Recorded,
    load_index,
    pointer_path,
    save_index,
)
from lanes.resources.manifest import Entry, FileEntry, HttpEntry, Manifest
from lanes.resources.prepare import Inventory
from lanes.resources.sets import NO_BUNDLE, ResourceSet
from lanes.resources.store import read_chunks
from lanes.resources.validation import KINDS

REVIEW_ADVICE = (
    "Before you approve a new digest, compare the upstream checksums, signatures, release notes"
    " and redirects, and check the GitHub Advisory Database and OSV."
)
_KIND_OF = {shape: kind for kind, shape in KINDS.items()}
_VOLATILE_HEADER = re.compile(
    r"""
    connection | keep-alive | transfer-encoding | trailer | upgrade | proxy-.*
    | date | age | expires | last-modified | via | alt-svc | nel | report-to | reporting-endpoints
    | content-security-policy.* | cache-status | traceparent | tracestate | source-age | x-timer
    | (cf|fastly|akamai|cdn|x-(amz-cf|fastly|varnish|envoy|b3|azure|msedge|vercel))(-.*)?
    | x-(cache|served-by|runtime|amz-id-2|guploader-uploadid|hub-cache)(-.*)?
    | (.*-)?((request|trace|correlation|transaction)-?id|rate-?limit|nonce|trace)(-.*)?
    | .*-(time|timing|timestamp|date|duration|ms)
    """,
    re.VERBOSE | re.IGNORECASE,
)


class Capture(NamedTuple):
    """A response that a test received from the real service."""

    entry: HttpEntry
    """Its `sha256` and `status` are filled in when it is stored."""
    status: int
    headers: Sequence[tuple[str, str]]
    body: str
    """The path of a file that holds the body as it was sent."""
    credentials: Credentials


def lasting_headers(
    method: str, headers: Iterable[tuple[str, str]], credentials: Credentials
) -> Headers:
    """The response headers that hold no secret and would be the same at another time."""
    kept = (
        (name, credentials.scrub(value))
        for name, value in headers
        if not _VOLATILE_HEADER.fullmatch(name)
        and (name.lower() != "content-length" or method == "HEAD")
        and (name.lower() == "www-authenticate" or not is_secret_header(name))
    )
    return tuple(sorted(kept, key=lambda header: header[0].lower()))


def inspect_response(
    headers: Sequence[tuple[str, str]], body: str, credentials: Credentials
) -> None:
    """Raise Echo if the body may not be stored."""
    credentials.learn(header for header in headers if header[0].lower() == "set-cookie")
    encoding = next((value for name, value in headers if name.lower() == "content-encoding"), "")
    credentials.refuse_echo(body, encoding)


def record(resources: ResourceSet, captures: Iterable[Capture]) -> list[HttpEntry]:
    """Store and declare the captures, all or none. Return the entries that are new."""
    with resources.store.locked():
        resources.forget_manifest()
        inventory = Inventory(resources, rehash=False)
        inventory.restore()
        entries, responses = [], {}
        for entry, status, headers, body, credentials in captures:
            try:
                inspect_response(headers, body, credentials)
            except Echo as error:
                raise Echo(f"{entry.name}: {error}. Nothing was declared.") from None
            digest = resources.store.put(read_chunks(body))
            entries.append(answered(entry, status, digest))
            lasting = lasting_headers(entry.method, headers, credentials)
            responses[entry.identity.digest] = Recorded(status, lasting, digest)
        known = {entry.identity for entry in resources.manifest.http}
        resources.manifest = declare(resources, entries)
        inventory.look()
        # What is already recorded stays, so that recording twice changes nothing.
        fresh = {entry.identity.digest for entry, _ in inventory.faults if type(entry) is HttpEntry}
        inventory.index.responses |= {key: responses[key] for key in fresh & responses.keys()}
        inventory.judge()
        inventory.require_whole()
        bundle = not resources.is_unbundled
        publish(resources, inventory.index.responses, manifest_changed=True, bundle=bundle)
        return [entry for entry in resources.manifest.http if entry.identity not in known]


def answered(entry: HttpEntry, status: int, digest: str) -> HttpEntry:
    return msgspec.structs.replace(entry, sha256=digest, status=None if status == 200 else status)


def checked_entry(resources: ResourceSet, entry: Entry) -> Entry:
    """A typed entry, held to a manifest's rules before it has a digest."""
    try:
        row = _as_json(entry) | {"sha256": "0" * 64}
    except UnicodeError:
        raise UsageError("an argument is not UTF-8. Correct it, or the locale.") from None
    # A file that is declared already need not be given its place again.
    lent = {"destination": "_"} if type(entry) is FileEntry and not entry.destination else {}
    data = {"version": 1, "target": resources.name, _KIND_OF[type(entry)]: [row | lent]}
    [checked] = resources.checked(data, source="the new entry").entries
    return msgspec.structs.replace(checked, **dict.fromkeys(["sha256", *lent], ""))


def declare(resources: ResourceSet, entries: Iterable[Entry], *, replace: bool = False) -> Manifest:
    """The set's manifest with these entries in it. Nothing is written."""
    data = _as_json(resources.manifest)
    rows: dict[object, list[dict[str, Any]]] = {}
    for kind in KINDS:
        for old, row in zip(getattr(resources.manifest, kind), data.get(kind, ()), strict=True):
            rows.setdefault(old.identity, []).append(row)
    changes = []
    for entry in entries:
        new, same = _as_json(entry), rows.setdefault(entry.identity, [])
        if same and same[0]["sha256"] != entry.sha256:
            changes.append(describe_change(entry, same[0]["sha256"]))
        elif same and same[0].get("status") not in (None, status := new.get("status", 200)):
            changes.append(f"{entry.name}: the status was {same[0]['status']}, and is {status}")
        for row in same:
            row["sha256"] = entry.sha256
        if existing := next((row for row in same if _is_same_place(row, new)), None):
            existing.pop("status", None)
            existing.update(new)
        else:
            data.setdefault(_KIND_OF[type(entry)], []).append(new)
            same.append(new)
    if changes and not replace:
        approve = f"Then approve it with {resources.approval}."
        raise PreconditionError("\n".join([*changes, REVIEW_ADVICE, approve]))
    return resources.checked(data, source=f"{resources.manifest_path} (not changed)")


def _is_same_place(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """One URL may be placed as several files."""
    places = new.keys() & {"destination", "environment"} if "url" in new else ()
    return not places or any(new[field] == old.get(field) for field in places)


def _as_json(value: Entry | Manifest) -> dict[str, Any]:
    return msgspec.json.decode(msgspec.json.encode(value), type=dict[str, Any])


def describe_change(entry: Entry, declared: str) -> str:
    return (
        f"{entry.name}: the content has changed\n"
        f"  declared sha256:{declared}\n  received sha256:{entry.sha256}"
    )


def publish(
    resources: ResourceSet,
    responses: Mapping[str, Recorded],
    *,
    manifest_changed: bool = False,
    bundle: bool = True,
) -> None:
    """Write the bundle, and last the lock. The store must be locked and hold the whole set."""
    manifest = resources.manifest
    index = Index(1, {}, sorted({entry.sha256 for entry in manifest.entries}))
    for entry in manifest.http:
        key, dropped = entry.identity.digest, {name.lower() for name in entry.drop_headers}
        headers = tuple(pair for pair in responses[key].headers if pair[0].lower() not in dropped)
        index.responses[key] = msgspec.structs.replace(responses[key], headers=headers)
    pin = _bundled(resources, index) if bundle else NO_BUNDLE
    save_index(resources, pin, index)
    if manifest_changed:
        resources.write_manifest(manifest)
    resources.write_pin(pin)
    pointer_path(resources, PENDING).unlink(missing_ok=True)


def _bundled(resources: ResourceSet, index: Index) -> str:
    """Keep a bundle that is still right: another version of zstd would give other bytes."""
    if load_index(resources, pin := resources.pin()) == index:
        with contextlib.suppress(BadBundle), open_bundle(resources, pin):
            return pin
    return write_bundle(resources, index)
