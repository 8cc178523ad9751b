"""Sparing the cycle collector's sweeps while the heap only grows. Tests see it unchanged."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator

_RARELY = 1_000_003


def resume_collector() -> None:
    _age_everything()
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
            _age_everything()
            gc.set_threshold(young, *gc.get_threshold()[1:])


def _age_everything() -> None:
    """Move every object to the oldest generation without visiting it. None stays frozen."""
    if gc.get_freeze_count() <= _FROZEN_BY_PYTHON:
        gc.freeze()
        gc.unfreeze()


_FROZEN_BY_PYTHON = gc.get_freeze_count()
