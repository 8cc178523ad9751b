"""Removing from the cache what no manifest names, on any platform."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

from lanes.config import Project
from lanes.resources.index import pointer_path
from lanes.resources.placement import strays
from lanes.resources.sets import ResourceSet, set_names
from lanes.resources.store import Store, remove, try_lock


def prune(project: Project, *, dry_run: bool) -> list[tuple[Path, int]]:
    """Return each path that goes, and its size."""
    store, removed = Store(project.path), []
    with store.locked():
        for path in _unnamed(store, [ResourceSet(project, name) for name in set_names(project)]):
            inside = path.rglob("*") if path.is_dir() and not path.is_symlink() else [path]
            removed.append((path, sum(file.lstat().st_size for file in inside)))
            if not dry_run:
                remove(path)
    return removed


def _unnamed(store: Store, sets: list[ResourceSet]) -> Iterator[Path]:
    digests, kept = set(), set()
    for resources in sets:  # all of them first: a broken manifest must stop everything
        digests |= {entry.sha256 for entry in resources.manifest.entries}
        kept.add(pointer := pointer_path(resources, resources.pin()))
        if not resources.is_unbundled:  # the lock may have lost its line, as in a merge
            kept.add(resources.bundle_path)
        with contextlib.suppress(OSError, ValueError):
            digests.add(pointer.read_text())
    for folder in (store.blobs, store.partial):
        yield from (path for path in sorted(folder.iterdir()) if path.name not in digests)
    for name in ("bundles", "indexes"):
        yield from (path for path in sorted((store.path / name).glob("*")) if path not in kept)
    by_name = {resources.name: resources for resources in sets}
    for folder in sorted((store.path / "files").glob("*")):
        with store.lock_file(f"files.{folder.name}") as lock:
            if not try_lock(lock):  # a lane is using it
                continue
            if folder.name in by_name:
                yield from map(Path, strays(by_name[folder.name], folder))
            else:
                yield folder
