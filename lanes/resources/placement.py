"""The tests' own copies of declared files. They outlive a run, and are mended before the next."""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from lanes.resources.manifest import FileEntry
from lanes.resources.sets import ResourceSet
from lanes.resources.store import remove, try_lock
from lanes.resources.verify import Verifier


@contextlib.contextmanager
def placed_files(resources: ResourceSet, *, rehash: bool) -> Iterator[Path]:
    """A folder that holds exactly the set's files, and that no other run is using."""
    for number in itertools.count():
        name = f"{resources.name}+{number}" if number else resources.name
        with resources.store.lock_file(f"files.{name}") as lock:
            if try_lock(lock):
                folder = resources.store.path / "files" / name
                verifier = Verifier(resources.project.state, f"files.{name}", rehash=rehash)
                try:
                    _mend(resources, folder, verifier)
                except PermissionError:  # a test has made a folder read-only
                    _make_writable(folder)
                    _mend(resources, folder, verifier)
                yield folder
                return


def placed_path(folder: Path, file: FileEntry) -> str:
    return f"{folder}/{os.fsdecode(file.place.encode())}"  # UTF-8 on disk, in any locale


def strays(resources: ResourceSet, folder: Path) -> list[str]:
    """What is in the folder without being declared, such as the files that a test left."""
    files = _digests_by_path(resources, folder)
    parents = {os.path.dirname(path) for path in files}
    folders = {str(above) for parent in parents for above in PurePosixPath(parent, "_").parents}

    def below(path: str) -> Iterator[str]:
        if path in folders and os.path.isdir(path) and not os.path.islink(path):
            for name in os.listdir(path):
                yield from below(f"{path}/{name}")
        elif path not in files:
            yield path

    return list(below(str(folder)))


def _digests_by_path(resources: ResourceSet, folder: Path) -> dict[str, str]:
    return {placed_path(folder, file): file.sha256 for file in resources.manifest.files}


def _make_writable(folder: Path) -> None:
    if folder.is_dir() and not folder.is_symlink():
        folder.chmod(0o755)
        for child in folder.iterdir():
            _make_writable(child)


def _mend(resources: ResourceSet, folder: Path, verifier: Verifier) -> None:
    for path in strays(resources, folder):
        remove(path)
    digests = _digests_by_path(resources, folder)
    for path in verifier.faults(digests):
        remove(path)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        # Never a link to the blob. A copy that is cut short is found corrupt by the next run.
        shutil.copyfile(resources.store.blob(digests[path]), path)
        verifier.vouch(path, digests[path])
    verifier.save()
