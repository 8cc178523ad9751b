"""The supervisor's side of the container fixture: the way in to containers, and their removal."""

from __future__ import annotations

import contextlib
import json
import os
import socket
import sys
from collections.abc import Iterator

from lanes.context import Run
from lanes.engine.containers.api import DIALER_VARIABLE, LABELS_VARIABLE, ContainerError, Engine
from lanes.errors import PreconditionError
from lanes.processes import ProcessTree
from lanes.resources.docker_command import wrap_docker_command
from lanes.resources.keys import sha256_of_text
from lanes.resources.store import Store, try_lock

_PROJECT, _RUN = "lanes.project", "lanes.run"


@contextlib.contextmanager
def hosted_containers(run: Run, store: Store) -> Iterator[None]:
    if run.environment.get("DOCKER_HOST") != os.environ.get("DOCKER_HOST"):
        raise run.project.error(
            f"tool.lanes.lane.{run.lane.name}.env",
            "DOCKER_HOST here would differ from the engine that has the images. Export it instead.",
        )
    project = {_PROJECT: sha256_of_text(f"{socket.gethostname()}:{store.path.resolve()}")}
    labels = project | {_RUN: os.urandom(8).hex()}
    path = str(run.scratch / "containers")
    run.environment |= {LABELS_VARIABLE: json.dumps(labels), DIALER_VARIABLE: path}
    run.plugins.append("lanes.engine.containers.plugin")
    wrap_docker_command(run)
    try:
        _remove_abandoned(store, project)
        with _owning(store, labels), socket.socket(socket.AF_UNIX) as listener:
            listener.bind(path)
            listener.listen(128)
            command = [sys.executable, "-m", "lanes.resources.dialer", labels[_RUN]]
            dialer = ProcessTree(
                command, cwd=run.scratch, env=run.environment, stdin=listener.fileno()
            )
            listener.close()  # so that tests are refused, not kept waiting, if the dialer dies
            with dialer:
                yield
    except ContainerError as error:
        raise PreconditionError(f"containers could not be removed: {error}") from None


@contextlib.contextmanager
def _owning(store: Store, labels: dict[str, str]) -> Iterator[None]:
    """Hold a run's lock if nobody does, and remove the run's containers at the end."""
    with store.lock_file(f"run.{labels[_RUN]}") as lock:
        is_ours = try_lock(lock)
        try:
            yield
        finally:
            if is_ours:
                Engine().remove_labelled(labels)
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(lock.name)


def _remove_abandoned(store: Store, project: dict[str, str]) -> None:
    """Clean up after each run whose lock is free: it was killed."""
    engine = Engine()
    left = engine.labelled("containers", project) + engine.labelled("networks", project)
    for run_id in {found["Labels"].get(_RUN, "") for found in left}:
        if run_id.isalnum():
            with _owning(store, project | {_RUN: run_id}):
                pass
