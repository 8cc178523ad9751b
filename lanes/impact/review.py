"""Comparing a memory with the world: which passes still stand, and why the others do not."""

from __future__ import annotations

import contextlib
import os

from lanes.engine.heap import collector_resting
from lanes.engine.impact import facts
from lanes.impact.memory import Fact, File, Memory, Pass, members
from lanes.impact.outline import Outline, changed_parts, function_at, outline_of
from lanes.impact.world import World

_CAUSES = {
    facts.FILE: "{} changed",
    facts.ENTRY: "{} appeared, went or became something else",
    facts.LISTING: "the folder {} has other entries",
    facts.IMPORTABLE: "an import of {} may find something else",
    facts.VARIABLE: "the variable {} changed",
    facts.ENVIRONMENT: "a variable changed, and it may read any",
    facts.PACKAGES: "the packages in {} changed",
    facts.NATIVE: "a file changed that compiled code may open ({})",
    facts.TREE: "a file below {} changed, and it runs what cannot be followed, as a subprocess",
    facts.SERVICE: "a file changed that a service may use",
}


class Review:
    def __init__(self, memory: Memory, world: World, view: str) -> None:
        self._memory, self._world, self._view = memory, world, view
        self._differences: dict[tuple[str, str], set[str]] = {}
        self._causes: dict[int, str] = {}
        values: dict[tuple[str, bytes], str] = {}
        for position, fact in enumerate(memory.facts):
            key = (fact.kind, fact.name)
            if (value := values.get(key)) is None:
                value = values[key] = world.value(fact.kind, os.fsdecode(fact.name))
            if value != fact.value and (cause := self._cause(fact, value)):
                self._causes[position] = cause
        stale = set(self._causes)
        self._broken = {
            number
            for number, group in enumerate(memory.groups if stale else ())
            if not stale.isdisjoint(members(group))
        }
        self.standing: dict[str, dict[str, Pass]] = {
            path: self._standing_in(file) for path, file in memory.files.items()
        }
        """For each file, the tests that need not run."""

    def _standing_in(self, file: File) -> dict[str, Pass]:
        broken = self._broken
        return {
            nodeid: each
            for nodeid, passes in file.passes.items()
            for each in passes
            if not (each.own in broken or each.common in broken or each.collection in broken)
            if each.outcome == "passed" or each.view == self._view
        }

    def is_settled(self, path: str) -> bool:
        """Whether the file need not even be collected."""
        file, standing = self._memory.files[path], self.standing[path]
        is_known = bool(file.groups) and self._broken.isdisjoint(file.groups)
        return is_known and all(map(standing.__contains__, file.ids))

    @property
    def imports_changed(self) -> bool:
        return any(f.groups and f.groups[0] in self._broken for f in self._memory.files.values())

    def why(self, path: str, nodeid: str) -> str:
        if not self._memory.facts:
            return "nothing is on record for this interpreter, configuration and arguments"
        file = self._memory.files.get(path, File())
        if nodeid in self.standing.get(path, ()):
            return "it may share state with a test of its file that has to run"
        for latest in file.passes.get(nodeid, [])[-1:]:
            for group in (latest.own, latest.collection, latest.common):
                if group in self._broken:
                    causes = map(self._causes.get, members(self._memory.groups[group]))
                    return next(filter(None, causes))
        return "it failed, or its last pass does not count" if nodeid in file.ids else "it is new"

    def _cause(self, fact: Fact, value: str) -> str:
        name = os.fsdecode(fact.name)
        if fact.kind not in (facts.MODULE, facts.FUNCTION):
            return _CAUSES[fact.kind].format(name)
        changed = self.difference(name, fact.value, value)
        if "" in changed:
            return f"{name} changed outside its functions' bodies"
        function = function_at(self._outline(fact.value, None), fact.line) if changed else ""
        return f"{function} in {name} changed" if function in changed else ""

    def difference(self, name: str, old: str, new: str) -> set[str]:
        """The parts of a remembered source that the file does not have now."""
        if (old, new) not in self._differences:
            outlines = self._outline(old, None), self._outline(new, name)
            self._differences[old, new] = changed_parts(*outlines)
        return self._differences[old, new]

    def _outline(self, digest: str, name: str | None) -> Outline:
        memory = self._memory
        if digest not in memory.outlines:
            if name and not keep_source(memory, self._world, name):
                return {}
            with collector_resting():
                memory.outlines[digest] = outline_of(memory.sources[digest])
        return memory.outlines[digest]


def keep_source(memory: Memory, world: World, name: str) -> bool:
    """False if the file is no longer as `world` found it."""
    digest = world.value(facts.FILE, name)
    if digest not in memory.sources:
        with contextlib.suppress(OSError), open(world.path(name), "rb") as file:
            if facts.digest_of(source := file.read()) == digest:
                memory.sources[digest] = source
    return digest in memory.sources
