"""Editing source by whole lines, so that every other byte stays as its author saved it."""

from __future__ import annotations

import ast
import io
from collections.abc import Iterable

from lanes.lint.reading.module import Module, first_line, is_docstring, last_line


class Unsafe(Exception):
    """Why a fix is left to a person."""


class Text:
    def __init__(self, content: bytes) -> None:
        self.module = Module(content)
        self.encoding = self.module.encoding
        self.lines = list(io.StringIO(content.decode(self.encoding, "replace"), newline=""))
        if self.encode(self.lines) != content:
            raise Unsafe(f"it has bytes that are not valid {self.encoding}")
        first = self.lines[0] if self.lines else ""
        self.newline = first[len(first.rstrip("\r\n")) :] or "\n"
        if self.lines and not self.lines[-1].endswith(("\n", "\r")):
            self.lines[-1] += self.newline

    def encode(self, lines: Iterable[str]) -> bytes:
        return "".join(lines).encode(self.encoding, "replace")

    def column(self, line: int, offset: int | None) -> int:
        """The syntax tree counts UTF-8 bytes."""
        return len(self.lines[line - 1].encode()[:offset].decode())

    def is_blank(self, line: int) -> bool:
        return not self.lines[line - 1].strip()

    def spans(self, body: list[ast.stmt], after: int) -> dict[ast.stmt, range]:
        """The lines of each statement of a block, with the comments that belong to it."""
        spans = {}
        for node in body:
            if first_line(node) <= after:
                raise Unsafe(f"line {node.lineno} holds more than one statement")
            end = last_line(node)
            for line in range(end + 1, len(self.lines) + 1):
                text = self.lines[line - 1]
                if text.lstrip().startswith("#") and text.index("#") > node.col_offset:
                    end = line  # a comment indented under the statement
                elif text.strip():
                    break
            spans[node] = range(after + 1, end + 1)
            after = end
        return spans

    def header_end(self) -> int:
        """The last line of the comments that are about the file, not about its first statement."""
        body = self.module.tree.body
        if not body:
            return len(self.lines)
        line = first_line(body[0]) - 1
        if isinstance(body[0], ast.Import | ast.ImportFrom) or is_docstring(body[0]):
            return line
        while line and self.lines[line - 1].startswith("#"):
            if line <= 2 and ("coding" in self.lines[line - 1] or self.lines[line - 1][1] == "!"):
                break
            line -= 1
        return line

    def without_aliases(
        self, node: ast.Import | ast.ImportFrom, unwanted: list[ast.alias]
    ) -> dict[int, str]:
        """The lines that change when an import loses some of its names."""
        edited: dict[int, str] = {}
        for alias in reversed(unwanted):
            line = alias.lineno
            text = edited.get(line, self.lines[line - 1])
            before = text[: self.column(line, alias.col_offset)]
            after = text[self.column(line, alias.end_col_offset) :]
            if after.lstrip(" ").startswith(","):
                after = after.lstrip(" ")[1:].lstrip(" ")
            else:
                before = before.rstrip(" ").removesuffix(",")
            is_empty = not before.strip() and after.strip()[:1] in ("", "#")
            edited[line] = "" if is_empty else before + after
        lines = range(node.lineno, last_line(node) + 1)
        kept = [ast.dump(alias) for alias in node.names if alias not in unwanted]
        try:
            (result,) = ast.parse("".join(edited.get(n, self.lines[n - 1]) for n in lines)).body
            if list(map(ast.dump, getattr(result, "names", []))) == kept:
                return edited
        except (SyntaxError, ValueError):
            pass
        return {}  # an unusual layout: an unused import does no harm
