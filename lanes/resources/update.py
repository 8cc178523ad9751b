"""The commands that fetch from origins: `update` and `add`."""

from __future__ import annotations

import msgspec

from lanes.errors import PreconditionError
from lanes.resources.download import Outcome, download
from lanes.resources.index import PENDING, Index, load_index, save_index
from lanes.resources.manifest import Entry, HttpEntry, ImageEntry
from lanes.resources.prepare import MAX_LISTED, Inventory
from lanes.resources.recording import (
    REVIEW_ADVICE,
    answered,
    checked_entry,
    declare,
    describe_change,
    publish,
)
from lanes.resources.sets import ResourceSet
from lanes.resources.transfers import Transfers


def update(resources: ResourceSet, transfers: Transfers, *, bundle: bool) -> None:
    with resources.store.locked():
        resources.forget_manifest()
        inventory = _inventory(resources)
        _fetch_the_rest(inventory, transfers)
        publish(resources, inventory.index.responses, bundle=bundle)


def add(
    resources: ResourceSet, transfers: Transfers, entry: Entry, *, replace: bool, bundle: bool
) -> Entry:
    """Declare `entry`, whose `sha256` is empty, with the digest of what its source gives."""
    entry = checked_entry(resources, entry)
    with resources.store.locked():
        resources.forget_manifest()
        # A clash with another entry is found before the download.
        declare(resources, [msgspec.structs.replace(entry, sha256="0" * 64)], replace=True)
        before = [old for old in resources.manifest.entries if old.identity == entry.identity]
        received, failures, _ = transfers.one(lambda: _fetch(resources, transfers, entry))
        if not received:
            raise PreconditionError("\n  ".join([f"{entry.name} was not added:", *failures]))
        if isinstance(entry, HttpEntry):
            entry = answered(entry, received.status, received.sha256)
        else:
            entry = msgspec.structs.replace(entry, sha256=received.sha256)
        resources.manifest = declare(resources, [entry], replace=replace)
        if before and before[0].sha256 != entry.sha256:
            transfers.say(describe_change(entry, before[0].sha256))
        inventory = _inventory(resources)
        if isinstance(entry, HttpEntry):
            inventory.index.responses[entry.identity.digest] = received
            inventory.judge()
        try:
            _fetch_the_rest(inventory, transfers)
        except PreconditionError as error:
            # The declaration stands, or two changed entries could never be approved.
            resources.write_manifest(resources.manifest)
            raise PreconditionError(f"{entry.name} is declared, but {error}") from None
        publish(resources, inventory.index.responses, manifest_changed=True, bundle=bundle)
        return entry


def _inventory(resources: ResourceSet) -> Inventory:
    inventory = Inventory(resources, rehash=True)
    inventory.restore()
    inventory.index.responses |= load_index(resources, PENDING).responses
    inventory.judge()
    return inventory


def _fetch_the_rest(inventory: Inventory, transfers: Transfers) -> None:
    resources, responses = inventory.resources, inventory.index.responses
    # Files with one digest are one download, with the sources of them all.
    jobs: dict[object, list[Entry]] = {}
    for entry, _ in inventory.faults:
        job = entry.identity if isinstance(entry, HttpEntry) else entry.sha256
        jobs.setdefault(job, []).append(entry)

    def fetch_any(entries: list[Entry]) -> Outcome:
        failures, has_mismatch = [], False
        for entry in entries:
            outcome = _fetch(resources, transfers, entry)
            failures += outcome.failures
            has_mismatch |= outcome.has_mismatch
            if outcome.received:
                break
        return Outcome(outcome.received, failures, has_mismatch)

    problems, advice = [], []
    try:
        for (entry, *_), outcome in transfers.each(fetch_any, list(jobs.values())):
            if outcome.has_mismatch:
                advice = [REVIEW_ADVICE, f"Then approve it with {resources.approval}."]
            if not outcome.received:
                heading = f"  {entry.name}, declared as sha256:{entry.sha256}"
                problems.append("\n    ".join([heading, *outcome.failures]))
            elif isinstance(entry, HttpEntry):
                responses[entry.identity.digest] = outcome.received
    finally:
        if jobs and resources.manifest.http:  # so that a second try fetches only the rest
            save_index(resources, PENDING, Index(1, responses, []))
    if problems:
        heading = (
            f"{len(problems)} of the set's entries could not be fetched; the lock is unchanged:"
        )
        advice = advice or [
            f"Check the network and those URLs, then run {resources.command('update')}."
        ]
        raise PreconditionError("\n".join([heading, *sorted(problems)[:MAX_LISTED], *advice]))
    if advice:
        transfers.say("\n".join(["A source gave other bytes, which were discarded.", *advice]))


def _fetch(resources: ResourceSet, transfers: Transfers, entry: Entry) -> Outcome:
    if isinstance(entry, ImageEntry):
        from lanes.resources.image_packing import download_image

        return download_image(transfers, resources.store, entry)
    return download(transfers, resources.store, entry)
