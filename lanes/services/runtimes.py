"""Finding and starting the programs that a lane runs, and the folder that holds its models."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from lanes.context import Run
from lanes.errors import PreconditionError
from lanes.processes import ProcessTree
from lanes.services.placeholders import Placeholders, model_cache_variable


def find_runtimes(run: Run, names: Iterable[str]) -> dict[str, Path]:
    """Each runtime's absolute path, which is also put into its variable."""
    found = {}
    for name in names:
        runtime, fill = run.project.settings.runtime[name], Placeholders(run, f"runtime.{name}")
        variable = runtime.env or f"LANES_RUNTIME_{name.upper().replace('-', '_')}"
        chosen = run.environment.get(variable)
        command = os.path.expanduser(chosen) if chosen else fill.text(runtime.command)
        search = [fill.path(folder) for folder in runtime.search]
        path = _which(run, command, run.environment, run.project.path, search)
        if path is None and chosen:
            raise fill.missing(
                f"{variable} is set, but {_absence(command, search)}", "Correct it or unset it."
            )
        if path is None:
            raise fill.missing(
                _absence(command, search), f"Install it, or set {variable} to its path."
            )
        found[name], run.environment[variable] = path, str(path)
    return found


def find_command(
    fill: Placeholders, templates: Iterable[str], env: Mapping[str, str], cwd: Path
) -> list[str]:
    """The words of a command, the first of them an absolute path."""
    program, *arguments = fill.words(templates)
    if path := _which(fill.run, program, env, cwd):
        return [str(path), *arguments]
    hint = " Each word is an item of the list." if " " in program and not arguments else ""
    raise fill.missing(_absence(program), f"Install it, or correct the command.{hint}")


def start_logged(
    fill: Placeholders,
    command: list[str],
    env: Mapping[str, str],
    cwd: Path,
    log: int,
    grace: float = 5.0,
) -> ProcessTree:
    try:
        return ProcessTree(
            command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, output=log, grace=grace
        )
    except OSError as error:
        raise fill.missing(
            f"{command[0]} cannot be started: {error.strerror}",
            "Check that it is built for this machine, or that its #! line names an interpreter.",
        ) from None


def provide_model_cache(run: Run) -> Path:
    variable = model_cache_variable(run)
    named = run.environment.get(variable)
    folder = run.project.path / os.path.expanduser(named) if named else run.scratch / "models"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PreconditionError(
            f"{variable}: cannot use {folder} as the model cache: {error.strerror}."
            " Name a folder, or unset the variable for a temporary one."
        ) from None
    run.environment[variable] = str(folder)
    return folder


def _which(
    run: Run, command: str, env: Mapping[str, str], cwd: Path, search: Iterable[Path] = ()
) -> Path | None:
    folders = [*os.get_exec_path(env), *map(str, search)]
    scripts = Path(run.python).parent
    if (scripts.parent / "pyvenv.cfg").exists():  # as if the tests' environment were activated
        folders.insert(0, str(scripts))
    found = shutil.which(cwd / command if "/" in command else command, path=":".join(folders))
    return Path(found).absolute() if found else None


def _absence(command: str, search: Iterable[Path] = ()) -> str:
    if "/" in command:
        return f"{command} is not an executable file"
    return f"{command!r} is not on PATH" + "".join(f" or in {folder}" for folder in search)
