"""Narrowing what pytest collects to one lane. pytest's own rules apply first and always."""

from __future__ import annotations

import fnmatch
import os
from collections import Counter
from collections.abc import Generator
from pathlib import Path

import pytest

from lanes.engine import markers
from lanes.engine.paths import LONG_SUFFIX, is_below, is_long_file
from lanes.engine.plan import EventLog, Plan

_NARROWING = (
    "file_or_dir",
    "keyword",
    "markexpr",
    "deselect",
    "ignore",
    "ignore_glob",
    "lf",
    "stepwise",
)


class Selection:
    def __init__(self, plan: Plan, events: EventLog) -> None:
        self._plan, self._events = plan, events
        self._finished = Counter(plan.read_input("finished"))
        self._retried: dict[str, list[str]] | None = plan.read_input("retried")

    def lead_to_conftests(self, early_config: pytest.Config) -> None:
        """Have pytest load the lane's conftest files early, as if its paths were arguments."""
        if self._retried or self._finished or self._plan.read_input("appends_coverage"):
            early_config.known_args_namespace.cov_append = True
        given = early_config.known_args_namespace.file_or_dir
        if self._plan.paths and not any(os.path.exists(_file_of(word)) for word in given):
            given.extend(self._plan.paths)

    def note_if_whole(self, parser: pytest.Parser) -> None:
        """Only pytest, with every plugin's options, can tell a path from an option's value."""
        typed = parser.parse_known_args(self._plan.typed) if self._plan.typed else None
        if not any(getattr(typed, name, None) for name in _NARROWING):
            self._events.add("whole_lane")

    def pytest_configure(self, config: pytest.Config) -> None:
        plan = self._plan
        markers.register(config, {**markers.MARKERS, plan.long_marker: "a long test"})
        config.addinivalue_line("python_files", f"*{LONG_SUFFIX}")
        if self._retried or self._finished:
            config.option.xmlpath = None  # part of a run must not pass for the whole in that file
        if plan.markers:
            theirs = config.option.markexpr
            config.option.markexpr = f"({theirs}) and ({plan.markers})" if theirs else plan.markers
        if config.args_source is pytest.Config.ArgsSource.ARGS:
            if not config.option.pyargs:
                config.args = [kept for word in config.args for kept in self._narrow(word)]
        elif plan.paths:
            config.args = list(plan.paths)
        elif plan.root and plan.in_root:
            starts = [plan.relative(os.path.abspath(word)) for word in config.args]
            if not any(is_below(plan.root, start) for start in starts):
                inside = [is_below(start, plan.root) for start in starts]
                config.args = [w for w, skip in zip(config.args, inside, strict=True) if not skip]
                config.args.append(plan.root)
        else:
            config.args = [word for word in config.args if not self._why_out(self._path_of(word))]

    def _path_of(self, argument: str) -> str:
        return self._plan.relative(os.path.abspath(_file_of(argument)))

    def _narrow(self, argument: str) -> list[str]:
        """pytest collects a named path whatever `pytest_ignore_collect` says, so look first."""
        path = self._path_of(argument)
        if not os.path.exists(path):
            return [argument]  # pytest reports it
        if inner := [
            start for start in self._plan.paths if start != path and is_below(start, path)
        ]:
            return inner
        if reason := self._why_out(path):
            self._events.add("note", f"{argument} is not in the {self._plan.lane} lane: {reason}.")
            return []
        return [argument]

    def _tiers_at(self, path: str) -> tuple[str, ...]:
        plan = self._plan
        return tuple(
            plan.outside_root if plan.root and not is_below(path, plan.root) else plan.in_root
        )

    def _why_out(self, path: str) -> str:
        plan = self._plan
        for folder in plan.closed:
            if is_below(path, folder):
                return f"it never collects from {folder}"
        if plan.paths and not any(is_below(path, p) or is_below(p, path) for p in plan.paths):
            return f"it is outside {', '.join(plan.paths)}"
        if is_long_file(path) and self._tiers_at(path) == ("short",):
            self._events.add("long_file_left_out", path)
            return "it is a long file, which functional_long runs"
        return ""

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path, config: pytest.Config) -> bool | None:
        path = self._plan.relative(collection_path)
        if self._why_out(path):
            return True
        if self._retried and path not in self._retried and collection_path.is_file():
            return True
        if os.path.dirname(path) == self._plan.root and self._plan.in_root:
            self._note_if_not_entered(collection_path, config)
        # Settings that keep plain pytest out of the root must not empty the lanes that it holds.
        return False if self._plan.root and is_below(self._plan.root, path) else None

    def _note_if_not_entered(self, package: Path, config: pytest.Config) -> None:
        is_listed = any(fnmatch.fnmatch(package.name, g) for g in config.getini("norecursedirs"))
        if is_listed and package.name[0] not in "._" and package.is_dir():
            self._events.add("note", f"Left out: {package.name}/, by pytest's norecursedirs.")

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.File) and is_long_file(collector.path.name):
            self._events.add("long_file_seen", self._plan.relative(collector.path))

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, object, object]:
        found = list(items) if "long" in self._plan.in_root else []
        # Other hooks go first, since they may add the markers that decide a test's lane.
        result = yield
        kept: list[pytest.Item] = []
        tally: dict[str, Counter[str]] = {}
        last_file = None
        for item in items:
            if item.path is not last_file:
                last_file, path = item.path, self._plan.relative(item.path)
                tiers = () if self._why_out(path) else self._tiers_at(path)
                counts = tally.setdefault(path, Counter())
            tier = self._tier_of(item)
            counts[f"{tier} {'kept' if tier in tiers else 'left out'}"] += 1
            if tier in tiers:
                kept.append(item)
            if tier == "local_inference" and self._plan.skip_inference:
                item.add_marker(pytest.mark.skip(reason=self._plan.skip_inference), append=False)
        if len(found) > len(items):
            for item in set(found).difference(items):
                if self._tier_of(item) == "long":
                    tally.setdefault(self._plan.relative(item.path), Counter())["long lost"] += 1
        self._events.add("tiers", tally)
        kept = self._wanted_now(kept)
        if len(kept) < len(items):
            wanted = set(kept)
            config.hook.pytest_deselected(items=[item for item in items if item not in wanted])
            items[:] = kept
        return result

    def _wanted_now(self, items: list[pytest.Item]) -> list[pytest.Item]:
        """Of the lane's tests, those of this shard or retry that have not run yet."""
        if self._retried:
            retried = {nodeid for ids in self._retried.values() for nodeid in ids}
            items = [item for item in items if item.nodeid in retried]
        elif self._plan.shard:
            from lanes.engine.shard import take_shard

            items = take_shard(self._plan, self._events, items)
        if not self._finished:
            return items
        remaining = []
        for item in items:
            self._finished[item.nodeid] -= 1
            if self._finished[item.nodeid] < 0:
                remaining.append(item)
        return remaining

    def _tier_of(self, item: pytest.Item) -> str:
        names = {mark.name for node in item.iter_parents() for mark in node.own_markers}
        if "external_probe" in names:
            return "external_probe"
        if "local_inference" in names:
            return "local_inference"
        is_long = self._plan.long_marker in names or is_long_file(str(item.path))
        return "long" if is_long else "short"


def _file_of(argument: str) -> str:
    return argument.partition("::")[0]
