"""Gathering what the tracers of a stage's pytest processes tell."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from lanes.engine.impact import facts
from lanes.engine.impact.facts import Fact


class Observations:
    """Each process numbers facts in its own way. Here they get one numbering."""

    def __init__(self) -> None:
        self.numbers: dict[Fact, int] = {}
        self.common: set[int] = set()
        self.files: defaultdict[str, set[int]] = defaultdict(set)
        self.ids: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self.left_out: set[str] = set()
        self.tests: dict[str, list[int]] = {}
        self.installed_modules: list[tuple[str, bool]] = []
        self.submodules: dict[str, None] = {}
        self._fixtures: dict[int, list[int]] = {}
        self._processes: defaultdict[str, list[int]] = defaultdict(list)

    def add(
        self,
        process: str,
        new: list[list[Any]],
        common: list[int],
        subject: str,
        name: Any,
        own: list[int],
        *more: list[Any],
    ) -> None:
        numbers, table = self.numbers, self._processes[process]
        table += [numbers.setdefault((kind, a, b), len(numbers)) for kind, a, b in new]
        self.common.update(map(table.__getitem__, common))
        found = list(map(table.__getitem__, own))
        if subject == "test":
            self.tests[name] = self.tests.get(name, []) + found
        elif subject == "file":
            self.files[name].update(found)
            self.ids[name].update(dict.fromkeys(more[0]))
            self.left_out.update(more[1])
        elif subject == "fixture":
            self._fixtures[table[name]] = found
        elif subject == "broken fixture":
            self._fixtures.pop(table[name], None)
        elif subject == "imported":
            self.installed_modules += more[0]
            self.submodules.update(dict.fromkeys(more[1]))

    def with_fixtures(self, found: set[int]) -> set[int]:
        """A fixture that was not torn down cleanly stays in as a fact that cannot be checked."""
        followed: set[int] = set()
        while pending := (self._fixtures.keys() & found) - followed:
            followed |= pending
            found.update(*map(self._fixtures.__getitem__, pending))
        return found - followed

    def outputs(self) -> set[str]:
        names: defaultdict[str, set[str]] = defaultdict(set)
        for kind, name, _ in self.numbers:
            names[kind].add(name)
        return {n for n in names[facts.OUTPUT] - names[facts.FILE] if not n.endswith(".py")}
