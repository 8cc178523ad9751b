"""Making a set ready for tests from what is on this disk. Nothing here uses the network."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from lanes.errors import PreconditionError
from lanes.resources.index import Index, load_index
from lanes.resources.keys import placeholder
from lanes.resources.manifest import Entry, HttpEntry, secret_variables
from lanes.resources.placement import placed_files, placed_path
from lanes.resources.prepared import PlacedFile, PreparedSet, Response
from lanes.resources.sets import NO_BUNDLE, ResourceSet
from lanes.resources.verify import Verifier

FOLDER_VARIABLE = "LANES_RESOURCE_DIR"
MAX_LISTED = 20


class Inventory:
    """What the store has of a set."""

    def __init__(self, resources: ResourceSet, *, rehash: bool) -> None:
        self.resources = resources
        self._verifier = Verifier(resources.project.state, f"blobs.{resources.name}", rehash=rehash)
        self.bundle_problem = ""
        self.look()

    def look(self) -> None:
        resources, manifest = self.resources, self.resources.manifest
        self.pin = resources.pin()
        self.index = load_index(resources, self.pin) if manifest.http else Index(1, {}, [])
        blobs = {resources.store.blob(entry.sha256): entry.sha256 for entry in manifest.entries}
        self.unsound = {blobs[path]: why for path, why in self._verifier.faults(blobs).items()}
        self._verifier.save()
        self.judge()

    def judge(self) -> None:
        self.faults: list[tuple[Entry, str]] = []
        for entry in self.resources.manifest.entries:
            if entry.sha256 in self.unsound:
                self.faults.append((entry, self.unsound[entry.sha256]))
            elif isinstance(entry, HttpEntry) and not self.index.response(entry):
                self.faults.append((entry, "stale: not recorded for this manifest and lock"))

    def restore(self) -> None:
        """Take what is lacking from the bundle, if it is sound. The store must be locked."""
        if not self.faults or self.pin == NO_BUNDLE:
            return
        from lanes.resources.bundle import BadBundle, restore

        try:
            for digest in restore(self.resources, self.pin, self.unsound):
                self._verifier.vouch(self.resources.store.blob(digest), digest)
        except BadBundle as error:
            self.bundle_problem = str(error)
        else:
            self.look()

    def require_whole(self) -> None:
        if not self.faults:
            return
        resources = self.resources
        lines = [f"resource set {resources.name!r} is not ready:"]
        for entry, why in self.faults[:MAX_LISTED]:
            lines.append(f"  {entry.name}: {why} (sha256:{entry.sha256})")
        if len(self.faults) > MAX_LISTED:
            lines.append(f"  and {len(self.faults) - MAX_LISTED} more")
        needs_recording = any(
            isinstance(entry, HttpEntry) and entry.needs_recording for entry, _ in self.faults
        )
        remedy = resources.command("record" if needs_recording else "update")
        if self.bundle_problem:
            lines.append(self.bundle_problem)
            if resources.project.settings.registry:
                remedy = f"{resources.command('pull')} or {remedy}"
        elif self.pin != NO_BUNDLE:
            lines.append("The bundle is stale: it was written for another manifest.")
        raise PreconditionError("\n".join([*lines, f"Run {remedy}."]))


@contextlib.contextmanager
def prepared(
    resources: ResourceSet, *, rehash: bool, is_recording: bool = False
) -> Iterator[PreparedSet]:
    """A recording may lack responses, since it fetches them."""
    manifest, store = resources.manifest, resources.store
    if not manifest.entries:
        yield PreparedSet(resources.name)
        return
    inventory = Inventory(resources, rehash=rehash)
    if inventory.faults:
        with store.locked():
            inventory.look()  # another process may have mended it meanwhile
            inventory.restore()
        if not (is_recording and all(type(entry) is HttpEntry for entry, _ in inventory.faults)):
            inventory.require_whole()
    ready = PreparedSet(resources.name)
    lacking = {entry.identity for entry, _ in inventory.faults}
    for entry in manifest.http:
        if (key := entry.identity) in lacking:
            continue
        found = inventory.index.responses[key.digest]
        ready.responses.append(
            Response(key, found.status, found.headers, store.blob(found.sha256), found.sha256)
        )
    for entries in (manifest.http, manifest.files):
        for declared in entries:
            ready.placeholders |= {name: placeholder(name) for name in secret_variables(declared)}
    if manifest.images:
        from lanes.resources.image_loading import load_images

        ready.environment |= load_images(resources)
    if not manifest.files:
        yield ready
        return
    with placed_files(resources, rehash=rehash) as folder:
        ready.environment[FOLDER_VARIABLE] = str(folder)
        for file in manifest.files:
            path, blob = placed_path(folder, file), store.blob(file.sha256)
            ready.files.append(
                PlacedFile(file.identity, path, blob, file.sha256, file.place, file.environment)
            )
            if file.environment:
                ready.environment[file.environment] = path
        yield ready
