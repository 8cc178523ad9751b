"""Running a lane online, and declaring what its tests asked for."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from lanes.network.step import recording_folder
from lanes.resources.credentials import Credentials, Echo
from lanes.resources.index import Headers
from lanes.resources.manifest import HttpEntry
from lanes.resources.recording import Capture, record
from lanes.resources.sets import ResourceSet


class Exchange(msgspec.Struct):
    """What the replay server leaves beside each body that it fetched. It holds no secret."""

    entry: HttpEntry
    status: int
    headers: Headers
    problem: str


class Recorded(NamedTuple):
    asked: int
    new: list[HttpEntry]
    left_out: list[Exchange]


@contextlib.contextmanager
def recording(resources: ResourceSet) -> Iterator[Path]:
    """Runs within it record, into the folder that it gives."""
    with contextlib.ExitStack() as stack:
        if not resources.manifest_path.exists():  # a lane refuses a set that has none
            resources.write_manifest(resources.manifest)
            stack.callback(_remove_if_empty, resources)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lanes-")))
        stack.callback(recording_folder.reset, recording_folder.set(folder))
        yield folder


def _remove_if_empty(resources: ResourceSet) -> None:
    resources.forget_manifest()
    if not resources.manifest.entries:
        resources.manifest_path.unlink(missing_ok=True)


def declare_exchanges(resources: ResourceSet, folder: Path, *, lane_passed: bool) -> Recorded:
    """After a failed lane, error responses are left out: they may be why it failed."""
    found = {
        path.with_suffix(""): msgspec.json.decode(path.read_bytes(), type=Exchange)
        for path in folder.glob("*.json")
    }
    if problems := sorted(exchange.problem for exchange in found.values() if exchange.problem):
        raise Echo("\n".join([*problems, "Nothing was declared."]))
    known = {entry.identity: entry for entry in resources.manifest.http}
    captures, left_out = [], []
    for body, exchange in sorted(found.items(), key=lambda pair: _order(pair[1].entry)):
        key = exchange.entry.identity
        # An entry that is there stays as its author wrote it, and keeps its pin.
        entry = known.get(key) or known.get(key._replace(body_sha256="")) or exchange.entry
        if exchange.status >= 400 and not lane_passed:
            left_out.append(exchange)
        else:
            captures.append(
                Capture(entry, exchange.status, exchange.headers, str(body), Credentials())
            )
    return Recorded(len(found), record(resources, captures) if captures else [], left_out)


def _order(entry: HttpEntry) -> tuple[str, ...]:
    return entry.url, *entry.identity
