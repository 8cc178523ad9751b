"""The controller's picture of one worker's tests."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from lanes.engine.parallel.files import FileView

Test = tuple[str, int]
"""A file, and a position among its planned tests."""


class Batch:
    """Tests that go to one worker together. `rank` is their place in pytest's order."""

    def __init__(self, tests: list[Test], rank: int = 0) -> None:
        self.tests, self.rank = tests, rank
        self.paths = list(dict.fromkeys(path for path, _ in tests))


class SharedCursor(Protocol):
    @property
    def taken(self) -> int: ...

    def set_limit(self, limit: int) -> bool: ...


class WorkQueue:
    def __init__(self, cursor: SharedCursor) -> None:
        self.cursor = cursor
        self.views: dict[str, FileView] = {}
        self.aliases: dict[Test, Test] = {}
        """Where this worker holds a planned test, if its own collection differs from the plan."""
        self.tests: list[Test] = []
        self.completed = 0
        self.rank = 0
        self.has_collected = self.is_idle = False
        self.can_wait = True
        """False while it holds a test that it will start only once it knows the next."""
        self.busy_since = self.next_search = 0.0

    def extend(self, tests: list[Test]) -> tuple[Any, ...]:
        """Add tests, and return the order that tells the worker of them."""
        kept = len(self.tests)
        self.tests += tests
        self.cursor.set_limit(len(self.tests))
        return ("run", kept, [self.aliases.get(test, test) for test in tests])

    def give_up(self, position: int) -> list[Test]:
        """Take back the tests from `position` on. Empty if the worker has begun one of them."""
        if not self.cursor.set_limit(position):
            return []
        tests, self.tests = self.tests[position:], self.tests[:position]
        return tests

    def match(self, path: str, planned: FileView, positions: Sequence[int]) -> dict[int, int]:
        """Find planned tests in this worker's collection: by id, else by their place."""
        own = self.views[path].ids
        by_id = {nodeid: index for index, nodeid in enumerate(own)}
        if len(by_id) == len(own) and by_id.keys() >= {planned.ids[i] for i in positions}:
            return {i: by_id[planned.ids[i]] for i in positions}
        if list(map(_function, own)) == list(map(_function, planned.ids)):
            new = iter(sorted(by_id[nodeid] for nodeid in by_id.keys() - set(planned.ids)))
            if len(by_id) < len(own):
                return {i: i for i in positions}
            places = [by_id[nodeid] if nodeid in by_id else next(new, -1) for nodeid in planned.ids]
            return {i: places[i] for i in positions if places[i] >= 0}
        return {i: by_id[planned.ids[i]] for i in positions if planned.ids[i] in by_id}


def _function(nodeid: str) -> str:
    return nodeid.partition("[")[0]
