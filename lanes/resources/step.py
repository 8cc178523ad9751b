"""This package's step of a run."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from lanes.context import Run
from lanes.resources import DEFAULT_SET, MANIFESTS

if TYPE_CHECKING:
    from lanes.resources.prepared import PreparedSet

_prepared: dict[Path, PreparedSet] = {}


@contextlib.contextmanager
def prepared_resources(run: Run) -> Iterator[None]:
    is_named = run.resource_set not in (None, DEFAULT_SET)
    if not run.opted_in or not (is_named or (run.project.path / MANIFESTS).exists()):
        yield
        return
    from lanes.network.step import recording_folder
    from lanes.resources.prepare import prepared
    from lanes.resources.sets import find_set

    resources = find_set(run.project, run.resource_set)
    with contextlib.ExitStack() as stack:
        is_recording = recording_folder.get() is not None
        ready = stack.enter_context(prepared(resources, rehash=False, is_recording=is_recording))
        run.environment.update(ready.environment)
        if resources.manifest.images:
            from lanes.resources.container_host import hosted_containers

            stack.enter_context(hosted_containers(run, resources.store))
        if run.network != "open":  # an open lane talks to the real service
            run.environment.update(ready.placeholders)
        _prepared[run.scratch] = ready
        stack.callback(_prepared.pop, run.scratch)
        yield


def prepared_set(run: Run) -> PreparedSet | None:
    """What `prepared_resources` has made ready for this run, if anything."""
    return _prepared.get(run.scratch)
