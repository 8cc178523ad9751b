"""Giving a module the long marker."""

from __future__ import annotations

import ast

from lanes.lint.fixes.text import Text, Unsafe
from lanes.lint.reading.module import Module, imported, is_docstring, last_line


def with_marker(content: bytes, marker: str) -> bytes:
    text = Text(content)
    module, lines, newline = text.module, text.lines, text.newline
    if module.starred:
        raise Unsafe("`import *` may bring in a pytestmark, which a new one would replace")
    body = module.tree.body
    spans = text.spans(body, text.header_end())
    preamble = []
    for node in body:
        if not (isinstance(node, ast.Import | ast.ImportFrom) or is_docstring(node)):
            break
        preamble.append(node)
    imports = [node for node in preamble if isinstance(node, ast.Import | ast.ImportFrom)]
    meanings = dict(imported(node, alias)[:2] for node in imports for alias in node.names)
    name = next((name for name, meaning in meanings.items() if meaning == "pytest"), None)
    mark = f"{name or 'pytest'}.mark.{marker}"
    if (name or "pytest") in module.globals or module.imports.get("pytest", "pytest") != "pytest":
        raise Unsafe("the name pytest stands for something else there")
    end = spans[preamble[-1]][-1] if preamble else text.header_end()
    added = [] if name else [f"import pytest{newline}"]
    if value := _existing_marks(module):
        _prepend(text, value, mark)
    else:
        added.append(f"pytestmark = {mark}{newline}")
    if added:
        gap = newline if end and not text.is_blank(end) else ""
        tail = newline * 2 if end < len(lines) and not text.is_blank(end + 1) else ""
        lines.insert(end, gap + newline.join(added) + tail)
    return text.encode(lines)


def _existing_marks(module: Module) -> ast.expr | None:
    values = module.globals.get("pytestmark", [])
    if not values and "pytestmark" not in module.imports:
        return None
    if (
        len(values) == 1
        and (value := values[0])
        and any(getattr(node, "value", None) is value for node in module.tree.body)
        and (isinstance(value, ast.List) or module.dotted(value).startswith("pytest.mark."))
    ):
        return value
    raise Unsafe("its pytestmark is not one plain mark or list")


def _prepend(text: Text, value: ast.expr, mark: str) -> None:
    def insert(line: int, offset: int | None, words: str) -> None:
        column, old = text.column(line, offset), text.lines[line - 1]
        text.lines[line - 1] = old[:column] + words + old[column:]

    if not isinstance(value, ast.List):
        insert(last_line(value), value.end_col_offset, "]")
        insert(value.lineno, value.col_offset, f"[{mark}, ")
    elif (
        value.elts
        and value.elts[0].lineno > value.lineno
        and text.lines[value.lineno - 1].rstrip().endswith("[")
    ):
        below = text.lines[value.elts[0].lineno - 1]
        indent = below[: len(below) - len(below.lstrip())]
        text.lines[value.lineno - 1] += f"{indent}{mark},{text.newline}"
    else:
        insert(value.lineno, value.col_offset + 1, f"{mark}, " if value.elts else mark)
