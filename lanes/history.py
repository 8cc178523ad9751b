"""What earlier runs of a lane measured. It steers scheduling and advice, never selection."""

import msgspec

from lanes.state import State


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
