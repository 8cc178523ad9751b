"""Choosing one shard's tests, in a way that every machine arrives at independently."""

from __future__ import annotations

import hashlib
import re
import statistics
from collections import Counter
from typing import Any

import pytest

from lanes.engine.parallel.files import describe, join_by_groups, shares_state
from lanes.engine.partition import Unit, partition
from lanes.engine.plan import EventLog, Plan

OVERHEAD_MICROSECONDS = 300
_CASE_DEPTH = 4


def take_shard(plan: Plan, events: EventLog, items: list[pytest.Item]) -> list[pytest.Item]:
    assert plan.shard
    index, count = plan.shard
    timings: dict[str, float] = plan.read_input("timings") or {}
    usual = statistics.median(timings.values()) if timings else 0.0
    units = _units(plan, items, timings)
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


def _units(
    plan: Plan, items: list[pytest.Item], timings: dict[str, float]
) -> dict[pytest.Item, Unit]:
    """File, class, function and case: as far down as each test can be parted from the rest."""
    by_file: dict[str, list[pytest.Item]] = {}
    for item in items:
        by_file.setdefault(plan.relative(item.path), []).append(item)
    views = {path: describe(own) for path, own in by_file.items()}
    joined = join_by_groups({path: view.groups for path, view in views.items()})
    leader = {path: min(paths) for paths in joined for path in paths}
    units: dict[pytest.Item, Unit] = {}
    for path, own in by_file.items():
        if path in leader or shares_state(own):
            units |= dict.fromkeys(own, (leader.get(path, path),))
            continue
        functions: dict[str, list[pytest.Item]] = {}
        for item in own:
            functions.setdefault(item.nodeid.partition("[")[0], []).append(item)
        for function, cases in functions.items():
            unit = (path, "::".join(function.split("::")[:2]), function)
            is_divisible = len(cases) > 1 and _has_steady_ids(cases, timings)
            units |= {case: (*unit, case.nodeid) if is_divisible else unit for case in cases}
    return units


def _has_steady_ids(cases: list[Any], timings: dict[str, float]) -> bool:
    """Whether every machine gives each of a function's cases the same id."""
    parameters: list[dict[str, Any]] = [
        case.callspec.params if hasattr(case, "callspec") else {} for case in cases
    ]
    names = "|".join(map(re.escape, parameters[0]))
    # An id such as `case3` gives only a position, which a set may fill differently elsewhere.
    if not names or any(re.search(rf"[-\[]({names})\d", case.name) for case in cases):
        return False
    if all(case.nodeid in timings for case in cases):
        return True
    values = [value for each in parameters for value in each.values()]
    if len(values) != len(cases) or not all(type(value) is int for value in values):
        return False
    return min(values) in (0, 1) and sorted(values) == list(range(min(values), max(values) + 1))
