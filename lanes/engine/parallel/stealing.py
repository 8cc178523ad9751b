"""Finding the part of a busy worker's queue that an idle worker should take."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from lanes.engine.parallel.estimates import Estimates
from lanes.engine.parallel.files import CUT, CUT_IN_CLASS, FileView
from lanes.engine.parallel.queues import WorkQueue

MIN_GAIN = 0.004
PRICE_OF_CUT = {CUT: 0.15, CUT_IN_CLASS: 0.3}
"""Seconds that dividing a file must save, since its tests may lean on one another."""
PRICE_OF_STEPPING_BACK = 0.2
"""The same for running a file after one that pytest runs later, which may not tidy up."""


class Theft(NamedTuple):
    gain: float
    victim: WorkQueue
    position: int
    to_collect: list[str]


def best_theft(
    thief: WorkQueue,
    victim: WorkQueue,
    planned: Mapping[str, FileView],
    estimates: Estimates,
    now: float,
) -> Theft | None:
    taken = victim.cursor.taken
    waiting = victim.tests[taken:]
    if not waiting:
        return None
    seconds = [estimates.of(path, planned[path].ids[index]) for path, index in waiting]
    running, busy_path = 0.0, None
    if victim.completed < taken:
        busy_path, index = victim.tests[victim.completed]
        running = estimates.of(busy_path, planned[busy_path].ids[index]) - (now - victim.busy_since)
        if running < 0:  # it is slower than expected, so its neighbours may be too
            running = -running
            seconds = [
                max(own, running) if path == busy_path else own
                for own, (path, _) in zip(seconds, waiting, strict=True)
            ]
    total = running + sum(seconds)

    furthest = max((planned[path].rank for path, _ in thief.tests), default=0)
    best, stolen, cost = None, 0.0, 0.0
    counts: Counter[str] = Counter()
    prices: dict[str, float] = {}  # of the files that a cut here would divide
    to_collect: list[str] = []
    for offset in reversed(range(len(waiting))):
        path, index = waiting[offset]
        view = planned[path]
        if not counts[path]:
            own = thief.views.get(path)
            if view.groups or (own and own.fingerprint != view.fingerprint):
                break
            if own is None:
                to_collect.append(path)
                cost += view.seconds
        counts[path] += 1
        stolen += seconds[offset]
        if counts[path] == len(view.ids):
            prices.pop(path, None)
        else:
            # Until its first set-up ends, nobody knows what sharing the file would cost.
            entry = estimates.entry_seconds.get(path, float("inf") if path == busy_path else 0.0)
            prices[path] = PRICE_OF_CUT.get(view.cuts[index], float("inf")) + entry
        gain = min(stolen, total - stolen - cost) - max(prices.values(), default=0.0)
        gain -= PRICE_OF_STEPPING_BACK * (view.rank < furthest)
        if gain > (best.gain if best else MIN_GAIN):
            best = Theft(gain, victim, taken + offset, to_collect[:])
        if total - stolen - cost < (best.gain if best else 0.0):
            break
    return best
