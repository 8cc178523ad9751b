"""Reading a project's hooks to learn which shortcuts they could notice. In doubt, take none."""

from __future__ import annotations

import ast
import dis
import functools
import inspect
import linecache
import re
import tokenize
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any

import pytest

from lanes.engine import pytest_bridge

_OURS = ("_pytest", "xdist", "lanes")
_PER_ITEM_PLUGINS = ("_hypothesis_pytestplugin", "anyio", "pytest_asyncio", "pytest_cov")
_OPTION = re.compile(r"config(\.option)?\.\w+|config\.getoption\('[\w-]+'\)")
_WHOLE_LIST_OPTIONS = ("lf", "failedfirst", "newfirst")
_CARRIES_STATE = {
    "append",
    "add",
    "extend",
    "update",
    "insert",
    "pop",
    "remove",
    "setdefault",
    "next",
}


def foreign(hook: Any, trusted: tuple[str, ...] = ()) -> Iterator[Any]:
    for implementation in hook.get_hookimpls():
        if package_of(implementation) not in (*_OURS, *trusted):
            yield implementation


def package_of(implementation: Any) -> str:
    return str(getattr(implementation.function, "__module__", "")).partition(".")[0]


def why_collect_in_full(config: pytest.Config, folders: Iterable[Any]) -> str:
    """The reason that each worker must collect every file, or "" if there is none."""
    if any(config.getoption(name, False) for name in _WHOLE_LIST_OPTIONS):
        return "pytest's cache orders the tests"
    for hook in foreign(config.hook.pytest_collection_modifyitems, _PER_ITEM_PLUGINS):
        if not _treats_items_singly(
            getattr(inspect.unwrap(hook.function), "__code__", None), config
        ):
            return f"{_name(config, hook.plugin_name)} may need the whole list of tests"
    for hook in foreign(config.hook.pytest_collection_finish, _PER_ITEM_PLUGINS):
        return f"{_name(config, hook.plugin_name)} sees the whole list of tests"
    for name, _ in config.pluginmanager.list_name_plugin():
        if name.endswith("conftest.py") and _reads_session_items(name):
            return f"{_name(config, name)} reads session.items"
    # A file that is taken over later is imported after such a fixture has patched the world.
    for folder in folders:
        for fixture in pytest_bridge.autouse_fixtures(folder):
            code = getattr(inspect.unwrap(fixture.func), "__code__", None)
            if fixture.scope == "session" and code and "site-packages" not in code.co_filename:
                return f"the session fixture {fixture.argname} must come after every import"
    return ""


def _name(config: pytest.Config, plugin: str) -> str:
    return plugin.removeprefix(f"{config.rootpath}/")


@functools.cache
def _reads_session_items(path: str) -> bool:
    with open(path, "rb") as file:
        source = file.read()
    return b"session.items" in source or b"testscollected" in source


def watches_teardown(config: pytest.Config) -> bool:
    """Whether a hook would notice part of a teardown being put off until the next test is known."""
    teardowns = list(foreign(config.hook.pytest_runtest_teardown))
    return any(hook.wrapper or hook.hookwrapper for hook in teardowns) or any(
        "nextitem" in hook.argnames and _loads(hook.function, "nextitem")
        for hook in (*teardowns, *foreign(config.hook.pytest_runtest_protocol))
    )


def _loads(function: Any, name: str) -> bool:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return code is None or any(
        name in (step.argval if isinstance(step.argval, tuple) else (step.argval,))
        for step in dis.get_instructions(code)
    )


@functools.cache
def _treats_items_singly(code: CodeType | None, config: pytest.Config) -> bool:
    """True only for loops that mark each item on its own, and for a plain filter."""
    try:
        # Not inspect.getsource, which looks into every loaded module.
        lines = linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :] if code else []
        source = "".join(inspect.getblock(lines))
        function = ast.parse(f"if 1:\n{source}" if source[:1].isspace() else source)
    except (SyntaxError, tokenize.TokenError):
        return False
    accounted: set[ast.AST] = set()
    for node in ast.walk(function):
        if isinstance(node, ast.If) and _is_switched_off(node.test, config):
            accounted.update(name for statement in node.body for name in ast.walk(statement))
        elif isinstance(node, ast.For) and _is_items(node.iter) and _is_local(node, function):
            accounted.add(node.iter)
        elif isinstance(node, ast.Assign) and _is_filter(node):
            accounted.update(name for name in ast.walk(node) if _is_items(name))
    uses = [
        n for n in ast.walk(function) if isinstance(n, ast.Name) and n.id in ("items", "session")
    ]
    return bool(source) and accounted.issuperset(uses)


def _is_switched_off(condition: ast.expr, config: pytest.Config) -> bool:
    """For a plain look at an option, such as `if config.getoption("--shuffle")`."""
    if not _OPTION.fullmatch(source := ast.unparse(condition)):
        return False
    try:
        return not eval(source, {"config": config})
    except (AttributeError, ValueError):
        return False


def _is_items(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and node.id == "items"


def _is_filter(node: ast.Assign) -> bool:
    """items[:] = [item for item in items if ...]"""
    match node:
        case ast.Assign(
            targets=[target],
            value=ast.ListComp(
                elt=ast.Name(id=kept),
                generators=[ast.comprehension(target=ast.Name(id=item), iter=ast.Name(id="items"))],
            ),
        ):
            return (
                ast.unparse(target) == "items[:]"
                and kept == item
                and sum(map(_is_items, ast.walk(node))) == 2
                and not any(map(_carries_state, ast.walk(node.value)))
            )
    return False


def _is_local(loop: ast.For, function: ast.AST) -> bool:
    """Whether nothing that one turn of the loop learns can reach another turn, or later code."""
    inside = set(ast.walk(loop))
    assigned = {n.id for n in inside if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    for node in ast.walk(function):
        if isinstance(node, (ast.Global, ast.Nonlocal)):
            return False
        if node not in inside:
            if isinstance(node, ast.Name) and node.id in assigned - {ast.unparse(loop.target)}:
                return False
        elif _carries_state(node) or (
            isinstance(node, (ast.Attribute, ast.Subscript))
            and not isinstance(node.ctx, ast.Load)
            and not ast.unparse(node).startswith(f"{ast.unparse(loop.target)}.")
        ):
            return False
    return True


def _carries_state(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return ast.unparse(node.func).rpartition(".")[2] in _CARRIES_STATE
    return isinstance(node, (ast.Break, ast.Return, ast.NamedExpr))
