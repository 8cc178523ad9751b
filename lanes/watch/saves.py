"""Deciding which changes call for a new round, a restart, or nothing."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Sequence

from lanes.context import Run
from lanes.engine.impact import facts
from lanes.engine.impact.places import is_installed
from lanes.errors import LanesError
from lanes.impact.circumstances import CONFIGURATION, RESOURCES
from lanes.impact.digests import Digests
from lanes.impact.memory import Memory
from lanes.impact.world import World
from lanes.watch.sensor import Sensor

POLL_SECONDS = 1.0
"""How often files outside the project, such as installed packages, are looked at."""
_ROUNDS_UNTIL_NOISE = 3


class Superseded(LanesError):
    """A save has made the running tests pointless."""


class Saves:
    def __init__(self, run: Run, sensor: Sensor) -> None:
        self._run, self._sensor, self._digests = run, sensor, Digests(run)
        self._pending: set[str] = set()
        self._contents: dict[str, str] = {}
        self._inputs: set[str] = set()
        self._outputs: set[str] = set()
        self._streaks: Counter[str] = Counter()
        self._foundations: dict[tuple[str, str], str] = {}
        self._outside: dict[str, str] = {}
        self.rest_on(facts.FILE, ["pyproject.toml", *CONFIGURATION])
        self.rest_on(facts.TREE, [RESOURCES])

    def _world(self) -> World:
        return World(self._run, self._digests, self._outputs, "")

    def rest_on(self, kind: str, names: Sequence[str]) -> None:
        """From now on, a change in one of these needs a restart."""
        world = self._world()
        for name in names:
            if (kind, name) not in self._foundations:
                self._foundations[kind, name] = world.value(kind, name)

    def learn(self, memory: Memory) -> None:
        self._outputs.update(map(os.fsdecode, memory.outputs))
        names: dict[str, set[str]] = {facts.PACKAGES: set(), facts.FILE: set(), facts.MODULE: set()}
        for fact in memory.facts:
            if fact.kind in names:
                names[fact.kind].add(os.fsdecode(fact.name))
        files = names[facts.FILE] | names[facts.MODULE]
        installed = set(filter(is_installed, files))
        self.rest_on(facts.PACKAGES, [*names[facts.PACKAGES]])
        self.rest_on(facts.FILE, [*installed])
        self._inputs |= files
        world = self._world()
        for name in files - installed - self._outside.keys():
            if name.startswith("/"):
                self._outside[name] = world.value(facts.FILE, name)

    def reason_to_restart(self) -> str:
        world = self._world()
        return next((key[1] for key, v in self._foundations.items() if world.value(*key) != v), "")

    def interrupt_if_saved(self) -> None:
        """For `run.checks`. Any other file that changes now is probably the tests' own work."""
        saves = self._sensor.saves(0)
        self._pending |= saves
        code = {name for name in saves if name.endswith(".py") and not self._is_noise(name)}
        if saves and self._really_changed(code | (saves & self._inputs)):
            raise Superseded

    def next(self, check: Callable[[], None]) -> list[str]:
        """Wait for changes, calling `check` meanwhile. Empty if only a restart is due."""
        self._pending |= self._sensor.saves(0)
        self._streaks = Counter({name: self._streaks[name] + 1 for name in self._pending})
        saves = {name for name in self._pending if not self._is_noise(name)}
        self._pending = set()
        while not (changed := self._really_changed(saves)):
            if not (saves := self._sensor.saves(POLL_SECONDS)):
                check()
                if self.reason_to_restart():
                    return []
                world = self._world()
                now = {name: world.value(facts.FILE, name) for name in self._outside}
                saves = {name for name, _ in now.items() - self._outside.items()}
                self._outside = now
        self._contents |= changed
        return sorted(changed)

    def _is_noise(self, name: str) -> bool:
        """Something that changes in every round, and that no test is known to read."""
        return self._streaks[name] >= _ROUNDS_UNTIL_NOISE and name not in self._inputs

    def _really_changed(self, names: set[str]) -> dict[str, str]:
        world = self._world()
        contents = {
            name: world.value(facts.FILE, name) + world.value(facts.ENTRY, name)
            for name in world.without_outputs(names)
        }
        return {name: now for name, now in contents.items() if self._contents.get(name) != now}
