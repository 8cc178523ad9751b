"""Timing each fixture's set-up and teardown, for the slow report."""

from __future__ import annotations

import functools
import inspect
import time
from collections.abc import Generator
from typing import Any

import pytest

from lanes.engine.plan import EventLog, Plan


class SlowFixtures:
    def __init__(self, plan: Plan, events: EventLog) -> None:
        self._plan, self._events = plan, events
        self._clock = time.perf_counter  # kept here, where freezegun does not look
        self._teardown_starts: dict[object, float] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        start = self._clock()
        try:
            return (yield)
        finally:
            self._record("setup", fixturedef, request, start)
            # Finalizers run last in, first out, so this runs just before the fixture's own.
            fixturedef.addfinalizer(functools.partial(self._begin_teardown, fixturedef))

    def _begin_teardown(self, fixturedef: object) -> None:
        self._teardown_starts[fixturedef] = self._clock()

    def pytest_fixture_post_finalizer(
        self, fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
    ) -> None:
        if (start := self._teardown_starts.pop(fixturedef, None)) is not None:
            self._record("teardown", fixturedef, request, start)

    def _record(
        self,
        kind: str,
        fixturedef: pytest.FixtureDef[Any],
        request: pytest.FixtureRequest,
        start: float,
    ) -> None:
        seconds = self._clock() - start
        if seconds < self._plan.slow_threshold:
            return
        code = getattr(inspect.unwrap(fixturedef.func), "__code__", None)
        path = self._plan.relative(code.co_filename if code else request.node.path)
        user = path if request.scope == "session" else self._plan.relative(request.node.path)
        line = code.co_firstlineno if code else 0
        self._events.add("slow", kind, fixturedef.argname, seconds, path, line, user)
