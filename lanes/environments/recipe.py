"""Working out the uv commands that install a project and what its tests need."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lanes.config import Project, tool_table
from lanes.environments import poetry

_FOR_TESTS = ("test", "tests", "testing")
_REQUIREMENT_FILES = (
    *("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "{}_requirements.txt"),
    *("requirements/{}.txt", "{}/requirements.txt"),
)


class Wanted(NamedTuple):
    """None leaves the choice to Lanes: whatever is named for tests, or else `dev`."""

    extras: Sequence[str] | None = None
    groups: Sequence[str] | None = None


def find_uv_lock(project: Project) -> Path | None:
    """The project's own lock, or that of the workspace that it is a member of."""
    if (project.path / "uv.lock").is_file():
        return project.path / "uv.lock"
    name = project.pyproject.get("project", {}).get("name")
    for folder in project.path.parents if name else ():
        member = f'"{project.path.relative_to(folder).as_posix()}"'.encode()
        if (folder / "uv.lock").is_file() and member in (folder / "uv.lock").read_bytes():
            return folder / "uv.lock"
    return None


def install_commands(project: Project, wanted: Wanted, scratch: Path) -> list[list[str]]:
    """Arguments for uv, which runs in the project folder. They lack only the interpreter."""
    extras, groups = _choose(project, wanted)
    own = list(project.settings.install)
    if find_uv_lock(project):
        sync = [
            "sync",
            "--locked",
            "--inexact",
            *_each("--extra", extras),
            *_each("--group", groups),
        ]
        return [sync, ["pip", "install", *own]] if own else [sync]

    arguments = []
    if _is_package(project):
        if not any(word.removeprefix("-e").partition("[")[0] in (".", "./") for word in own):
            arguments += ["-e", f".[{','.join(extras)}]" if extras else "."]
    elif "project" in project.pyproject:
        arguments += ["-r", "pyproject.toml", *_each("--extra", extras)]
    standard_groups = project.pyproject.get("dependency-groups", {})
    of_poetry = [name for name in groups if name in poetry.groups(project)]
    arguments += _each("--group", (g for g in groups if g in standard_groups or g not in of_poetry))
    arguments += poetry.arguments(project, of_poetry, _is_package(project), scratch)
    if not own:
        arguments += _each("-r", _requirement_files(project, needs_tools=not (extras or groups)))
    return [["pip", "install", *arguments, *own]] if arguments or own else []


def _choose(project: Project, wanted: Wanted) -> tuple[list[str], list[str]]:
    if wanted != Wanted() or project.settings.install:
        return list(wanted.extras or ()), list(wanted.groups or ())
    declared: dict[str, Any] = project.pyproject.get("project", {})
    extras = {*declared.get("optional-dependencies", {}), *poetry.table(project).get("extras", {})}
    groups = {*project.pyproject.get("dependency-groups", {}), *poetry.groups(project)}
    if not declared and not poetry.table(project) and _is_package(project):
        return list(_FOR_TESTS), []  # only setup.py knows, and uv merely warns of an absent extra
    for names in (_FOR_TESTS, ("dev",)):
        if chosen := [name for name in names if name in groups]:
            return [name for name in names if name in extras], chosen
        if chosen := [name for name in names if name in extras]:
            return chosen, []
    return [], []


def _is_package(project: Project) -> bool:
    pyproject = project.pyproject
    uv_table = tool_table(pyproject, "uv") or {}
    if poetry.table(project).get("package-mode") is False or uv_table.get("package") is False:
        return False
    is_setuptools = (project.path / "src").is_dir() or tool_table(pyproject, "setuptools")
    return bool(
        "build-system" in pyproject
        or (project.path / "setup.py").is_file()
        or ("project" in pyproject and is_setuptools)
    )


def _requirement_files(project: Project, needs_tools: bool) -> list[str]:
    def existing(names: Iterable[str]) -> list[str]:
        return [name for name in names if (project.path / name).is_file()]

    tools = (form.format(name) for name in (*_FOR_TESTS, "dev") for form in _REQUIREMENT_FILES)
    return existing(["requirements.txt"]) + (existing(tools)[:1] if needs_tools else [])


def _each(flag: str, values: Iterable[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]
