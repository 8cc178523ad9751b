"""Checking files against their digests, and remembering which were found sound."""

from __future__ import annotations

import contextlib
import os
import stat
import time
from collections.abc import Mapping
from itertools import takewhile

from lanes.resources.store import read_chunks, sha256_of
from lanes.state import State

LARGE = 1 << 20
"""From this size, a file is worth a thread."""

_Identity = tuple[int, int, int, int, int]
_Stamp = tuple[str, _Identity]


class Verifier:
    """Skips hashing only a file whose identity, size and change time are as they were."""

    def __init__(self, state: State, cache: str, *, rehash: bool) -> None:
        self._state, self._cache = state, f"resources/{cache}"
        remembered = None if rehash else state.load(self._cache, dict[bytes, _Stamp])
        self._remembered = {os.fsdecode(path): stamp for path, stamp in (remembered or {}).items()}
        self._is_saved = remembered is not None
        self._sound: dict[str, _Stamp] = {}

    def faults(self, digests: Mapping[str, str]) -> dict[str, str]:
        """Say "missing" or "corrupt" of each path that does not have its digest."""
        faults: dict[str, str] = {}
        doubtful: dict[str, _Identity] = {}
        for path, digest in digests.items():
            try:
                status = os.lstat(path)
            except OSError:
                faults[path] = "missing"
                continue
            stamp = (digest, _identity(status))
            if not stat.S_ISREG(status.st_mode):
                faults[path] = "corrupt"
            elif stamp in (self._remembered.get(path), self._sound.get(path)):
                self._sound[path] = stamp
            else:
                doubtful[path] = stamp[1]
        for path, found in _hash_all({path: ids[0] for path, ids in doubtful.items()}).items():
            if found == digests[path]:
                self._sound[path] = (found, doubtful[path])
            else:
                faults[path] = "corrupt"
        return faults

    def vouch(self, path: str, digest: str) -> None:
        """Take as sound a file that was hashed while it was written."""
        self._sound[path] = (digest, _identity(os.lstat(path)))

    def save(self) -> None:
        if not self._is_saved or self._sound != self._remembered:
            with contextlib.suppress(OSError):
                now = self._next_tick()
                settled = {
                    os.fsencode(path): stamp
                    for path, stamp in self._sound.items()
                    if stamp[1][1] < now
                }
                self._state.save(self._cache, settled)

    def _next_tick(self) -> int:
        """The file system's time, once a further write would change each file's change time."""
        newest = max((identity[1] for _, identity in self._sound.values()), default=0)
        clock = self._state.folder("resources") / ".clock"
        for _ in range(20):
            clock.touch()
            if (now := clock.stat().st_ctime_ns) > newest:
                break
            time.sleep(0.002)
        return now


def _identity(status: os.stat_result) -> _Identity:
    return status.st_size, status.st_ctime_ns, status.st_mtime_ns, status.st_dev, status.st_ino


def _hash_all(sizes: dict[str, int]) -> dict[str, str]:
    is_wanted = True

    def digest(path: str) -> str:
        try:
            return sha256_of(takewhile(lambda _: is_wanted, read_chunks(path)))
        except OSError:
            return ""

    large = sorted((path for path in sizes if sizes[path] >= LARGE), key=lambda path: -sizes[path])
    if len(large) < 2:
        return {path: digest(path) for path in sizes}
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        try:
            hashed = pool.map(digest, large)
            digests = {path: digest(path) for path in sizes if sizes[path] < LARGE}
            return digests | dict(zip(large, hashed, strict=True))
        finally:
            is_wanted = False  # so that Ctrl-C does not wait for gigabytes
