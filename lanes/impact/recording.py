"""Adding what a run has shown to a memory."""

from __future__ import annotations

import os
from collections.abc import Iterable

from lanes.engine.impact import facts
from lanes.impact.memory import MAX_PASSES, Fact, Memory, Pass, group_of
from lanes.impact.observations import Observations
from lanes.impact.review import keep_source
from lanes.impact.world import World
from lanes.report.model import TestResult

_SEEN_BY_THE_TRACER = (facts.ENTRY, facts.LISTING, facts.IMPORTABLE)
_UNSURE, _IRRELEVANT = -1, -2


class Recording:
    def __init__(
        self, memory: Memory, seen: Observations, before: World, after: World, began: int
    ) -> None:
        self._memory, self._seen = memory, seen
        self._before, self._after, self._began = before, after, began
        self._fact_positions = {fact: position for position, fact in enumerate(memory.facts)}
        self._group_numbers = {group: number for number, group in enumerate(memory.groups)}
        self._checked: dict[tuple[str, str], bool] = {}
        for kind, name, detail in seen.numbers:
            if kind == facts.TOUCHED:
                changed_at, digest = str(detail).split()
                after.excuse_touch(name, int(changed_at), digest)
        self._positions = [self._position(*fact) for fact in seen.numbers]
        self._common = self._group(seen.common)
        self.unsure = [
            name if kind != facts.NATIVE else "a file that compiled code may open"
            for (kind, name), is_unchanged in self._checked.items()
            if not is_unchanged
        ]
        """What changed during the run."""

    def collection(self, path: str) -> tuple[int, ...]:
        """The groups that a file's collection depended on, or none if they are unsure."""
        if path not in self._seen.files:
            return ()
        groups = (self._common, self._group(self._seen.files[path]))
        return () if _UNSURE in groups else groups

    def add_pass(self, path: str, test: TestResult, collection: tuple[int, ...], view: str) -> None:
        nodeid = test.nodeid
        if not collection or nodeid not in self._seen.tests:
            return
        own = self._group(set(self._seen.tests[nodeid]).difference(self._seen.files[path]))
        if own != _UNSURE:
            passes = self._memory.files[path].passes.setdefault(nodeid, [])
            new = Pass(
                collection[0],
                collection[1],
                own,
                test.outcome,
                test.inference,
                "" if test.outcome == "passed" else view,
            )
            passes[:] = [*(old for old in passes if old != new), new][-MAX_PASSES:]

    def _group(self, numbers: Iterable[int]) -> int:
        positions = set(map(self._positions.__getitem__, self._seen.with_fixtures(set(numbers))))
        if _UNSURE in positions:
            return _UNSURE
        group = group_of(positions - {_IRRELEVANT})
        if group not in self._group_numbers:
            self._group_numbers[group] = len(self._memory.groups)
            self._memory.groups.append(group)
        return self._group_numbers[group]

    def _position(self, kind: str, name: str, detail: int | str) -> int:
        if kind in (facts.OUTPUT, facts.TOUCHED):
            return _IRRELEVANT
        if kind in _SEEN_BY_THE_TRACER:
            fact = Fact(kind, os.fsencode(name), str(detail))
        elif kind != facts.FIXTURE and self._is_unchanged(kind, name):
            fact = Fact(kind, os.fsencode(name), self._after.value(kind, name), int(detail or 0))
        else:
            return _UNSURE
        if fact not in self._fact_positions:
            self._fact_positions[fact] = len(self._memory.facts)
            self._memory.facts.append(fact)
        return self._fact_positions[fact]

    def _is_unchanged(self, kind: str, name: str) -> bool:
        if (kind, name) not in self._checked:
            is_unchanged = self._after.is_unchanged_since(self._began, self._before, kind, name)
            if is_unchanged and kind in (facts.MODULE, facts.FUNCTION):
                is_unchanged = keep_source(self._memory, self._after, name)
            self._checked[kind, name] = is_unchanged
        return self._checked[kind, name]
