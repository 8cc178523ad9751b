"""Sparing the cycle collector's sweeps while the heap only grows. Tests see it unchanged."""

from __future__ import annotations

import contextlib
import gc
import sys
from collections.abc import Iterator

_RARELY = 1_000_003
_FEW_OBJECTS = 100_000
_agings = 0
_promotions_at_start = -1


def resume_collector() -> None:
    global _promotions_at_start
    _age_everything()
    _promotions_at_start = _promotions()
    gc.enable()


@contextlib.contextmanager
def collector_resting() -> Iterator[None]:
    """Raise the threshold instead of disabling, so that an import's own choice is not undone."""
    young, *older = gc.get_threshold()
    if young:
        gc.set_threshold(_RARELY, *older)
    try:
        yield
    finally:
        if gc.get_threshold()[0] == _RARELY:
            if gc.get_count()[0] > _FEW_OBJECTS:
                _age_everything()
            gc.set_threshold(young, *gc.get_threshold()[1:])


def sweep_if_young() -> None:
    """Once the tests are over, spare pytest's full sweep where one of the young finds as much.

    A full sweep copies every page that a forked worker still shares.
    """
    if _promotions() == _promotions_at_start and sys.version_info < (3, 14):
        gc.collect(1)
        gc.freeze()


def _promotions() -> int:
    """How often objects have moved into the oldest generation."""
    return _agings + sum(int(stats["collections"]) for stats in gc.get_stats()[1:])


def _age_everything() -> None:
    """Move every object to the oldest generation without visiting it. None stays frozen."""
    global _agings
    if gc.get_freeze_count() <= _FROZEN_BY_PYTHON:
        gc.freeze()
        gc.unfreeze()
        _agings += 1


_FROZEN_BY_PYTHON = gc.get_freeze_count()
