"""The nox sessions: `import lanes.nox` and `lanes.nox.register()` in a noxfile."""

from __future__ import annotations

import functools
import inspect
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import nox
import nox.command
import nox.registry

from lanes import adapters
from lanes.config import Project, find_project
from lanes.environments.build import Environment
from lanes.environments.recipe import Wanted
from lanes.errors import LanesError
from lanes.plan import from_project_folder

__all__ = ["register"]


def register(
    *,
    python: str | Sequence[str] | None = None,
    extras: Sequence[str] | None = None,
    groups: Sequence[str] | None = None,
) -> None:
    """Add a session for the lint and for each lane, beside the noxfile's own.

    `python` is one version or several. Without `extras` and `groups`, those named `test`, `tests`
    or `testing` are installed, or else those named `dev`.
    """
    folder = Path.cwd()  # nox has moved to the noxfile's folder
    wanted = Wanted(*([names] if isinstance(names, str) else names for names in (extras, groups)))
    list_sessions = inspect.unwrap(nox.registry.get)  # of two calls, the later one counts

    @functools.wraps(list_sessions)
    def add_ours_last() -> Any:
        """nox asks for the sessions once the whole noxfile has run, so all its names are known."""
        nox.registry.get = list_sessions
        try:
            tasks = adapters.tasks(find_project(folder))
        except (
            LanesError,
            OSError,
        ):  # each of ours then reports it, and the user's sessions still work
            tasks = adapters.misconfigured(folder)
        for task, description in tasks.items():
            is_lint = task == adapters.LINT
            nox.session(
                name=adapters.free_name(task, list_sessions()),
                python=False if is_lint else python,
                venv_backend=None if is_lint else "uv|virtualenv",
                reuse_venv=True,
                default=task in adapters.DEFAULTS,
                tags=[adapters.SHORT_TAG] if task in adapters.SHORT else [],
            )(_session(task, description, folder, wanted))
        return list_sessions()

    nox.registry.get = add_ours_last


def _session(
    task: str, description: str, folder: Path, wanted: Wanted
) -> Callable[[nox.Session], None]:
    def run(session: nox.Session) -> None:
        python = sys.executable
        try:
            project = find_project(folder)
            if task != adapters.LINT and session.virtualenv.is_sandboxed:
                python = str(_environment(session, project, wanted).python)
        except (LanesError, OSError) as error:
            session.error(str(error))
        if session._runner.global_config.install_only:
            return
        arguments = from_project_folder(project, session.posargs, Path(session.invoked_from))
        status = _call(adapters.command(task, python, arguments), project.path)
        if status:
            raise nox.command.CommandFailed(f"lanes exited with code {status}")

    run.__doc__ = description
    return run


def _environment(session: nox.Session, project: Project, wanted: Wanted) -> Environment:
    venv: Any = session.virtualenv

    def clear() -> None:
        if venv._reused:  # nox reuses it even where another Python is now asked for
            venv.reuse_existing = False
            venv.create()

    base = str(session.python or os.path.realpath(sys.executable))
    environment = Environment(project, Path(venv.location), wanted, base)
    environment.update(clear)
    return environment


def _call(command: list[str], cwd: Path) -> int:
    """Unlike `session.run`, pass each signal on and wait: the lane has teardowns to run."""
    process = subprocess.Popen(command, cwd=cwd)
    is_main = threading.current_thread() is threading.main_thread()
    previous = {
        number: signal.signal(number, lambda number, _: process.send_signal(number))
        for number in ((signal.SIGINT, signal.SIGTERM) if is_main else ())
    }
    try:
        status = process.wait()
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if status == 130:
        raise KeyboardInterrupt  # so that nox starts no further session
    return status
