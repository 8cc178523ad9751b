"""Import-time code that no earlier pass has met, and that could reach tests that never use it."""

from __future__ import annotations

import ast
import os
import re
import warnings
from collections.abc import Iterable, Iterator

from lanes.engine.impact import facts
from lanes.impact.memory import Memory
from lanes.impact.review import Review, keep_source
from lanes.impact.world import World

_KEEPS_TO_ITSELF = re.compile(
    r"(pytest|sys\.path|functools|contextlib|dataclasses|typing|enum|abc|unittest|mock)\."
    r"|(dataclass|patch|given|fixture|cache|lru_cache|contextmanager|object|\w*(Exception|Error))\b"
)


def new_side_effect(names: Iterable[str], memory: Memory, review: Review, world: World) -> str:
    """The first of these modules whose import may now do something new to others, or ""."""
    versions: dict[str, set[str]] = {}
    for fact in memory.facts:
        if fact.kind == facts.MODULE:
            versions.setdefault(os.fsdecode(fact.name), set()).add(fact.value)
    for name in names:
        digest, known = world.value(facts.FILE, name), versions.get(name, set())
        if digest in known or not keep_source(memory, world, name):
            continue
        is_same = any("" not in review.difference(name, old, digest) for old in known)
        if not is_same and _has_effects(memory.sources[digest], name):
            return name
    return ""


def _has_effects(source: bytes, name: str) -> bool:
    try:
        with warnings.catch_warnings(record=True):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return True
    is_test = facts.is_test_module(os.path.basename(name).removesuffix(".py"))
    return not all(_KEEPS_TO_ITSELF.match(ast.unparse(node)) for node in _reaching(tree, is_test))


def _reaching(node: ast.AST, is_test: bool) -> Iterator[ast.AST]:
    """Calls made for their effect, stores into other objects, decorators and base classes."""
    for child in ast.iter_child_nodes(node):
        match child:
            case ast.If(test=ast.Compare(left=ast.Name(id="__name__"))):
                pass
            case ast.ClassDef():
                yield from (*child.decorator_list, *(() if is_test else child.bases))
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                yield from child.decorator_list
            case ast.Expr(value=ast.Call()):
                yield child
            case ast.Attribute() | ast.Subscript() if not isinstance(child.ctx, ast.Load):
                yield child
            case _:
                yield from _reaching(child, is_test)
