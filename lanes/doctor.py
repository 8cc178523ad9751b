"""Checking that this machine can run a project's lanes, by trying each thing for real."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from lanes import requirements
from lanes.config import Project
from lanes.context import open_run
from lanes.engine.containers.api import ContainerError, Engine
from lanes.errors import LanesError, PreconditionError
from lanes.lane import Lane, all_lanes
from lanes.resources import DEFAULT_SET
from lanes.resources.prepare import prepared
from lanes.resources.sets import find_set, set_names
from lanes.services.needs import needs_of
from lanes.services.runtimes import find_runtimes

_ASK_VERSIONS = """\
import json, sys
from importlib.metadata import version
assert sys.version_info >= (3, 10), "its Python is older than 3.10"
print(json.dumps({name: version(name) for name in sys.argv[1:]}))"""


class Finding(NamedTuple):
    status: Literal["ok", "note", "FAIL"]
    subject: str
    text: str


def examine(project: Project, python: str) -> Iterator[Finding]:
    """A lack is a note where the lanes that run by default can do without."""
    lanes = list(all_lanes(project).values())
    yield _try("interpreter", functools.partial(_interpreter, project, python))
    yield _try("seal", _seal, is_needed=any(lane.network == "sealed" for lane in lanes))
    used = {lane.resources or DEFAULT_SET for lane in lanes if lane.is_opted_in}
    names = {*set_names(project), *(lane.resources for lane in lanes if lane.resources)}
    for name in sorted(names):
        is_used = name.removesuffix(f"-{sys.platform}") in used
        yield _try(f"resources {name}", functools.partial(_resources, project, name), is_used)
    if not names:
        yield Finding("ok", "resources", "none declared")
    with_runtimes = [lane for lane in lanes if lane.settings.runtimes or lane.settings.services]
    for lane in with_runtimes:
        check = functools.partial(_runtimes, project, lane, python)
        yield _try(f"runtimes of {lane.name}", check, lane.is_opted_in)
    if not with_runtimes:
        yield Finding("ok", "runtimes", "none declared")
    if any(_has_images(project, name) for name in names):
        yield _try("container engine", _engine, any(_has_images(project, name) for name in used))
    else:
        yield Finding("ok", "container engine", "not needed: no set declares an image")


def _try(subject: str, check: Callable[[], str], is_needed: bool = True) -> Finding:
    try:
        return Finding("ok", subject, check())
    except (LanesError, ContainerError) as error:
        is_fatal = is_needed or not isinstance(error, (PreconditionError, ContainerError))
        return Finding("FAIL" if is_fatal else "note", subject, str(error))


def _interpreter(project: Project, python: str) -> str:
    command = [python, "-c", _ASK_VERSIONS, *requirements.BOUNDS]
    answer = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if answer.returncode:
        raise requirements.unusable(python, answer.stderr.strip().rpartition(": ")[2])
    try:
        versions = json.loads(answer.stdout.strip().rpartition("\n")[2])
    except ValueError:
        raise requirements.unusable(python, "it does not answer as a Python does") from None
    requirements.check_versions(project.state, python, versions)
    return f"{python}, with {' and '.join(map(' '.join, versions.items()))}"


def _seal() -> str:
    with tempfile.TemporaryDirectory() as empty:
        open(f"{empty}/pyproject.toml", "w").close()
        command = ["exec", "--network", "sealed", "--", sys.executable, "-c", ""]
        answer = subprocess.run(
            [sys.executable, "-m", "lanes", *command],
            cwd=empty,
            env={k: v for k, v in os.environ.items() if k != "TEST_RESOURCE_SET"},
            capture_output=True,
            text=True,
        )
    if answer.returncode:
        raise PreconditionError(answer.stderr.strip().removeprefix("lanes: "))
    return "a command ran with no route out"


def _resources(project: Project, name: str) -> str:
    resources = find_set(project, name)
    with prepared(resources, rehash=True):
        return f"{len(resources.manifest.entries)} entries verified"


def _runtimes(project: Project, lane: Lane, python: str) -> str:
    with open_run(project, lane, python=python) as run:
        found = find_runtimes(run, needs_of(run).runtimes)
    return ", ".join(f"{name} is {path}" for name, path in found.items()) or "none declared"


def _has_images(project: Project, name: str) -> bool:
    with contextlib.suppress(LanesError):  # its own finding tells of that
        return bool(find_set(project, name).manifest.images)
    return False


def _engine() -> str:
    return f"version {(Engine().find('/version') or {}).get('Version')} answers"
