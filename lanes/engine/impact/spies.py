"""Standing in for the parts of `os` that raise no audit event."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from lanes.engine.impact import facts
from lanes.engine.impact.places import Places
from lanes.engine.impact.trail import Trail

_fsdecode, _getframe = os.fsdecode, sys._getframe  # bound now, since tests fake them


class _Spy:
    """Stands in for a built-in function, so unlike a Python function it never becomes a method."""

    def __init__(self, real: Callable[..., Any], tell: Callable[..., None]) -> None:
        self._real, self._tell = real, tell
        functools.update_wrapper(self, real)
        self.__module__ = "os"

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        __tracebackhide__ = True
        self._tell(_getframe(1), (arguments[0] if arguments else named.get("path"), named))
        return self._real(*arguments, **named)

    def __reduce__(self) -> str:
        return self._real.__name__


def spy_on(module: Any, name: str, tell: Callable[..., None]) -> None:
    """`tell` gets the caller's frame, and the first argument with the named ones."""
    real = getattr(module, name)
    spy = _Spy(real, tell)
    setattr(module, name, spy)
    for able in ("fd", "dir_fd", "follow_symlinks", "effective_ids"):
        if real in (functions := getattr(os, f"supports_{able}")):
            functions.add(spy)


def behind_spy(frame: FrameType) -> FrameType | None:
    """The real caller. None if it gave `dir_fd`, which the audit event for `open` leaves out."""
    if frame.f_code is not _Spy.__call__.__code__:
        return frame
    return frame.f_back if frame.f_locals["named"].get("dir_fd") is None else None


def spy_on_variables(trail: Trail, places: Places) -> None:
    kind: Any = type(os.environ)
    get, iterate = kind.__getitem__, kind.__iter__

    def __getitem__(variables: Any, name: Any) -> Any:
        is_ours = _getframe(1).f_code.co_filename.startswith(places.ours)  # we copy them all
        if isinstance(name, (str, bytes)) and not is_ours:
            trail.note(facts.VARIABLE, _fsdecode(name))
        return get(variables, name)

    def __iter__(variables: Any) -> Iterator[Any]:
        if not places.is_runner(_getframe(1)):
            trail.note(facts.ENVIRONMENT, "")
        return iterate(variables)  # type: ignore[no-any-return]

    kind.__getitem__, kind.__iter__ = __getitem__, __iter__
