"""Which of a module's statements a group of its tests needs."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable

from lanes.lint.reading.module import (
    Function,
    Module,
    bindings_in,
    imported,
    parameters,
    statements,
)
from lanes.lint.reading.tests import is_fixture

_FOR_EVERY_TEST = re.compile(
    r"pytestmark|pytest_\w+|(?i:(setup|teardown)_?(module|function)?)|__\w+__"
    # Fixtures that well-known plugins ask for by themselves.
    r"|anyio_backend\w*|event_loop\w*|app|base_url|(vcr|django|celery|browser)_\w+"
)
_BUILT_IN_FIXTURE = re.compile(
    r"self|cls|request|cache|monkeypatch|pytestconfig|recwarn|subtests|cap(sys|fd|log|teesys)\w*"
    r"|tmp(_path|dir)(_factory)?|record_\w+"
)


def bound_by(node: ast.stmt) -> set[str]:
    nodes = statements([node], enter_definitions=False)
    names = set(bindings_in(nodes))
    for inner in nodes:
        if isinstance(inner, ast.Import | ast.ImportFrom):
            names.update(imported(inner, alias)[0] for alias in inner.names)
        elif isinstance(inner, Function):
            names.update(map(str, _fixture_options(inner, "name")))
    return names


def _fixture_options(function: Function, option: str) -> list[object]:
    return [
        getattr(keyword.value, "value", True)
        for decorator in function.decorator_list
        for keyword in getattr(decorator, "keywords", [])
        if keyword.arg == option
    ]


def mentions(nodes: Iterable[ast.AST]) -> set[str]:
    """Every name that code may refer to. Fixtures are asked for by parameters and by strings."""
    names = set()
    for node in nodes:
        docstrings = set()
        for inner in ast.walk(node):
            if isinstance(inner, ast.Name):
                names.add(inner.id)
            elif isinstance(inner, ast.arg):
                names.add(inner.arg)
            elif isinstance(inner, ast.Global):
                names.update(inner.names)
            elif isinstance(inner, ast.Expr):
                docstrings.add(inner.value)
            elif isinstance(inner, ast.Constant) and isinstance(inner.value, str):
                names.update(() if inner in docstrings else re.findall(r"\w+", inner.value))
    return names


class Needs:
    """`outside_names` are the words of the conftest.py files that the module's tests can see."""

    def __init__(self, module: Module, helpers: list[ast.stmt], outside_names: set[str]) -> None:
        self._module = module
        self._outside_names = outside_names
        self._binds = {node: bound_by(node) for node in helpers}
        self._fixtures = {
            name
            for node in helpers
            if isinstance(node, Function) and is_fixture(module, node)
            for name in self._binds[node]
        }
        code = [node for node in module.tree.body if node not in self._binds]
        reached = self._reach(code, set())
        # What no test names is there for its effect, or for pytest to find.
        self._everywhere = {
            name
            for node, names in self._binds.items()
            for name in names
            if _FOR_EVERY_TEST.fullmatch(name)
            or (isinstance(node, Function) and any(_fixture_options(node, "autouse")))
            or (name in self._fixtures and name in outside_names)
            or (names.isdisjoint(reached) and _runs_code(node))
        }
        self._effects = [
            node
            for node, names in self._binds.items()
            if not names or (not isinstance(node, Function) and _may_skip(node))
        ]
        loaded = {node.id for node in ast.walk(module.tree) if isinstance(node, ast.Name)}
        self._everywhere |= module.imports.keys() - loaded

    def names(self, tests: list[ast.AST]) -> set[str]:
        roots = [*tests, *self._effects]
        names = self._reach(roots, self._everywhere)
        needed = [node for node, bound in self._binds.items() if bound & names]
        if self._asks_for_unknown_fixture([*tests, *needed], names):
            names = self._reach(roots, names | self._fixtures)
        return names

    def is_needed(self, node: ast.stmt, names: set[str]) -> bool:
        return node in self._effects or not self._binds[node].isdisjoint(names)

    def _reach(self, roots: Iterable[ast.AST], start: set[str]) -> set[str]:
        names = mentions(roots) | start
        left = set(self._binds)
        while found := {node for node in left if self._binds[node] & names}:
            names |= mentions(found)
            left -= found
        return names

    def _asks_for_unknown_fixture(self, nodes: list[ast.AST], names: set[str]) -> bool:
        """A plugin's fixture, or one chosen while running, may depend on any fixture here."""
        for node in (inner for outer in nodes for inner in ast.walk(outer)):
            if isinstance(node, ast.Attribute) and node.attr == "getfixturevalue":
                return True
            if isinstance(node, Function) and (node in nodes or node.name.startswith("test")):
                if node.name not in self._fixtures and node in self._binds:
                    continue
                known = mentions(node.decorator_list) | self._fixtures | self._outside_names
                if any(
                    name not in known and not _BUILT_IN_FIXTURE.fullmatch(name)
                    for name in parameters(node)
                ):
                    return True
        return False


def _runs_code(node: ast.stmt) -> bool:
    """Whether the statement might register something, as a decorator or a base class can."""
    if isinstance(node, Function | ast.ClassDef):
        return bool(node.decorator_list or getattr(node, "bases", None))
    return any(isinstance(inner, ast.Call) for inner in ast.walk(node))


def _may_skip(node: ast.stmt) -> bool:
    code = "" if isinstance(node, ast.ClassDef) else ast.unparse(node)
    return bool(re.search(r"importorskip\(|allow_module_level", code))
