"""What earlier runs of a lane measured. It steers scheduling and advice, never selection."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from lanes.state import State

if TYPE_CHECKING:
    from lanes.results import StageResults

SECONDS_WORTH_A_WORKER = 0.05
_SECONDS_AROUND_A_TEST = 0.0002
_MAX_STAMPED_FILES = 50


class FileHistory(msgspec.Struct, array_like=True):
    collect_seconds: float = 0.0
    failed: bool = False
    seconds_by_nodeid: dict[str, float] = {}
    stamp: int = 0
    """When it or its folders last changed. Set only by a whole run of a small lane."""


History = dict[str, FileHistory]
"""Keyed by each test file's path from the project folder."""


def load_history(state: State, lane: str) -> History:
    return state.load(f"history/{lane}", History) or {}


def save_history(state: State, lane: str, history: History) -> None:
    state.save(f"history/{lane}", history)


def updated(old: History, stages: Sequence[StageResults], is_whole: bool) -> History:
    """A whole run replaces the history, which drops deleted tests. Any other adds to it."""
    history = {} if is_whole else dict(old)
    for results in stages:
        for path, ids in results.planned.items():
            tests = [results.tests[nodeid] for nodeid in ids if nodeid in results.tests]
            before = history.get(path, FileHistory())
            known_seconds = old[path].collect_seconds if path in old else 0.0
            history[path] = FileHistory(
                results.collect_seconds.get(path, known_seconds),
                any(test.has_failed for test in tests) if tests else before.failed,
                before.seconds_by_nodeid | {test.nodeid: test.duration for test in tests},
            )
    if is_whole and len(history) <= _MAX_STAMPED_FILES:
        for path, file in history.items():
            file.stamp = _stamp(stages[0].project, path)
    return history


def workers_worth_starting(project: Path, history: History) -> float:
    """Infinite unless a whole run has measured exactly the test files that there are now."""
    if not history or any(not f.stamp or f.stamp != _stamp(project, p) for p, f in history.items()):
        return math.inf
    tests = [seconds for file in history.values() for seconds in file.seconds_by_nodeid.values()]
    work = (
        sum(tests)
        + _SECONDS_AROUND_A_TEST * len(tests)
        + sum(f.collect_seconds for f in history.values())
    )
    return max(min(len(tests), math.ceil(work / SECONDS_WORTH_A_WORKER)), 1)


def workers_for_the_rest(history: History, files: Iterable[str], tests: Iterable[str]) -> float:
    """For a run that leaves out these files and tests. After an edit, start-up is most of it."""
    settled, standing = set(files), set(tests)
    if not history or not (settled or standing):
        return math.inf
    work = sum(
        seconds + _SECONDS_AROUND_A_TEST
        for path, file in history.items()
        if path not in settled
        for nodeid, seconds in file.seconds_by_nodeid.items()
        if nodeid not in standing
    )
    return 1 if work < 5 * SECONDS_WORTH_A_WORKER else math.inf


def _stamp(project: Path, path: str) -> int:
    folders = list(Path(path).parents)
    places = [Path(path), *(folders[:-1] or folders)]  # reports and caches change the top folder
    try:
        return max(os.stat(project / place).st_ctime_ns for place in places)
    except OSError:
        return 0
