"""What has been learnt from files' contents, kept between runs while each file is untouched."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Callable

from lanes.context import Run
from lanes.engine.impact.facts import digest_of

MAX_HASHED_BYTES = 32 << 20
"""A larger file is compared by its size and times."""
_STORE = "impact/digests-2"
_SETTLED_NS = 2_000_000_000  # a file that is younger could change again within one clock tick
_MAX_SCANNED_BYTES = 1 << 20
_OPENS_FILES = (
    rb"open(at)?(64)?(_2)?\0|filebuf|fstream|\0lib(?!(c|m|pthread|gcc_s)\.so)[\w+.-]+\.so"
)


class Digests:
    def __init__(self, run: Run) -> None:
        self.on_first_touched: Callable[[], None] | None = None
        self._state = run.project.state
        self._known = self._state.load(_STORE, dict[bytes, tuple[str, str]]) or {}
        self._used: dict[bytes, tuple[str, str]] = {}

    def of(self, path: str, status: os.stat_result) -> str:
        if status.st_size > MAX_HASHED_BYTES:
            return _mark(status)
        return self._learn(path, status, digest_of)

    def may_open_files(self, library: str) -> bool:
        """False only for a small library that names no way to open a file, and no other library."""
        with contextlib.suppress(OSError):
            if (status := os.stat(library)).st_size <= _MAX_SCANNED_BYTES:
                return bool(self._learn(library, status, _way_to_open_files))
        return True

    def _learn(self, path: str, status: os.stat_result, study: Callable[[bytes], str]) -> str:
        key, mark = os.fsencode(f"{study.__name__} {path}"), _mark(status)
        known = self._used.get(key) or self._known.get(key)
        if not known or known[0] != mark:
            if tell := self.on_first_touched:
                self.on_first_touched = None
                with contextlib.suppress(OSError):  # which would pass for the file's absence
                    tell()
            has_settled = time.time_ns() - status.st_ctime_ns > _SETTLED_NS
            with open(path, "rb") as file:
                known = (mark, study(file.read()))
            if not has_settled:
                return known[1]
        self._used[key] = known
        return known[1]

    def save(self) -> None:
        if not self._used.items() <= self._known.items():
            is_mostly_unused = len(self._known) > 4 * len(self._used) + 10_000
            self._known = self._used | {} if is_mostly_unused else self._known | self._used
            self._state.save(_STORE, self._known)


def _mark(status: os.stat_result) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _way_to_open_files(library: bytes) -> str:
    match = re.search(_OPENS_FILES, library)
    return ascii(match[0]) if match else ""
