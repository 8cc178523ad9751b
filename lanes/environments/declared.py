"""The parts of other tools' tables that an environment is built from. Other keys are theirs."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import msgspec

from lanes import schema
from lanes.config import read_toml

Text = Annotated[str, msgspec.Meta(pattern=r"^[^\x00]*\Z", max_length=4000)]


class _Table(msgspec.Struct, rename="kebab", frozen=True):
    pass


class Dependency(_Table, frozen=True):
    """One of Poetry's."""

    version: Text = "*"
    python: Text = "*"
    platform: Text = ""
    markers: Text = ""
    extras: tuple[Text, ...] = ()
    optional: bool = False
    path: Text = ""
    url: Text = ""
    git: Text = ""
    rev: Text = ""
    tag: Text = ""
    branch: Text = ""
    subdirectory: Text = ""


Dependencies = dict[Text, Text | Dependency | list[Text | Dependency]]


class Group(_Table, frozen=True):
    dependencies: Dependencies = {}
    include_groups: tuple[Text, ...] = ()


class Poetry(_Table, frozen=True):
    name: str = ""
    package_mode: bool = True
    dependencies: Dependencies = {}
    dev_dependencies: Dependencies = {}
    group: dict[Text, Group] = {}
    extras: dict[Text, Any] = {}


class _Uv(_Table, frozen=True):
    package: bool | None = None
    dev_dependencies: tuple[Text, ...] = ()


class _Tools(_Table, frozen=True):
    poetry: Poetry = msgspec.field(default_factory=Poetry)
    uv: _Uv = _Uv()
    setuptools: dict[str, Any] = {}


class _Project(_Table, frozen=True):
    name: str = ""
    dynamic: tuple[str, ...] = ()
    optional_dependencies: dict[Text, Any] = {}


class Declared(_Table, frozen=True):
    build_system: dict[str, Any] | None = None
    project: _Project | None = None
    dependency_groups: dict[Text, Any] = {}
    tool: _Tools = msgspec.field(default_factory=_Tools)


class _Source(_Table, frozen=True):
    type: str = "legacy"


class Locked(_Table, frozen=True):
    name: Text
    version: Text
    source: _Source = _Source()
    markers: Text | dict[str, Text] = ""


class _PoetryLock(_Table, frozen=True):
    package: tuple[Locked, ...] = ()


def declared_in(folder: Path, pyproject: dict[str, Any]) -> Declared:
    return schema.convert(pyproject, Declared, source=str(folder / "pyproject.toml"))


def locked_by_poetry(folder: Path) -> tuple[Locked, ...]:
    path = folder / "poetry.lock"
    return schema.convert(read_toml(path), _PoetryLock, source=str(path)).package
