"""Dividing weighted work evenly. The result depends on nothing but the input, in any order."""

from __future__ import annotations

import heapq
from collections.abc import Mapping, Sequence

TOLERANCE = 1.05
"""A split this close to the ideal is good enough not to divide anything further."""

Unit = tuple[str, ...]
"""A path in a tree of work: what stays together first, then ever finer parts of it."""


def deal(weights: Mapping[Unit, float], count: int) -> tuple[dict[Unit, int], float]:
    """Heaviest first, each to whoever has least. Also returns the largest load."""
    loads = [(0.0, number) for number in range(count)]
    owners = {}
    for unit in sorted(weights, key=lambda unit: (-weights[unit], unit)):
        load, owners[unit] = loads[0]
        heapq.heapreplace(loads, (load + weights[unit], owners[unit]))
    return owners, max(loads)[0]


def partition(leaves: Sequence[tuple[Unit, int]], count: int) -> list[tuple[Unit, int]]:
    """For each leaf and its whole-number weight: the unit that it went in, and that unit's owner.

    Only units that are too heavy are divided, and no further than balance needs.
    """
    totals: dict[Unit, int] = {}
    for path, weight in leaves:
        for depth in range(1, len(path) + 1):
            totals[path[:depth]] = totals.get(path[:depth], 0) + weight
    ideal = max(
        sum(weight for _, weight in leaves) / count, *(totals[path] for path, _ in leaves), 0
    )
    best: tuple[float, list[tuple[Unit, int]]] = (float("inf"), [])
    for share in (TOLERANCE, 0.5, 0.25, 0.1, 0.0):
        units = [_first_light_enough(path, totals, ideal * share) for path, _ in leaves]
        owners, load = deal({unit: totals[unit] for unit in units}, count)
        if load * 1.01 < best[0]:
            best = (load, [(unit, owners[unit]) for unit in units])
        if load <= ideal * TOLERANCE:
            break
    return best[1]


def _first_light_enough(path: Unit, totals: Mapping[Unit, int], limit: float) -> Unit:
    return next((path[:n] for n in range(1, len(path)) if totals[path[:n]] <= limit), path)
