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
    values = _first_configuration(project)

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


def _first_configuration(project: Project) -> dict[str, Any]:
    """In pytest's order of precedence."""
    for name in ("pytest.toml", ".pytest.toml"):
        if (project.path / name).is_file():
            return dict(read_toml(project.path / name).get("pytest", {}))
    for name in ("pytest.ini", ".pytest.ini"):
        if (project.path / name).is_file():
            return _ini_section(project, name, "pytest")
    if isinstance(table := tool_table(project.pyproject, "pytest"), dict) and table:
        return dict(table.get("ini_options", table))
    return _ini_section(project, "tox.ini", "pytest") or _ini_section(
        project, "setup.cfg", "tool:pytest"
    )


def _ini_section(project: Project, name: str, section: str) -> dict[str, Any]:
    path = project.path / name
    if not path.is_file():
        return {}
    import iniconfig

    try:
        return dict(iniconfig.IniConfig(path, encoding="utf-8-sig").sections.get(section, {}))
    except iniconfig.ParseError as error:
        raise UsageError(f"{error}. Correct that line.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path}: not UTF-8. Save the file as UTF-8.") from None
