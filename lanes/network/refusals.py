"""Turning what the guard, the server and the tripwire saw into refusals, each with its test."""

from __future__ import annotations

import bisect
import contextlib
import fnmatch
import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from lanes.engine.network import journal
from lanes.engine.network.guard import canonical
from lanes.network.plan import REPLAY_ADDRESS, Plan
from lanes.network.tripwire import Answer
from lanes.report.model import Refusal

_DIAL_WINDOW = 10**9
_TAIL_BYTES = 1 << 20


class _Event(NamedTuple):
    moment: int
    kind: str
    target: str
    pids: str
    """The process that did it and its ancestors, nearest first. Empty where that is unknown."""
    hint: str
    """For a look-up, the port that went with it."""


class _Test(NamedTuple):
    nodeid: str
    expected: tuple[str, ...] = ()


class _Timelines:
    """Which test each pytest process was in at any moment."""

    def __init__(self, folder: Path) -> None:
        self._by_pid = {
            path.name: [journal.parse(line) for line in _whole_lines(path.read_bytes())]
            for path in folder.iterdir()
        }

    def suspects(self, moment: int, pids: str) -> list[_Test]:
        worker = next((pid for pid in pids.split() if pid in self._by_pid), None)
        if pids and not worker:
            return []
        found = []
        for timeline in [self._by_pid[worker]] if worker else self._by_pid.values():
            if index := bisect.bisect_right(timeline, moment, key=lambda entry: entry[0]):
                nodeid, *expected = timeline[index - 1][1]
                found += [_Test(nodeid, tuple(expected))] if nodeid else []
        return sorted(set(found))


class Ledger:
    def __init__(self, folder: Path, plan: Plan) -> None:
        self._folder, self._plan = folder, plan
        self._offset = 0
        self.answers: list[Answer] = []
        (folder / journal.TESTS).mkdir()
        (folder / journal.EVENTS).touch()

    def drain(self) -> list[Refusal]:
        events, answers, self.answers = self._new_events(), self.answers, []
        if not events and not answers:
            return []
        timelines = _Timelines(self._folder / journal.TESTS)
        on_host = [answer for answer in answers if not answer.stand_in]
        events += _attempts_on_host(on_host, events, timelines)
        events += _attempts_on_names(answers, events, self._plan)
        suspects = [timelines.suspects(event.moment, event.pids) for event in events]

        # A look-up is mentioned only if nothing that says more came of it.
        reached = {
            (_host_of(event.target), test)
            for event, tests in zip(events, suspects, strict=True)
            if "://" in event.target
            for test in (None, *(tests or [_Test("")]))
        }
        reached |= {(event.target, None) for event in events if event.kind == journal.LOOKUP}
        refusals = {}
        for event, tests in zip(events, suspects, strict=True):
            if event.kind in (journal.LOOKUP, journal.QUERY):
                asker = None if event.kind == journal.QUERY else (tests or [_Test("")])[0]
                if (event.target, asker) in reached or (asker is None and self._plan.recording):
                    continue
            if event.kind != journal.DIAL and not _is_expected(event.target, tests):
                refusal = _refusal(event, tests)
                refusals[refusal.method, refusal.url, tuple(tests)] = refusal
        return list(refusals.values())

    def _new_events(self) -> list[_Event]:
        with (self._folder / journal.EVENTS).open("rb") as file:
            file.seek(self._offset)
            lines = _whole_lines(file.read())
        self._offset += sum(len(line) + 1 for line in lines)
        return [_event(moment, *fields) for moment, fields in map(journal.parse, lines)]


def _event(moment: int, kind: str, target: str, pids: str, hint: str) -> _Event:
    if kind in (journal.LOOKUP, journal.QUERY, journal.CONNECT, journal.SEND):
        # urllib takes the "user:password@" of a URL for a part of the host's name.
        target = re.sub(r"(?s)^(\w+://)?.*@", r"\1", target)
    return _Event(moment, kind, target.encode(errors="backslashreplace").decode(), pids, hint)


def is_expected_now(folder: Path, pids: str, target: str) -> bool:
    """Whether the test that this process belongs to means to be refused `target`."""
    for pid in pids.split():
        with (
            contextlib.suppress(FileNotFoundError),
            (folder / journal.TESTS / pid).open("rb") as file,
        ):
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            for line in _whole_lines(file.read())[-1:]:
                nodeid, *expected = journal.parse(line)[1]
                return _is_expected(target, [_Test(nodeid, tuple(expected))])
    return False


def allow_hint(address: str) -> str:
    return f'To let tests reach it, add to [tool.lanes]: allow = ["{address}"]'


def _attempts_on_names(answers: list[Answer], events: list[_Event], plan: Plan) -> list[_Event]:
    """Attempts on another host's name, at a port that is neither replayed nor allowed."""
    queries = sorted(event for event in events if event.kind == journal.QUERY)
    names = plan.names_by_address()
    attempts = []
    for moment, address, port, accepted in answers:
        if address and not accepted:
            name, pids = names.get(address, address), ""
            index = bisect.bisect_right(queries, moment, key=lambda query: query.moment)
            is_recent = index and moment - queries[index - 1].moment < _DIAL_WINDOW
            if address == REPLAY_ADDRESS and is_recent:
                name, pids = queries[index - 1].target, queries[index - 1].pids
            attempts.append(_Event(moment, journal.CONNECT, f"tcp://{name}:{port}", pids, ""))
    return attempts


def _attempts_on_host(
    answers: list[Answer], events: list[_Event], timelines: _Timelines
) -> list[_Event]:
    """Attempts on the host's ports, except by a test that was waiting for a server of its own."""
    dials: dict[int, list[_Event]] = {}
    for event in sorted(event for event in events if event.kind == journal.DIAL):
        dials.setdefault(int(event.target), []).append(event)
    attempts = []
    served = set()
    for moment, _, port, accepted in sorted(answers, reverse=True):
        # The last dial that no later answer has claimed.
        earlier = dials.get(port, [])
        while earlier and earlier[-1].moment > moment:
            earlier.pop()
        pids = earlier.pop().pids if earlier and moment - earlier[-1].moment < _DIAL_WINDOW else ""
        askers = {(port, test) for test in timelines.suspects(moment, pids) or [_Test("")]}
        if accepted:
            served |= askers
        elif served.isdisjoint(askers):
            attempts.append(_Event(moment, journal.CONNECT, f"tcp://127.0.0.1:{port}", pids, ""))
    return attempts[::-1]


def _is_expected(target: str, tests: list[_Test]) -> bool:
    """Where several tests are suspects, one's leave for anything does not excuse the others."""
    patterns = [pattern for test in tests for pattern in test.expected]
    if not all("*" in test.expected for test in tests):
        patterns = [pattern for pattern in patterns if pattern != "*"]
    return any(target == pattern or fnmatch.fnmatchcase(target, pattern) for pattern in patterns)


def _refusal(event: _Event, tests: list[_Test]) -> Refusal:
    method, hint = event.kind, event.hint
    if event.kind in (journal.LOOKUP, journal.QUERY):
        method = journal.LOOKUP
        line = allow_hint(f"{event.target}:{event.hint or 'PORT'}")
        hint = f"If it serves HTTP, run `lanes resources record`. {line}"
    elif event.target.startswith("tcp://"):
        hint = allow_hint(event.target.removeprefix("tcp://"))
    elif event.target.startswith("udp://"):
        hint = 'Only TCP can be allowed. Move the test to a lane with network = "open".'
    if len(tests) > 1:
        hint = f"Made during {' or '.join(test.nodeid for test in tests)}. {hint}"
    return Refusal(method, event.target, tests[0].nodeid if len(tests) == 1 else "", hint)


def _host_of(url: str) -> str:
    try:
        return canonical(urlsplit(url).hostname or "")
    except ValueError:
        return ""


def _whole_lines(data: bytes) -> list[bytes]:
    return data.split(b"\n")[:-1]
