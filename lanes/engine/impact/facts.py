"""The kinds of thing that a test can depend on. The supervisor and the engine share them."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Iterable

Fact = tuple[str, str, int | str]
"""A kind, a name, and a line number or what was seen. Paths in the project are relative."""

MODULE = "module"
"""All of a Python file but the bodies of its functions."""
FUNCTION = "function"
"""The body of the function at a line."""
FILE = "file"
ENTRY = "entry"
"""Whether a path exists, and as what."""
LISTING = "listing"
IMPORTABLE = "importable"
"""What a folder offers under one module name."""
VARIABLE = "variable"
ENVIRONMENT = "environment"
PACKAGES = "packages"
"""The distributions that are installed in a folder."""
NATIVE = "native"
"""The project's files that a compiled library could open unseen."""
TREE = "tree"
"""Every file below a folder."""
SERVICE = "service"
"""Whatever answers on a socket."""
OUTPUT = "output"
"""A file in the project that was written. Nothing depends on that."""
TOUCHED = "touched"
"""A test set a file's times or mode. The detail is its change time and digest just before."""
FIXTURE = "fixture"
"""Stands for the facts of one set-up and teardown of a fixture that tests share."""

_BY_PRODUCTS = frozenset(
    (
        *("__pycache__", ".lanes", ".pytest_cache", ".hypothesis", ".mypy_cache", ".ruff_cache"),
        *(".git", ".hg", ".nox", ".tox", ".coverage", ".DS_Store"),
    )
)
_PASSING_PRODUCTS = (".coverage.", "pytest-cache-files-")
ABSENT = "absent"
_MODULE_SUFFIXES = ("py", "pyc", "so")
# Bound now, since the tracer replaces some of these and tests fake them.
_stat, _lstat, _listdir, _readlink = os.stat, os.lstat, os.listdir, os.readlink


def digest_of(value: object) -> str:
    data = value if isinstance(value, bytes) else ascii(value).encode()
    return hashlib.sha256(data).hexdigest()[:24]


def entry_at(path: str) -> str:
    link = ""
    try:
        mode = _lstat(path).st_mode
        if stat.S_ISLNK(mode):
            link = f" via {_readlink(path)!a}"
            mode = _stat(path).st_mode
    except (OSError, ValueError):
        return ABSENT + link
    return f"{stat.filemode(mode)[:4]}{link}"


def is_by_product(path: str) -> bool:
    """Whether a tool made it, so that it is no input of any test."""
    name = path.rpartition("/")[2]
    return name in _BY_PRODUCTS or name.startswith(_PASSING_PRODUCTS)


def names_in(folder: str) -> list[str]:
    try:
        return sorted(name for name in _listdir(folder) if not is_by_product(name))
    except (OSError, ValueError):
        return []


def listing_of(folder: str) -> str:
    names = names_in(folder)
    kinds = [entry_at(f"{folder}/{name}")[0] for name in names]
    return digest_of((names, kinds))


def importables_in(folder: str, names: Iterable[str]) -> dict[str, str]:
    """For each module name, the entries of a folder that could answer an import of it."""
    offers: dict[str, str] = {}
    for name in names:
        module, dot, _ = name.partition(".")
        if not dot:
            offer = f"/{entry_at(f'{folder}/{name}/__init__.py')[0]}"
        elif name.rpartition(".")[2] in _MODULE_SUFFIXES:
            offer = ascii(name[len(module) :])
        else:
            continue
        offers[module] = offers.get(module, "") + offer
    return offers


def is_test_module(name: str) -> bool:
    return name.startswith("test_") or name.endswith("_test")
