"""The few pytest settings that `list` and `lint` need, read without starting pytest."""

from __future__ import annotations

import fnmatch
import functools
import glob
import itertools
import os
import re
import shlex
from pathlib import Path
from typing import Any

import msgspec

from lanes import schema
from lanes.config import Project, read_toml, tool_table
from lanes.errors import UsageError

_DEFAULT_NORECURSEDIRS = "*.egg .* _darcs build CVS dist node_modules venv {arch}"


class PytestSettings(msgspec.Struct, frozen=True):
    testpaths: tuple[str, ...]
    """Those that exist, with wildcards expanded; the project folder if there are none."""
    python_files: tuple[str, ...]
    python_classes: tuple[str, ...]
    python_functions: tuple[str, ...]
    norecursedirs: tuple[str, ...]
    addopts: tuple[str, ...]
    consider_namespace_packages: bool

    def option(self, name: str) -> list[str]:
        """Each value that `addopts` gives to a long option."""
        words = [part for word in self.addopts for part in word.split("=", 1)]
        return [value for word, value in itertools.pairwise(words) if word == name]

    @property
    def import_mode(self) -> str:
        return ["prepend", *self.option("--import-mode")][-1]


def read_pytest_settings(project: Project) -> PytestSettings:
    name, values = find_configuration(project.path, project.pyproject) or ("", {})

    def words(key: str, default: str = "") -> tuple[str, ...]:
        value = values.get(key, default)
        try:
            found = tuple(map(str, value) if isinstance(value, list) else shlex.split(str(value)))
            if any("\0" in word for word in found):
                raise ValueError("it holds a NUL character")
            return found
        except ValueError as error:
            raise UsageError(
                f"{project.path / name}: {key}: {error}. Correct that setting."
            ) from None

    testpaths = [
        os.path.relpath(project.path / match, project.path)
        for pattern in words("testpaths")
        for match in sorted(glob.glob(pattern, root_dir=project.path, recursive=True))
    ]
    return PytestSettings(
        testpaths=tuple(testpaths or ["."]),
        python_files=words("python_files", "test_*.py *_test.py"),
        python_classes=words("python_classes", "Test"),
        python_functions=words("python_functions", "test"),
        norecursedirs=words("norecursedirs", _DEFAULT_NORECURSEDIRS),
        addopts=words("addopts"),
        consider_namespace_packages=str(values.get("consider_namespace_packages")).lower()
        in ("true", "1", "yes", "on", "y", "t"),
    )


def matches(patterns: tuple[str, ...], path: str) -> bool:
    """pytest's rule: a pattern with a slash matches the end of the path, others the name."""
    by_name, by_path = _compile(patterns)
    return bool(by_name.match(path.rpartition("/")[2]) or by_path.match(f"/{path}"))


@functools.cache
def _compile(patterns: tuple[str, ...]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    def any_of(globs: list[str]) -> re.Pattern[str]:
        return re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)")

    return (
        any_of([pattern for pattern in patterns if "/" not in pattern]),
        any_of([f"*/{pattern}" for pattern in patterns if "/" in pattern]),
    )


def find_configuration(
    folder: Path, pyproject: dict[str, Any]
) -> tuple[str, dict[str, Any]] | None:
    """The file in `folder` that pytest reads, and its settings."""

    def table(name: str, key: str, value: object) -> dict[str, Any]:
        return schema.convert(value, dict[str, Any], source=str(folder / name), key=key)

    for name in ("pytest.toml", ".pytest.toml"):
        if (folder / name).is_file():
            return name, table(name, "pytest", read_toml(folder / name).get("pytest", {}))
    for name in ("pytest.ini", ".pytest.ini"):
        if (folder / name).is_file():
            return name, _ini_section(folder / name, "pytest") or {}
    name, own = "pyproject.toml", tool_table(pyproject, "pytest")
    if own is not None and (own := table(name, "tool.pytest", own)):
        return name, table(name, "tool.pytest.ini_options", own.get("ini_options", own))
    for name, section in (("tox.ini", "pytest"), ("setup.cfg", "tool:pytest")):
        if (values := _ini_section(folder / name, section)) is not None:
            return name, values
    return None


def _ini_section(path: Path, section: str) -> dict[str, Any] | None:
    if not path.is_file():
        return None
    import iniconfig

    try:
        sections = iniconfig.IniConfig(path, encoding="utf-8-sig").sections
        return dict(sections[section]) if section in sections else None
    except iniconfig.ParseError as error:
        raise UsageError(f"{error}. Correct that line.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path}: not UTF-8. Save the file as UTF-8.") from None
