"""Working out the uv commands that install a project and what its tests need."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from lanes.config import Project
from lanes.environments import poetry
from lanes.environments.declared import Declared, declared_in
from lanes.errors import UsageError, suggest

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
    for folder in project.path.parents if "project" in project.pyproject else ():
        member = f'"{project.path.relative_to(folder).as_posix()}" }}'.encode(
            errors="surrogateescape"
        )
        if (folder / "uv.lock").is_file() and member in (folder / "uv.lock").read_bytes():
            return folder / "uv.lock"
    return None


def install_commands(project: Project, wanted: Wanted, scratch: Path) -> list[list[str]]:
    """Arguments for uv, which runs in the project folder. They lack only the interpreter."""
    declared = declared_in(project.path, project.pyproject)
    extras, groups = _choose(project, declared, wanted)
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
    if installs_itself := is_package(project.path, declared):
        if not any(word.removeprefix("-e").partition("[")[0] in (".", "./") for word in own):
            arguments += ["-e", f".[{','.join(extras)}]" if extras else "."]
    elif declared.project and "dependencies" not in declared.project.dynamic:
        arguments += ["-r", "pyproject.toml", *_each("--extra", extras)]
    elif declared.project:  # only its build backend knows them, unless they are Poetry's
        arguments += [] if declared.tool.poetry.dependencies else ["-r", "pyproject.toml"]
    of_poetry = [name for name in groups if name in poetry.group_names(declared.tool.poetry)]
    standard = (name for name in groups if name in _standard(declared) or name not in of_poetry)
    arguments += _each("--group", standard)
    arguments += poetry.arguments(
        project.path, declared.tool.poetry, of_poetry, installs_itself, scratch
    )
    if not own:
        is_sure = extras and extras != list(_FOR_TESTS)  # all three are a guess
        arguments += _each("-r", _requirement_files(project, needs_tools=not (is_sure or groups)))
    return [["pip", "install", *arguments, *own]] if arguments or own else []


def _standard(declared: Declared) -> set[str]:
    """The dependency groups that uv reads itself."""
    return {*declared.dependency_groups, *(["dev"] if declared.tool.uv.dev_dependencies else [])}


def _choose(project: Project, declared: Declared, wanted: Wanted) -> tuple[list[str], list[str]]:
    metadata, of_poetry = declared.project, declared.tool.poetry
    extras = {*(metadata.optional_dependencies if metadata else ()), *of_poetry.extras}
    groups = _standard(declared) | poetry.group_names(of_poetry)
    is_unknown = "optional-dependencies" in metadata.dynamic if metadata else not of_poetry.name
    if wanted != Wanted() or project.settings.install:
        for name in () if is_unknown else wanted.extras or ():
            # uv would only warn, and tests that skip without the extra would pass.
            if _normal(name) not in map(_normal, extras):
                raise UsageError(f"{project.path}: no extra {name!r}. {suggest(name, extras)}")
        return list(wanted.extras or ()), list(wanted.groups or ())
    if is_unknown and is_package(project.path, declared) and not find_uv_lock(project):
        # Only the build knows the extras, and uv merely warns of an absent one.
        for_tests = [name for name in _FOR_TESTS if name in groups]
        return list(_FOR_TESTS), for_tests or sorted(groups & {"dev"})
    for names in (_FOR_TESTS, ("dev",)):
        if chosen := [name for name in names if name in groups]:
            return [name for name in names if name in extras], chosen
        if chosen := [name for name in names if name in extras]:
            return chosen, []
    return [], []


def _normal(name: str) -> str:
    from packaging.utils import canonicalize_name

    return canonicalize_name(name)


def is_package(folder: Path, declared: Declared) -> bool:
    tools = declared.tool
    if not tools.poetry.package_mode or tools.uv.package is False:
        return False
    return bool(
        declared.build_system is not None
        or (folder / "setup.py").is_file()
        or (
            declared.project and (tools.uv.package or tools.setuptools or (folder / "src").is_dir())
        )
    )


def _requirement_files(project: Project, needs_tools: bool) -> list[str]:
    def existing(names: Iterable[str]) -> list[str]:
        return [name for name in names if (project.path / name).is_file()]

    tools = (form.format(name) for name in (*_FOR_TESTS, "dev") for form in _REQUIREMENT_FILES)
    return existing(["requirements.txt"]) + (existing(tools)[:1] if needs_tools else [])


def _each(flag: str, values: Iterable[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]
