"""Choosing one shard's tests, in a way that every machine arrives at independently."""

from __future__ import annotations

import hashlib
import re
import statistics
from collections import Counter
from typing import Any

import pytest

from lanes.engine.parallel.files import describe, function_of, join_by_groups
from lanes.engine.partition import Unit, partition
from lanes.engine.plan import EventLog, Plan

OVERHEAD_MICROSECONDS = 300
_CASE_DEPTH = 4


def take_shard(plan: Plan, events: EventLog, items: list[pytest.Item]) -> list[pytest.Item]:
    assert plan.shard
    index, count = plan.shard
    timings: dict[str, float] = plan.read_input("timings") or {}
    usual = statistics.median(timings.values()) if timings else 0.0
    units = _units(plan, items)
    weights = [
        round(timings.get(item.nodeid, usual) * 1e6) + OVERHEAD_MICROSECONDS for item in items
    ]
    placed = (
        partition([(units[i], w) for i, w in zip(items, weights, strict=True)], count)
        if items
        else []
    )
    # Ids count only where a function was divided: elsewhere they may come from the clock.
    layout = Counter(
        (unit if len(unit) == _CASE_DEPTH else item.nodeid.partition("[")[0], owner)
        for item, (unit, owner) in zip(items, placed, strict=True)
    )
    digest = hashlib.sha256(ascii(sorted(map(ascii, layout.items()))).encode()).hexdigest()
    events.add("shard", digest[:32], len({item.nodeid for item in items}))
    return [item for item, (_, owner) in zip(items, placed, strict=True) if owner == index - 1]


def _units(plan: Plan, items: list[pytest.Item]) -> dict[pytest.Item, Unit]:
    """File, class, function and case: as far down as each test can be parted from the rest."""
    by_file: dict[str, list[pytest.Item]] = {}
    for item in items:
        by_file.setdefault(plan.relative(item.path), []).append(item)
    views = {path: describe(own, 0, keep_whole=False) for path, own in by_file.items()}
    joined = join_by_groups({path: view.groups for path, view in views.items()})
    leader = {path: min(paths) for paths in joined for path in paths}
    units: dict[pytest.Item, Unit] = {}
    for path, own in by_file.items():
        numbered = {function_of(item) for item in own if _is_numbered(item)}
        for item in own:
            if path in leader or not any(views[path].cuts):
                units[item] = (leader.get(path, path),)
                continue
            function = item.nodeid.partition("[")[0]
            unit = (path, "::".join(function.split("::")[:2]), function)
            units[item] = unit if function_of(item) in numbered else (*unit, item.nodeid)
    return units


def _is_numbered(item: Any) -> bool:
    """An id such as `case3` gives only a position, which a set may fill differently elsewhere."""
    callspec = getattr(item, "callspec", None)
    return callspec is not None and any(
        name in callspec.id and re.search(rf"{re.escape(name)}\d", callspec.id)
        for name in callspec.params
    )
