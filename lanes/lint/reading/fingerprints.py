"""Recognising a copied helper under another name, layout, docstring or local variable names."""

from __future__ import annotations

import ast
import hashlib

from lanes.lint.reading.module import Definition, Module, is_docstring, statements

MIN_STATEMENTS = 3
MIN_NODES = 20
_UNIMPORTANT = {"ctx", "type_comment", "kind", "returns"}
_FIELDS: dict[type, list[str]] = {}


def fingerprint(module: Module, helper: Definition) -> bytes:
    """Empty for a helper so small that two people would write it alike."""
    if sum(not is_docstring(node) for node in statements(helper.body)) < MIN_STATEMENTS:
        return b""
    # Breadth first, with each list's length, which is enough to rebuild the tree.
    pending: list[object] = [helper.decorator_list, helper.body]
    pending.append(helper.bases if isinstance(helper, ast.ClassDef) else helper.args)
    words: list[object] = [type(helper).__name__]
    names: list[tuple[int, str]] = []
    own = {helper.name: 0}
    nodes = 0
    for item in pending:
        if type(item) is list:
            if item and is_docstring(item[0]):
                item = item[1:]
            words.append(len(item))
            pending += item
        elif type(item) is ast.Name or type(item) is ast.arg:
            nodes += 1
            name = item.id if isinstance(item, ast.Name) else item.arg
            if isinstance(item, ast.arg) or type(item.ctx) is ast.Store:
                own.setdefault(name, len(own))
            names.append((len(words), name))
            words.append(name)
        elif isinstance(item, ast.AST):
            nodes += 1
            kind = type(item)
            if kind not in _FIELDS:
                _FIELDS[kind] = [field for field in kind._fields if field not in _UNIMPORTANT]
            words.append(kind.__name__)
            for field in _FIELDS[kind]:
                pending.append(getattr(item, field, None))
        else:
            words.append(hex(item) if type(item) is int else item)  # repr refuses huge numbers
    if nodes < MIN_NODES:
        return b""
    # A class's variables are its interface, and a fixture's parameters say what it is given.
    keeps_names = isinstance(helper, ast.ClassDef) or bool(helper.decorator_list)
    for index, name in names:
        if name not in own:
            words[index] = _meaning(module, name)
        elif not keeps_names:
            words[index] = own[name]
    return hashlib.sha256(repr(words).encode()).digest()[:16]


def _meaning(module: Module, name: str) -> str:
    """The same text over different imports or constants is a different helper."""
    value = module.globals.get(name, [None])[-1]
    if isinstance(value, ast.Constant) and isinstance(value.value, str):
        return f"{name}={value.value}"
    return module.imports.get(name, name)
