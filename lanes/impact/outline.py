"""A Python file as the parts that tests depend on, without its comments and layout."""

from __future__ import annotations

import ast
import hashlib
import warnings
from typing import Any

import msgspec

_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
_YIELDS = frozenset(("Yield", "YieldFrom"))
_Function = ast.FunctionDef | ast.AsyncFunctionDef


class Part(msgspec.Struct, array_like=True, gc=False):
    first_line: int
    last_line: int
    digest: bytes


Outline = dict[str, Part]
"""Each function by its qualified name, innermost first; then the rest of the module as ""."""


def outline_of(source: bytes) -> Outline:
    """Empty where this interpreter cannot compile the source, so that no part of it matches."""
    outline: Outline = {}
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            tree = ast.parse(source)
            compile(tree, "", "exec", dont_inherit=True)  # it finds errors that parsing does not
        _take_functions(tree, "", outline)
        # A new warning, such as for a bad escape in any function, can fail the import.
        outline[""] = Part(0, 0, _digest([*_flatten(tree), len(caught)]))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {}
    return outline


def _take_functions(node: ast.AST, prefix: str, outline: Outline) -> None:
    """Move each body to the outline, leaving behind what shows without a call."""
    for block in _BLOCKS:
        for child in getattr(node, block, ()):
            if not isinstance(child, (_Function, ast.ClassDef)):
                _take_functions(child, prefix, outline)
                continue
            name = f"{prefix}{child.name}"
            while name in outline:
                name += "'"
            _take_functions(child, f"{name}.", outline)
            if not isinstance(child, ast.ClassDef):
                flat = _flatten(child)
                first = min(part.lineno for part in (child, *child.decorator_list))
                outline[name] = Part(first, child.end_lineno or first, _digest(flat))
                visible = (ast.get_docstring(child, clean=False), not _YIELDS.isdisjoint(flat))
                child.body = [ast.Expr(ast.Constant(repr(visible)))]


def _flatten(root: ast.AST) -> list[object]:
    """What `ast.dump` says, in a third of the time."""
    flat: list[object] = []
    pending: list[Any] = [root]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.AST):
            flat.append(type(node).__name__)
            pending += map(vars(node).get, node._fields)
        elif type(node) is list:
            flat.append(len(node))
            pending += node
        else:
            flat.append((node,))
    return flat


def _digest(flat: list[object]) -> bytes:
    return hashlib.sha256(ascii(flat).encode()).digest()[:12]


def changed_parts(old: Outline, new: Outline) -> set[str]:
    """The parts of `old` that `new` does not have as they were."""
    if not old:
        return {""}
    return {
        name for name, part in old.items() if name not in new or new[name].digest != part.digest
    }


def function_at(outline: Outline, line: int) -> str:
    """The function whose code starts at a line, or holds a lambda that does. Else ""."""
    return next((n for n, part in outline.items() if part.first_line <= line <= part.last_line), "")
