"""Python trusts bytecode by size and whole seconds, so it can miss a quick edit."""

from __future__ import annotations

import contextlib
import os

from lanes.engine.impact.places import Places, is_installed

_ONE_SECOND = 1_000_000_000
_stat, _unlink = os.stat, os.unlink  # bound now, since the tracer replaces one and tests fake them


def drop_if_doubtful(cached: str, places: Places) -> None:
    """Or a pass of the old code would be remembered for the new."""
    folder, _, name = cached.rpartition("/__pycache__/")
    source = f"{folder}/{name.partition('.')[0]}.py"
    with contextlib.suppress(OSError):
        if is_installed(source):  # installers compile at once, and uv's links set the change time
            if 0 < _stat(source).st_mtime_ns - _stat(cached).st_mtime_ns < _ONE_SECOND:
                _unlink(cached)
        elif places.source(source):
            written, edited = _stat(cached).st_mtime_ns, _stat(source)
            if written < max(edited.st_ctime_ns, edited.st_mtime_ns + _ONE_SECOND):
                _unlink(cached)
