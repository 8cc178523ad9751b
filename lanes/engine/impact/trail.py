"""The log of facts that a process has used, and the spans of time that claim parts of it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from lanes.engine.impact.facts import Fact

MAX_LOG = 100_000


class Finished(set[int]):
    """Work that is over. What its caches come to hold later is nothing to do with it."""


class Span:
    """Gathers every fact that any thread uses while it is open. Spans may overlap in any way."""

    __slots__ = ("depth", "found", "is_final", "start")

    def __init__(self, found: set[int] | None = None, *, is_final: bool = True) -> None:
        self.found = set() if found is None else found
        self.is_final = is_final
        """Whether it takes in, on closing, the earlier work whose results it has reused."""
        self.depth = self.start = 0


class Trail:
    def __init__(self) -> None:
        self.facts: list[Fact] = []
        self._numbers: dict[Fact, int] = {}
        self.log: list[int] = []
        self.recent: set[int] = set()
        """Logged since the newest span opened, so not worth logging again."""
        self.common: set[int] = set()
        """What every test depends on."""
        self.on_open: Callable[[], None] = lambda: None
        self._open: set[Span] = set()
        self._implied: dict[int, list[set[int]]] = {}
        self._readers: defaultdict[str, list[int]] = defaultdict(list)
        self._written: defaultdict[str, list[set[int]]] = defaultdict(list)
        self._caches: list[list[Any]] = []

    def number(self, fact: Fact) -> int:
        number = self._numbers.get(fact)
        if number is None:
            self.facts.append(fact)
            number = len(self.facts) - 1
            while self.facts[number] is not fact:  # another thread has added one since
                number -= 1
            self._numbers[fact] = number
        return number

    def note(self, kind: str, name: str, detail: int | str = "") -> None:
        self.use(self.number((kind, name, detail)))

    def note_for_all(self, kind: str, name: str, detail: int | str = "") -> None:
        self.common.add(self.number((kind, name, detail)))

    def use(self, number: int) -> None:
        if number not in self.recent:
            self.recent.add(number)
            self.log.append(number)

    def enter(self, span: Span) -> None:
        span.depth += 1
        if span.depth == 1:
            if len(self.log) > MAX_LOG or not self._open:
                self._empty_log()
            span.start = len(self.log)
            self._open.add(span)
            self.recent.clear()
            self.on_open()

    def leave(self, span: Span) -> None:
        if span.depth == 1:
            self.gather(span)
            self._open.discard(span)
        span.depth = max(span.depth - 1, 0)

    def gather(self, span: Span) -> None:
        """Bring an open span up to date."""
        for cache in self._caches:
            number, statistics, before = cache
            if (now := statistics()) != before:
                cache[2] = now
                self.use(number)
        self._give(span, self.log[span.start :])

    def _give(self, span: Span, numbers: list[int]) -> None:
        span.found |= self._with_implied(set(numbers)) if span.is_final else set(numbers)

    def _empty_log(self) -> None:
        end = len(self.log)
        for span in list(self._open):
            self._give(span, self.log[span.start : end])
            span.start = 0
        del self.log[:end]

    def _with_implied(self, found: set[int]) -> set[int]:
        followed: set[int] = set()
        finished: dict[int, set[int]] = {}
        while pending := (self._implied.keys() & found) - followed:
            followed |= pending
            for work in (work for number in pending for work in self._implied[number]):
                if type(work) is Finished:
                    finished[id(work)] = work
                else:
                    found |= work
        return found.union(*finished.values())

    def imply(self, number: int, found: set[int]) -> None:
        """Whoever uses that fact also uses all that `found` holds by then."""
        implied = self._implied.setdefault(number, [])
        if not any(known is found for known in implied):
            implied.append(found)

    def reads(self, number: int, names: Iterable[str]) -> None:
        for name in names:
            self._readers[name].append(number)
            for found in self._written.get(name, ()):
                self.imply(number, found)

    def writes(self, found: set[int], names: Iterable[str]) -> None:
        """The work in `found` leaves results under these names, for code that mentions them."""
        for name in names:
            self._written[name].append(found)
            for number in self._readers.get(name, ()):
                self.imply(number, found)

    def watch_cache(self, number: int, statistics: Callable[[], object]) -> None:
        """A hit in `functools.lru_cache` runs no Python, but it shows in the statistics."""
        self._caches.append([number, statistics, statistics()])
