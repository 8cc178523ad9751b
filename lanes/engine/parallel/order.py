"""Noticing when hooks give the tests an order that has to be kept."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytest

from lanes.engine.parallel import hooks

# These shuffle or sort, and are made to work with xdist: each worker need only go forwards.
_ORDER_PER_WORKER = ("pytest_randomly", "random_order", "pytest_django", "pytest_reverse")
_ORDER_MARKERS = ("order", "run")


class OrderWatch:
    """Made just before `pytest_collection_modifyitems`, and asked after it."""

    def __init__(
        self, config: pytest.Config, found: list[pytest.Item], items: Sequence[pytest.Item]
    ) -> None:
        """`items` is the list that the hooks will change in place."""
        self._before = found
        self._sequenced_by = ""
        self._wrappers = []
        self.rearranged: set[Path] = set()
        """Files whose own tests a hook put in order, so that they must stay together."""
        for hook in hooks.foreign(config.hook.pytest_collection_modifyitems, _ORDER_PER_WORKER):
            if hook.wrapper or hook.hookwrapper:
                self._wrappers.append(hook)
            else:
                hook.function = self._watched(hook, items)

    def _watched(self, hook: Any, items: Sequence[pytest.Item]) -> Any:
        function = hook.function

        @functools.wraps(function)
        def watched(*arguments: object) -> object:
            before = list(items)
            result = function(*arguments)
            self._compare(before, items, hook)
            return result

        return watched

    def _compare(self, before: list[pytest.Item], after: Sequence[pytest.Item], hook: Any) -> None:
        common = set(before).intersection(after)
        pairs = zip(
            filter(common.__contains__, before), filter(common.__contains__, after), strict=False
        )
        for old, new in pairs:
            if old.path != new.path:
                self._sequenced_by = self._sequenced_by or hooks.package_of(hook)
                return
            if old is not new:
                self.rearranged.add(new.path)

    def sequenced_by(self, items: Sequence[pytest.Item]) -> str:
        """What ordered tests across files, so that only one worker can keep that order."""
        for hook in self._wrappers:
            self._compare(self._before, items, hook)
        marked = {i.path for i in items if any(m.name in _ORDER_MARKERS for m in i.iter_markers())}
        self.rearranged |= marked
        return self._sequenced_by or ("the order marker" if len(marked) > 1 else "")

    def has_moved(self, items: Sequence[pytest.Item]) -> bool:
        position = {item: index for index, item in enumerate(self._before)}
        positions = [position[item] for item in items if item in position]
        return any(a > b for a, b in itertools.pairwise(positions))
