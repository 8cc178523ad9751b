"""What the controller is told about a collected file, to decide where its tests may run."""

from __future__ import annotations

import contextlib
import dis
import enum
import hashlib
import types
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

import pytest

MAX_VALUES = 200
NO_CUT, CUT_IN_CLASS, CUT = 0, 1, 2
_SCALARS = frozenset((str, bytes, int, float, complex, bool, type(None), range))
_NAMED = (type, types.FunctionType, types.BuiltinFunctionType, types.ModuleType)
# pytest-dependency skips a test whose prerequisite ran elsewhere; pytest-order's would fail.
_TYING_MARKS = {"dependency": "dependency", "order": "order", "run": "order"}
_STORE_GLOBAL = dis.opmap["STORE_GLOBAL"]


class FileView(NamedTuple):
    """One file, as one worker collected it."""

    ids: Sequence[str]
    fingerprint: bytes
    """Equal in two workers only if both hold the same tests with the same skips."""
    cuts: bytes
    """For each test, whether the file may be divided just before it."""
    groups: Sequence[str]
    seconds: float = 0.0
    rank: int = 0
    """Its place among the files, in pytest's order."""


class _Opaque(Exception):
    """A parameter that cannot be compared across processes."""


def describe(
    items: Sequence[pytest.Item], seconds: float = 0.0, *, keep_whole: bool = False
) -> FileView:
    facts: list[object] = []
    cuts = bytearray()
    groups: set[str] = set()
    cases: dict[object, list[int]] = {}
    parent = None
    for index, item in enumerate(items):
        is_sibling, parent = item.parent is parent, item.parent
        if parent and not is_sibling:
            facts += [_marks(node, groups) for node in parent.iter_parents()]
        facts.append(_marks(item, groups))
        cuts.append(CUT_IN_CLASS if is_sibling and isinstance(parent, pytest.Class) else CUT)
        cases.setdefault(function_of(item), []).append(index)
    for first, *others in cases.values():  # a wide fixture or a shuffle may have parted them
        try:
            if others:
                facts += [_identity(_parameters(items[i]), [MAX_VALUES]) for i in (first, *others)]
        except _Opaque:  # one id may stand for different values in two workers
            cuts[first + 1 : others[-1] + 1] = bytes([NO_CUT]) * (others[-1] - first)
    ids = [item.nodeid for item in items]
    if keep_whole or shares_state(items):
        cuts = bytearray(len(cuts))
    digest = hashlib.sha1(ascii((ids, facts)).encode(), usedforsecurity=False).digest()
    return FileView(ids, digest, bytes(cuts), sorted(groups), seconds)


def function_of(item: pytest.Item) -> tuple[Any, str]:
    return item.parent, getattr(item, "originalname", item.name)


def _parameters(item: Any) -> list[object]:
    return list(item.callspec.params.values()) if hasattr(item, "callspec") else []


def _marks(node: Any, groups: set[str]) -> list[object]:
    facts: list[object] = []
    for mark in node.own_markers:
        facts.append(mark.name)
        if mark.name in ("skipif", "xfail"):
            for condition in (*mark.args, mark.kwargs.get("condition")):
                with contextlib.suppress(Exception):  # pytest reports it, with the test
                    facts.append(bool(condition))
        elif mark.name == "xdist_group":
            groups.add(str(mark.args[0] if mark.args else mark.kwargs.get("name", "default")))
        elif mark.name in _TYING_MARKS:
            groups.add(f"marked {_TYING_MARKS[mark.name]}")
    return facts


def _identity(value: Any, budget: list[int]) -> object:
    kind = type(value)
    budget[0] -= 1
    if kind in _SCALARS:
        return hex(value) if kind is int else value  # repr refuses a very long int
    if budget[0] > 0:
        if kind in (list, tuple, dict):
            return [_identity(part, budget) for part in (value.items() if kind is dict else value)]
        if issubclass(kind, (enum.Enum, PurePath)):
            return str(value)
        if issubclass(kind, _NAMED) and "<" not in getattr(value, "__qualname__", ""):
            return getattr(value, "__module__", ""), getattr(value, "__qualname__", value.__name__)
    raise _Opaque


def shares_state(items: Sequence[pytest.Item]) -> bool:
    """Whether a module's tests look as if they leave things for one another."""
    module: Any = getattr(items[0], "module", None) if items else None
    namespaces = [vars(module)] if module else []
    for namespace in namespaces:
        for name, value in namespace.items():
            kind = type(value)  # isinstance would wake lazy proxies
            if kind in (list, dict, set):
                if not value and not name.startswith("__"):
                    return True
            elif kind is types.FunctionType:
                if (
                    value.__globals__ is namespaces[0]
                    and _STORE_GLOBAL in value.__code__.co_code[::2]
                ):
                    return True
            elif (
                issubclass(kind, type)
                and namespace is namespaces[0]
                and value.__module__ == module.__name__
            ):
                namespaces.append(vars(value))
    return False


def join_by_groups(groups_by_path: Mapping[str, Sequence[str]]) -> list[list[str]]:
    """The sets of files that an `xdist_group` connects, each in pytest's order."""
    paths_by_group: dict[str, set[str]] = {}
    for path, groups in groups_by_path.items():
        for group in groups:
            paths_by_group.setdefault(group, set()).add(path)
    joined = []
    while paths_by_group:
        _, paths = paths_by_group.popitem()
        unvisited = list(paths)
        while unvisited:
            for group in groups_by_path[unvisited.pop()]:
                new = paths_by_group.pop(group, set()) - paths
                paths |= new
                unvisited += new
        joined.append(sorted(paths, key=lambda path: path.split("/")))
    return joined
