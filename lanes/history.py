"""What earlier runs of a lane measured. It steers scheduling and advice, never selection."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from lanes.state import State

if TYPE_CHECKING:
    from lanes.results import StageResults


class FileHistory(msgspec.Struct, array_like=True):
    collect_seconds: float = 0.0
    failed: bool = False
    seconds_by_nodeid: dict[str, float] = {}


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
    return history
