"""The few pytest settings that `list` and `lint` need, read without starting pytest."""

from __future__ import annotations

import fnmatch
import functools
import glob
import itertools
import os
import re
import shlex
from typing import Any

import msgspec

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
    _, values = find_configuration(project)

    def words(key: str, default: str = "") -> tuple[str, ...]:
        value = values.get(key, default)
        try:
            return tuple(map(str, value) if isinstance(value, list) else shlex.split(str(value)))
        except ValueError as error:
            raise UsageError(f"pytest's {key} setting: {error}. Correct its quoting.") from None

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


def find_configuration(project: Project) -> tuple[str, dict[str, Any]]:
    """The file that pytest reads, and its settings."""
    for name in ("pytest.toml", ".pytest.toml"):
        if (project.path / name).is_file():
            return name, dict(read_toml(project.path / name).get("pytest", {}))
    for name in ("pytest.ini", ".pytest.ini"):
        if (project.path / name).is_file():
            return name, _ini_section(project, name, "pytest") or {}
    if isinstance(table := tool_table(project.pyproject, "pytest"), dict) and table:
        return "pyproject.toml", dict(table.get("ini_options", table))
    for name, section in (("tox.ini", "pytest"), ("setup.cfg", "tool:pytest")):
        if (values := _ini_section(project, name, section)) is not None:
            return name, values
    return "pyproject.toml", {}


def _ini_section(project: Project, name: str, section: str) -> dict[str, Any] | None:
    path = project.path / name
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
