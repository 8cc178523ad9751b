"""A worker's collection: it walks the whole tree, but imports only the files that are its own."""

from __future__ import annotations

import contextlib
import hashlib
import os
import sys
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from lanes.engine import pytest_bridge
from lanes.engine.heap import collector_resting
from lanes.engine.parallel import hooks
from lanes.engine.parallel.files import describe
from lanes.engine.parallel.imports import OpeningImports
from lanes.engine.parallel.order import OrderWatch
from lanes.engine.plan import Plan

_SECONDS_TO_HOLD_AN_ITEM = 2e-5
"""Hooks and the collector's sweeps visit each, even one that is then deselected."""


class _Entry(NamedTuple):
    """A node just below the folders, with the import state in which the walk met it."""

    node: pytest.Item | pytest.Collector
    path: str
    import_path: list[str]
    conftest: Any
    items: list[pytest.Item]


class Collection:
    def __init__(
        self, plan: Plan, owners: dict[str, bool] | None, on_file: Callable[[str], None]
    ) -> None:
        """`owners` says of each file with a history whether it is ours. None: no file is."""
        self._plan, self._owners, self._on_file = plan, owners, on_file
        self._clock = time.perf_counter
        self._entries: list[_Entry] = []
        self._ranks: dict[str, int] = {}
        self._claims: dict[str, bool] = {}
        self._seconds: dict[str, float] = {}
        self._order: OrderWatch | None = None
        self._last_root: object = None
        self.why_full = ""
        self.items: dict[str, list[pytest.Item]] = {}

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session) and report.result:
            self._session, self._last_root = collector, report.result[-1]
            self._imports = OpeningImports(collector.config)
            self._decide_on_full(folders=())
            self._generate = collector.genitems
            collector.genitems = self._generate_for_root  # type: ignore[method-assign]
        return report

    def _generate_for_root(self, node: pytest.Item | pytest.Collector) -> Iterator[pytest.Item]:
        """pytest asks this for each argument. The items all come with the last one."""
        session = self._session
        session.genitems = self._visit  # type: ignore[method-assign]
        self._visit(node)
        if node is not self._last_root:
            session.genitems = self._generate_for_root  # type: ignore[method-assign]
            return iter(())
        del session.genitems
        # Only now is every conftest.py loaded.
        folders = dict.fromkeys(entry.node.parent for entry in self._entries)
        self._decide_on_full(folders)
        if self.why_full:
            self._catch_up([e.path for e in self._entries])
        items = [item for entry in self._entries for item in entry.items]
        if self.why_full:
            self._order = OrderWatch(session.config, items, session.items)
        return iter(items)

    def _decide_on_full(self, folders: Iterable[object]) -> None:
        if self._plan.shard:
            self.why_full = "shards are cut from the whole list of tests"
        self.why_full = self.why_full or hooks.why_collect_in_full(self._session.config, folders)

    def _visit(self, node: pytest.Item | pytest.Collector) -> Iterator[pytest.Item]:
        if isinstance(node, pytest.Directory):
            return iter(list(self._generate(node)))
        path = self._plan.relative(node.path)
        entry = _Entry(node, path, sys.path[:], sys.modules.get("conftest"), [])
        self._entries.append(entry)
        self._ranks.setdefault(path, len(self._ranks))
        if self.why_full or self._is_ours(path, node):
            del self._session.genitems
            try:
                self._import(entry)
            finally:
                self._session.genitems = self._visit  # type: ignore[method-assign]
        elif isinstance(node, pytest.Module) and node.path.suffix == ".py":
            self._on_file(path)
            self._imports.run(node)
        return iter(())

    def _is_ours(self, path: str, node: pytest.Item | pytest.Collector) -> bool:
        if self._owners is None:
            return False
        key = _module_key(path, node)
        if key not in self._claims:
            is_ours = self._owners.get(path)
            self._claims[key] = self._claim(key) if is_ours is None else is_ours
        return self._claims[key]

    def _claim(self, key: str) -> bool:
        """The first worker to reach a new file takes it, which shares out the collection evenly."""
        name = hashlib.sha1(os.fsencode(key), usedforsecurity=False).hexdigest()
        try:
            os.close(os.open(self._plan.file(f"claims/{name}"), os.O_CREAT | os.O_EXCL))
        except FileExistsError:
            return False
        return True

    def _import(self, entry: _Entry) -> None:
        self._on_file(entry.path)
        start = self._clock()
        entry.items.extend(self._generate(entry.node))
        seconds = self._clock() - start + _SECONDS_TO_HOLD_AN_ITEM * len(entry.items)
        self._seconds[entry.path] = self._seconds.get(entry.path, 0.0) + seconds

    def _catch_up(self, paths: Sequence[str]) -> list[_Entry]:
        """Import files that the walk passed over, each as it would have been imported then."""
        wanted = set(paths).difference(self._seconds)
        entries = [entry for entry in self._entries if entry.path in wanted]
        for entry in entries:
            with _import_state(entry):
                self._import(entry)
        return entries

    def summary(self, session: pytest.Session) -> dict[str, Any]:
        """Call it once pytest's collection is over."""
        self._environment, self._folder = dict(os.environ), os.open(".", os.O_RDONLY)
        order = self._order
        sequenced_by = order.sequenced_by(session.items) if order else ""
        views, tests = self._index(list(self._seconds), session.items)
        return {
            "views": views,
            "tests": tests,
            "passed_over": sorted({e.path for e in self._entries}.difference(self._seconds)),
            "why_full": self.why_full,
            "sequenced_by": sequenced_by,
            "is_ordered": bool(order and order.has_moved(session.items)),
        }

    def extend(self, session: pytest.Session, paths: Sequence[str]) -> dict[str, Any]:
        """Collect more files, to take them over from another worker."""
        config = session.config
        with (
            collector_resting(),
            pytest_bridge.recording_warnings(config, "collect"),
            _process_state(self._environment, self._folder),
        ):
            items = [item for entry in self._catch_up(paths) for item in entry.items]
            config.hook.pytest_collection_modifyitems(session=session, config=config, items=items)
        session.items.extend(items)
        views, tests = self._index(paths, items)
        return {"views": views, "tests": tests}

    def _index(
        self, paths: Sequence[str], items: Sequence[pytest.Item]
    ) -> tuple[dict[str, tuple[Any, ...]], list[tuple[str, int]]]:
        found: dict[str, list[pytest.Item]] = {path: [] for path in paths}
        tests, last = [], None
        for item in items:
            if item.path is not last:
                last, path = item.path, self._plan.relative(item.path)
                siblings = found.setdefault(path, [])
            tests.append((path, len(siblings)))
            siblings.append(item)
        self.items.update(found)
        whole = set(map(self._plan.relative, self._order.rearranged)) if self._order else ()
        views = {
            path: describe(own, self._seconds.get(path, 0.0), keep_whole=path in whole)._replace(
                rank=self._ranks.get(path, 0)
            )
            for path, own in found.items()
        }
        return {path: tuple(view) for path, view in views.items()}, tests


def _module_key(path: str, node: pytest.Item | pytest.Collector) -> str:
    """Files that would share a module name go to one worker, so pytest's error still shows."""
    if not path.endswith(".py") or node.config.getoption("importmode") == "importlib":
        return path
    return path if _is_package(node.path.parent) else os.path.basename(path)


def _is_package(folder: Path) -> bool:
    return os.path.isfile(f"{folder}/__init__.py")


@contextlib.contextmanager
def _import_state(entry: _Entry) -> Iterator[None]:
    """Folders without __init__.py share the name `conftest`, and compete on sys.path."""
    conftest, import_path = sys.modules.get("conftest"), sys.path[:]
    sys.path[:] = entry.import_path + [p for p in import_path if p not in entry.import_path]
    if entry.conftest:
        sys.modules["conftest"] = entry.conftest
    try:
        yield
    finally:
        sys.path[:] = [p for p in sys.path if p not in import_path] + import_path
        if conftest:
            sys.modules["conftest"] = conftest


@contextlib.contextmanager
def _process_state(environment: dict[str, str], folder: int) -> Iterator[None]:
    """Hide from an import what fixtures have since done to the variables and current folder."""
    # A descriptor, since a test may have deleted the current folder.
    current, current_folder = dict(os.environ), os.open(".", os.O_RDONLY)
    apply_changes(current, environment)
    os.fchdir(folder)
    try:
        yield
    finally:
        apply_changes(environment, current)
        os.fchdir(current_folder)
        os.close(current_folder)


def apply_changes(old: dict[str, str], new: dict[str, str]) -> None:
    """Make the changes from `old` to `new` in os.environ, except where it has its own."""
    for name in old.keys() | new.keys():
        if old.get(name) != new.get(name) and os.environ.get(name) == old.get(name):
            if name in new:
                os.environ[name] = new[name]
            else:
                del os.environ[name]
