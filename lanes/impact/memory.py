"""What is remembered of the passes of one stage, under one set of circumstances."""

from __future__ import annotations

import array
import contextlib
import os
import zlib
from collections.abc import Collection, Iterable

import msgspec
from msgspec.structs import replace

from lanes.impact.outline import Outline
from lanes.report.model import Outcome
from lanes.state import State

VERSION = 2
MAX_PASSES = 3
"""For each test. The older ones serve when a branch is checked out again."""
MAX_MEMORIES = 6


class Fact(msgspec.Struct, array_like=True, frozen=True, gc=False):
    kind: str
    name: bytes
    value: str
    line: int = 0


class Pass(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """The groups of facts under which a test did not fail."""

    common: int
    collection: int
    own: int
    outcome: Outcome
    inference: bool
    view: str = ""
    """For a skip, which may be the filter's doing: the view in which it came about."""


class File(msgspec.Struct, array_like=True, gc=False):
    passes: dict[str, list[Pass]] = {}
    ids: list[str] = []
    groups: tuple[int, ...] = ()
    """While these hold, collecting the file gives `ids`. Empty if that is not known."""
    tiers: dict[str, int] = {}
    view: str | None = None
    """The one in which it was last collected."""


class Memory(msgspec.Struct):
    facts: list[Fact] = []
    groups: list[bytes] = []
    """Each is an array of positions in `facts`."""
    files: dict[str, File] = {}
    layout: str = ""
    """A digest of a view, and of the file names among which pytest last found just its files."""
    long_files_left_out: list[str] = []
    sources: dict[str, bytes] = {}
    """By digest. A source is parsed only once it has changed."""
    outlines: dict[str, Outline] = {}
    outputs: set[bytes] = set()
    installed_modules: dict[str, bool] = {}
    """Those that collection imports, and whether `lanes watch` may import each in advance."""
    submodules: list[str] = []
    """Those of the project's packages that are loaded once every file is collected."""
    tidy_size: int = 0

    def forget(self, nodeids: Collection[str]) -> bool:
        had_any = False
        for file in self.files.values():
            for nodeid in file.passes.keys() & nodeids:
                had_any = bool(file.passes.pop(nodeid))
        return had_any

    def tidy(self) -> None:
        """Drop what no pass refers to, each time that the tables have grown by half."""
        if len(self.groups) + 10 * len(self.sources) <= self.tidy_size * 1.5:
            return
        if self.tidy_size:
            self._drop_unused()
        self.tidy_size = len(self.groups) + 10 * len(self.sources)

    def _drop_unused(self) -> None:
        kept: dict[int, int] = {}

        def moved(group: int) -> int:
            return kept.setdefault(group, len(kept))

        for file in self.files.values():
            file.groups = tuple(map(moved, file.groups))
            for passes in file.passes.values():
                passes[:] = [
                    replace(
                        p, common=moved(p.common), collection=moved(p.collection), own=moved(p.own)
                    )
                    for p in passes
                ]
        groups = [members(self.groups[group]) for group in kept]
        positions = {old: new for new, old in enumerate(sorted(set().union(*groups)))}
        self.facts = [self.facts[old] for old in positions]
        self.groups = [group_of(map(positions.__getitem__, group)) for group in groups]
        values = {fact.value for fact in self.facts}
        self.sources = {key: text for key, text in self.sources.items() if key in values}
        self.outlines = {key: parts for key, parts in self.outlines.items() if key in values}


def members(group: bytes) -> Collection[int]:
    return memoryview(group).cast("I")


def group_of(positions: Iterable[int]) -> bytes:
    return array.array("I", sorted(positions)).tobytes()


def folder_of(lane: str) -> str:
    return f"impact/{lane}.passes"


def load(state: State, name: str) -> Memory:
    """One wrong bit could vouch for the wrong test, so a damaged memory is an empty one."""
    stored = state.load(name, tuple[int, int, memoryview])
    if stored and stored[:2] == (VERSION, zlib.crc32(stored[2])):
        return msgspec.msgpack.decode(stored[2], type=Memory)
    return Memory()


def save(state: State, name: str, memory: Memory) -> None:
    memory.tidy()
    with contextlib.suppress(OSError):  # should the new one not fit, the old must not stand
        state.remove(state.path / name)
    with contextlib.suppress(UnicodeEncodeError):  # a test file's name that is not UTF-8
        content = msgspec.msgpack.encode(memory)
        state.save(name, (VERSION, zlib.crc32(content), content))


def forget_elsewhere(state: State, lane: str, failed: Collection[str], done: Iterable[str]) -> None:
    """A failure under any circumstances outweighs every pass. Old memories are dropped too."""
    with contextlib.suppress(OSError):  # another run may be doing the same
        paths = sorted((state.path / folder_of(lane)).glob("[!.]*"), key=os.path.getmtime)
        for path in paths[:-MAX_MEMORIES]:
            state.remove(path)
        names = {f"{folder_of(lane)}/{path.name}" for path in paths[-MAX_MEMORIES:]}
        for name in names.difference(done) if failed else ():
            if (memory := load(state, name)).forget(failed):
                save(state, name, memory)
