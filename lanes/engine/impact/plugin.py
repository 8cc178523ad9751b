"""Leaves out the tests that still stand, and tells the supervisor what each of the others used.

PYTEST_DONT_REWRITE: it has no assertions, and rewriting costs start-up time.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import itertools
import os
import sys
from collections import Counter
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from lanes.engine.impact import facts
from lanes.engine.impact.tracer import tracer
from lanes.engine.impact.trail import Span
from lanes.engine.parallel.files import describe, function_of
from lanes.engine.plan import EventLog, Plan
from lanes.engine.plugin import EVENTS, PLAN
from lanes.engine.pytest_bridge import recording_warnings


def pytest_addoption() -> None:
    tracer()  # before pytest loads installed plugins, which may import the project


def pytest_configure(config: pytest.Config) -> None:
    plan, events = config.stash[PLAN], config.stash[EVENTS]
    config.pluginmanager.register(Impact(plan, events, config), "lanes-impact")


class Impact:
    def __init__(self, plan: Plan, events: EventLog, config: pytest.Config) -> None:
        self._plan, self._events, self._tracer = plan, events, tracer()
        self._trail = self._tracer.trail
        standing = plan.read_input("standing") or {}
        self._standing_files = set(standing.get("files", ()))
        self._standing_tests = set(standing.get("tests", ()))
        self._config, self._submodules = config, standing.get("submodules", ())
        self._process = os.urandom(6).hex()
        self._facts_told = 0
        self._has_told_imports = False
        self._common_told: set[int] = set()
        self._collected: dict[str, Span] = {}
        self._fixtures: dict[object, int] = {}
        self._unfinished: set[object] = set()
        self._fixture_numbers = itertools.count()
        self._tearing_down: dict[object, Span] = {}
        self._torn_down: list[int] = []
        if config.inipath and plan.relative(config.inipath) != "pyproject.toml":
            self._trail.note_for_all(facts.FILE, self._tracer.places.name(str(config.inipath)))

    def _tell(self, subject: str, name: object, found: set[int], *more: object) -> None:
        common = self._tracer.common()
        shared = common - self._common_told if len(common) > len(self._common_told) else set()
        self._common_told |= shared
        own = list(found - common)
        new = self._trail.facts[self._facts_told :]
        self._facts_told += len(new)
        self._events.add("used", self._process, new, list(shared), subject, name, own, *more)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return self._plan.relative(collection_path) in self._standing_files or None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, object, object]:
        if isinstance(collector, (pytest.Session, pytest.Directory)):
            return (yield)
        path = self._tracer.calls.collecting = self._plan.relative(collector.path)
        span = self._collected.setdefault(path, Span())
        self._tracer.begin(span)
        try:
            if path.endswith(".py"):
                self._trail.note(facts.MODULE, path, 0)
            if isinstance(collector, pytest.File) and not isinstance(collector, pytest.Module):
                self._trail.note(facts.FILE, path)
            for folder in Path(path).parents:  # these decide the module's name
                marker = f"{folder}/__init__.py".removeprefix("./")
                entry = facts.entry_at(f"{self._plan.project}/{marker}")
                self._trail.note(facts.ENTRY, marker, entry)
            return (yield)
        finally:
            self._tracer.end(span)
            self._tracer.calls.collecting = ""

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, object, object]:
        result = yield
        by_path: dict[str, list[pytest.Item]] = {path: [] for path in self._collected}
        for file, run in itertools.groupby(items, lambda item: item.path):
            by_path.setdefault(self._plan.relative(file), []).extend(run)
        left_out: set[pytest.Item] = set()
        for path, own in by_path.items():
            standing = self._standing_among(own)
            left_out.update(standing)
            if span := self._collected.pop(path, None):
                ids = [item.nodeid for item in own]
                self._tell("file", path, span.found, ids, [item.nodeid for item in standing])
        if not self._has_told_imports:  # a later collection comes after some tests
            self._has_told_imports = True
            self._import_submodules()
            self._tell("imported", "", set(), *self._tracer.loaded_modules())
        if left_out:
            config.hook.pytest_deselected(items=[item for item in items if item in left_out])
            items[:] = [item for item in items if item not in left_out]
        return result

    def _import_submodules(self) -> None:
        """Tests lean on what other files import, and those files may have been left out."""
        with recording_warnings(self._config, "collect"):
            for name in self._submodules:
                if name not in sys.modules and name.partition(".")[0] in sys.modules:
                    with contextlib.suppress(Exception, pytest.skip.Exception):
                        importlib.import_module(name)

    def _standing_among(self, items: list[pytest.Item]) -> list[pytest.Item]:
        standing = [item for item in items if item.nodeid in self._standing_tests]
        if 0 < len(standing) < len(items):
            # Tests that must share a worker may need one another, so none of them is left out.
            functions = {function_of(item): item for item in items}
            view = describe(list(functions.values()), 0.0, keep_whole=False)
            if view.groups or not any(view.cuts):
                return []
        counts = Counter(item.nodeid for item in standing)
        return [item for item in standing if counts[item.nodeid] == 1]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        span = Span()
        self._tracer.begin(span)
        try:
            result = yield
        finally:
            self._tracer.end(span)
        self._tell("test", item.nodeid, span.found)
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, object, object]:
        self._use_fixtures(getattr(item, "_request", None))
        return (yield)

    def _use_fixtures(self, request: Any) -> None:
        """pytest has no public list of the fixtures that were asked for while a test ran."""
        asked = request._fixture_defs.values() if request else ()
        for fixture in (*asked, *self._unfinished):  # it does not list one that skipped
            if fixture in self._fixtures:
                self._trail.use(self._fixtures[fixture])

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        if request.scope == "function":
            return (yield)
        span = Span()
        self._tracer.begin(span)
        self._unfinished.add(fixturedef)
        try:
            value = yield
            self._unfinished.discard(fixturedef)
            return value
        finally:
            self._use_fixtures(request)
            self._tracer.end(span)
            fact = (facts.FIXTURE, self._process, next(self._fixture_numbers))
            self._fixtures[fixturedef] = self._trail.number(fact)
            # Finalizers run last in, first out, so this runs just before the fixture's own.
            fixturedef.addfinalizer(functools.partial(self._begin_teardown, fixturedef, span))

    def _begin_teardown(self, fixturedef: object, span: Span) -> None:
        self._tearing_down[fixturedef] = span
        self._tracer.begin(span)

    def pytest_fixture_post_finalizer(self, fixturedef: pytest.FixtureDef[Any]) -> None:
        if span := self._tearing_down.pop(fixturedef, None):
            self._tracer.end(span)
            self._unfinished.discard(fixturedef)
            self._torn_down.append(number := self._fixtures.pop(fixturedef))
            self._tell("fixture", number, span.found)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:  # pytest blames the last test, which may not even use the fixture
            for number in self._torn_down:
                self._tell("broken fixture", number, set())
        self._torn_down.clear()

    def pytest_sessionstart(self) -> None:
        self._tell("process", "", set())

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_unconfigure(self) -> Generator[None, object, object]:
        try:
            return (yield)
        finally:
            self._tracer.note_modules()
            self._tell("process", "", set())
