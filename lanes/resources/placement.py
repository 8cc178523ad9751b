"""The tests' own copies of declared files. They outlive a run, and are mended before the next."""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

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
                _mend(resources, folder, verifier)
                yield folder
                return


def _mend(resources: ResourceSet, folder: Path, verifier: Verifier) -> None:
    digests = {f"{folder}/{file.place}": file.sha256 for file in resources.manifest.files}
    parents = {os.path.dirname(path) for path in digests}
    folders = {str(above) for parent in parents for above in PurePosixPath(parent, "_").parents}
    if folder.is_symlink() or not folder.is_dir():
        remove(folder)
        folder.mkdir(parents=True)
    _remove_strays(str(folder), set(digests), folders)
    for path in verifier.faults(digests):
        remove(path)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        # Never a link to the blob. A copy that is cut short is found corrupt by the next run.
        shutil.copyfile(resources.store.blob(digests[path]), path)
        verifier.vouch(path, digests[path])
    verifier.save()


def _remove_strays(folder: str, files: set[str], folders: set[str]) -> None:
    for found in list(os.scandir(folder)):
        if found.path in folders and found.is_dir(follow_symlinks=False):
            _remove_strays(found.path, files, folders)
        elif found.path not in files:
            remove(found.path)
