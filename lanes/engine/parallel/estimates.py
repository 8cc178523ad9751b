"""How long tests will take: from earlier runs, else from what this run has shown so far."""

from __future__ import annotations

from collections.abc import Mapping

from lanes.engine.partition import Unit, deal

UNKNOWN_TEST_SECONDS = 0.005
OVERHEAD_SECONDS = 0.0002
"""pytest's own work around a test, which its duration leaves out."""

History = Mapping[str, tuple[float, bool, Mapping[str, float], int]]
"""The supervisor's FileHistory for each file: collection time, failure, and each test's time."""


class Estimates:
    def __init__(self, history: History) -> None:
        self._history = history
        self._seen: dict[str, list[float]] = {}
        self._overall = [UNKNOWN_TEST_SECONDS, 1.0]
        self.entry_seconds: dict[str, float] = {}
        """The longest set-up seen in each file: what another worker pays to share it."""

    def observe(self, path: str, when: str, seconds: float) -> None:
        if when == "setup":
            if seconds >= self.entry_seconds.get(path, 0.0):
                self.entry_seconds[path] = seconds
        elif when == "call":
            for total in (self._seen.setdefault(path, [0.0, 0.0]), self._overall):
                total[0] += seconds
                total[1] += 1

    def of(self, path: str, nodeid: str) -> float:
        known = self._history.get(path)
        seconds = known[2].get(nodeid) if known else None
        if seconds is None:
            total, count = self._seen.get(path) or self._overall
            seconds = total / count
        return seconds + OVERHEAD_SECONDS

    def failed_last_time(self, path: str) -> bool:
        return path in self._history and self._history[path][1]

    def deal_files(self, workers: int) -> dict[str, int]:
        """Which worker collects each known file: longest first, to whoever has least."""
        totals: dict[Unit, float] = {
            (path,): collecting + sum(tests.values()) + OVERHEAD_SECONDS * (1 + len(tests))
            for path, (collecting, _, tests, _) in self._history.items()
        }
        return {path: owner for (path,), owner in deal(totals, workers)[0].items()}
