"""What the steps of one run share."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from lanes.config import NetworkMode, Project
from lanes.lane import Lane
from lanes.report.model import Report

if TYPE_CHECKING:
    from lanes.processes import ProcessTree


class Run(msgspec.Struct, kw_only=True):
    project: Project
    lane: Lane
    python: str
    """The tests' interpreter."""
    network: NetworkMode
    """The mode asked for. The one in force goes into the report."""
    resource_set: str | None
    opted_in: bool
    """False where the lane has an opt-in variable that is not 1."""
    environment: dict[str, str]
    """The variables of the tests and services. Each step adds its own."""
    scratch: Path
    """A private folder that is removed after the run."""
    report_dir: Path
    report: Report
    plugins: list[str] = []
    """Modules of `lanes.engine` that each pytest process loads."""
    checks: list[Callable[[], None]] = []
    """Called several times a second while tests run. One that raises LanesError ends the run."""
    allow: list[str] = []
    """Addresses outside the seal that tests may reach, as "host:port"."""
    inputs: dict[str, Any] = {}
    """Values that the engine gets, as JSON, from `Plan.read_input(name)`."""
    listeners: dict[str, Callable[..., None]] = {}
    """By kind, who receives the events that those plugins add to the `EventLog`."""
    may_be_empty: bool = False
    """True where only a part of the lane is asked for, such as a shard, which may hold no test."""
    pytest_output: Path | None = None
    """A file for pytest's output, in place of ours."""
    warm_start: Callable[[list[str], dict[str, str]], ProcessTree | None] | None = None
    """Hands boot's arguments to an interpreter that is already up, if one has those variables."""


@contextlib.contextmanager
def open_run(
    project: Project,
    lane: Lane,
    *,
    python: str | None = None,
    network: NetworkMode | None = None,
    resource_set: str | None = None,
    report_dir: Path | None = None,
) -> Iterator[Run]:
    scratch = _make_scratch()
    try:
        environment = {**os.environ, **lane.settings.env}
        prepend_python_path(environment, _folder_with_only_lanes(scratch))
        if python and Path(python).parent.with_name("pyvenv.cfg").exists():
            folder = Path(python).parent
            environment["VIRTUAL_ENV"] = str(folder.parent)
            environment["PATH"] = f"{folder}{os.pathsep}{environment.get('PATH', os.defpath)}"
        if environment.get("PYTHONHASHSEED", "") in ("", "random"):
            # One seed for every worker, so that sets yield their parameters in one order.
            environment["PYTHONHASHSEED"] = str(int.from_bytes(os.urandom(3), "big") + 1)
        yield Run(
            project=project,
            lane=lane,
            python=python or sys.executable,
            network=network or lane.network,
            resource_set=resource_set or os.environ.get("TEST_RESOURCE_SET") or lane.resources,
            opted_in=lane.is_opted_in,
            environment=environment,
            scratch=scratch,
            report_dir=report_dir or project.state.path / "reports" / lane.name,
            report=Report(
                lane=lane.name, started=time.time(), hash_seed=environment["PYTHONHASHSEED"]
            ),
            allow=list(lane.allow),
        )
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _make_scratch() -> Path:
    """Not in the project: socket paths must be short, and tests may list its folders."""
    parent = os.path.realpath(os.environ.get("TMPDIR") or "/tmp")
    if os.pathsep in parent or not os.path.isdir(parent):  # PYTHONPATH could not name it
        parent = "/tmp"
    scratch = Path(parent, f"lanes-{os.urandom(8).hex()}")
    scratch.mkdir(mode=0o700)
    return scratch


def prepend_python_path(environment: dict[str, str], folder: Path) -> None:
    folders = (str(folder), environment.get("PYTHONPATH"))
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, folders))


def _folder_with_only_lanes(scratch: Path) -> Path:
    """Makes this package importable for the tests without any of our dependencies."""
    folder = scratch / "path"
    folder.mkdir()
    (folder / "lanes").symlink_to(Path(__file__).resolve().parent)
    return folder
