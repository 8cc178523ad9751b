"""Seeded edits of a Python file. Each is the kind of slip that could break a test."""

from __future__ import annotations

import ast
import random
from collections.abc import Callable, Iterator

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_OVERRIDES = ("__bool__", "__iter__", "__eq__", "__hash__", "__str__", "__setattr__", "__new__")
Change = tuple[ast.AST, ast.AST, str]
"""The first and last node of a piece of text, and what replaces it."""


def _literals(node: ast.AST | None) -> Iterator[Change]:
    if isinstance(node, ast.Constant):
        value = node.value
        if isinstance(value, (bool, int, str)) or value is None:
            other = not value if isinstance(value, bool) else "x" if value is None else value
            other = other + type(other)(1) if other == value else other
            yield node, node, repr(other)
    elif node and not isinstance(node, (ast.JoinedStr, ast.pattern)):
        for child in ast.iter_child_nodes(node):
            yield from _literals(child)


def _in_body(function: ast.FunctionDef | ast.AsyncFunctionDef) -> Iterator[Change]:
    for node in (n for statement in function.body for n in ast.walk(statement)):
        if isinstance(node, (ast.If, ast.Assert)):
            yield node.test, node.test, f"(not ({ast.unparse(node.test)}))"
        elif isinstance(node, ast.Return) and node.value:
            yield node.value, node.value, "(None)"
        elif isinstance(node, ast.Assign):
            yield from _literals(node.value)


def functions_of(tree: ast.AST) -> list[ast.FunctionDef | ast.AsyncFunctionDef]:
    return [node for node in ast.walk(tree) if isinstance(node, _FUNCTIONS)]


def _assigned(block: list[ast.stmt]) -> Iterator[Change]:
    for node in block:
        if isinstance(node, (ast.Assign, ast.AnnAssign)):
            yield from _literals(node.value)


def _bodies(tree: ast.Module) -> Iterator[Change]:
    return (change for function in functions_of(tree) for change in _in_body(function))


def _memoised(tree: ast.Module) -> Iterator[Change]:
    for function in functions_of(tree):
        if "cache" in ast.unparse(function).lower():
            yield from _in_body(function)


def _defaults(tree: ast.Module) -> Iterator[Change]:
    for function in functions_of(tree):
        for default in (*function.args.defaults, *function.args.kw_defaults):
            yield from _literals(default)


def _decorators(tree: ast.Module) -> Iterator[Change]:
    for function in functions_of(tree):
        for decorator in function.decorator_list:
            if "overload" not in ast.unparse(decorator):
                yield decorator, decorator, "(lambda function: function)"


def _class_bodies(tree: ast.Module) -> Iterator[Change]:
    classes = (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    return (change for node in classes for change in _assigned(node.body))


def _overrides(tree: ast.Module) -> Iterator[Change]:
    for node in tree.body:
        if isinstance(node, ast.ClassDef) and (last := node.body[-1]).lineno > node.lineno:
            end = ast.Pass(lineno=last.end_lineno, col_offset=last.end_col_offset)
            indent = " " * last.col_offset
            for name in _OVERRIDES:
                yield end, last, f"\n\n{indent}def {name}(self, *a, **k):\n{indent}    return False"


KINDS: dict[str, Callable[[ast.Module], Iterator[Change]]] = {
    "function body": _bodies,
    "memoised function": _memoised,
    "constant": lambda tree: _assigned(tree.body),
    "default": _defaults,
    "decorator": _decorators,
    "class body": _class_bodies,
    "new override": _overrides,
}


def mutated(source: bytes, kind: str, chance: random.Random) -> bytes | None:
    """None where the file has no place for an edit of that kind."""
    changes = list(KINDS[kind](ast.parse(source)))
    return replaced(source, *chance.choice(changes)) if changes else None


def replaced(source: bytes, first: ast.AST, last: ast.AST, text: str) -> bytes:
    lines = source.splitlines(keepends=True)
    start = sum(map(len, lines[: first.lineno - 1])) + first.col_offset
    end = sum(map(len, lines[: last.end_lineno - 1])) + last.end_col_offset
    return source[:start] + text.encode() + source[end:]
