"""Splitting a file's long tests, and what they need, from its short ones."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from lanes.lint.fixes.needs import Needs, bound_by, mentions
from lanes.lint.fixes.sharing import Sharing
from lanes.lint.fixes.text import Text, Unsafe
from lanes.lint.reading.module import (
    Function,
    imported,
    is_main_guard,
    last_line,
)

_WHOLE_MODULE = re.compile(
    r"\b(globals|eval|exec)\(|\{__name__\}|\[__name__\]|__name__ *[+%]"
    r"|(request|metafunc|node)\.module\b|mark\.(dependency|order|incremental)\b"
)


def split(content: bytes, is_long: dict[str, bool], outside_names: set[str]) -> tuple[bytes, bytes]:
    """The short file and the long one. `is_long` has every test, by its name in a node id."""
    splitter = _Splitter(Text(content), is_long, outside_names)
    return splitter.render(long=False), splitter.render(long=True)


class _Splitter:
    def __init__(self, text: Text, is_long: dict[str, bool], outside_names: set[str]) -> None:
        self.text, self.is_long = text, is_long
        module = text.module
        if found := _WHOLE_MODULE.search(module.text):
            raise Unsafe(f"`{found[0]}` may tie its tests to one module")
        self.spans = text.spans(module.tree.body, text.header_end())
        self.sharing = Sharing(module)
        self.homes: dict[ast.stmt, set[bool]] = {}
        """Where each statement goes: True is the long file."""
        tests = list(self._place_tests(module.tree.body, ""))
        test_names = {name.partition("::")[0] for name in is_long}
        guards = list(filter(is_main_guard, module.tree.body))
        helpers = [
            node for node in module.tree.body if node not in self.homes and node not in guards
        ]
        for node in helpers:
            if hidden := bound_by(node) & test_names:
                raise Unsafe(f"{min(hidden)} is defined under a condition, or twice")
        needs = Needs(module, helpers, outside_names)
        code = {long: [node for node, homes in tests if long in homes] for long in (False, True)}
        long_names = needs.names(code[True])
        unused = [node for node in helpers if not needs.is_needed(node, long_names)]
        # What the long tests do not need stays, and so does all that it needs.
        staying = [node for node in unused if not isinstance(node, ast.Import | ast.ImportFrom)]
        self.names = {True: long_names, False: needs.names([*code[False], *guards, *staying])}
        self.homes.update((guard, {False}) for guard in guards)
        for node in helpers:
            homes = {long for long, names in self.names.items() if needs.is_needed(node, names)}
            self.homes[node] = homes or {False}
            if len(homes) == 2:
                self._require_sharable(node)
        for node in module.tree.body:
            for long in {False, True} - self.homes[node]:
                if node not in helpers and (used := bound_by(node) & self.names[long]):
                    raise Unsafe(f"long and short tests both use {min(used)}")

    def _place_tests(
        self, body: list[ast.stmt], prefix: str
    ) -> Iterator[tuple[ast.AST, set[bool]]]:
        """Each piece of the tests' own code, with its homes."""
        seen = set()
        for node in body:
            name = prefix + node.name if isinstance(node, Function | ast.ClassDef) else "?"
            homes = {
                long for test, long in self.is_long.items() if f"{test}::".startswith(f"{name}::")
            }
            if homes and name in seen:
                raise Unsafe(f"{name} is defined twice")
            seen.add(name)
            if len(homes) == 2 and isinstance(node, ast.ClassDef):
                self.homes[node] = homes
                yield from self._divide_class(node, name)
            elif homes:
                self.homes[node] = homes
                yield node, homes

    def _divide_class(self, node: ast.ClassDef, name: str) -> Iterator[tuple[ast.AST, set[bool]]]:
        both = {False, True}
        attributes = {inner.attr for inner in ast.walk(node) if isinstance(inner, ast.Attribute)}
        methods = {test.rpartition("::")[2] for test in self.is_long if test.startswith(name)}
        if (
            name in self.is_long
            or not self.sharing.is_safe_header(node)
            or not methods.isdisjoint(attributes)
            or node.name in mentions(self.text.module.tree.body)
        ):
            raise Unsafe(f"the long and short tests of {name} may depend on each other")
        header = max([node.lineno, *(last_line(base) for base in node.bases)])
        while not self.text.lines[header - 1].partition("#")[0].rstrip().endswith(":"):
            header += 1
            if header >= node.body[0].lineno:
                raise Unsafe(f"line {node.lineno} holds more than one statement")
        self.spans.update(self.text.spans(node.body, header))
        yield from ((part, both) for part in (*node.decorator_list, *node.bases, *node.keywords))
        yield from self._place_tests(node.body, f"{name}::")
        for member in node.body:
            if member not in self.homes:
                self._require_sharable(member)
                self.homes[member] = both
                yield member, both

    def _require_sharable(self, node: ast.stmt) -> None:
        if not self.sharing.is_safe(node):
            what = min(bound_by(node), default="the statement")
            raise Unsafe(
                f"long and short tests both depend on {what} (line {node.lineno}), which may hold"
                " state or have an effect"
            )

    def render(self, *, long: bool) -> bytes:
        text = self.text
        edited: dict[int, str] = {}
        for node, homes in self.homes.items():
            if long not in homes:
                edited.update(dict.fromkeys(self._removed_lines(node), ""))
            elif isinstance(node, ast.Import | ast.ImportFrom) and node in text.module.tree.body:
                unwanted = [a for a in node.names if imported(node, a)[0] not in self.names[long]]
                if 0 < len(unwanted) < len(node.names):
                    edited.update(text.without_aliases(node, unwanted))
        lines = [edited.get(number, line) for number, line in enumerate(text.lines, 1)]
        return text.encode(self._without_wider_gaps(lines))

    def _removed_lines(self, node: ast.stmt) -> Iterator[int]:
        """The blank lines above a statement stay, so that groups of imports stay apart."""
        lines = self.spans[node]
        start = next(line for line in lines if not self.text.is_blank(line))
        return iter(range(start, lines.stop))

    def _without_wider_gaps(self, lines: list[str]) -> Iterator[str]:
        """Of the gaps around a removed statement, keep only the last that is not empty."""
        gap: list[str] = []
        follows_removal, opens_block, keeps_gap = False, False, False
        for line in lines:
            if not line:
                follows_removal, keeps_gap = True, keeps_gap and not opens_block
            elif not line.strip():
                gap = [line] if follows_removal else [*gap, line]
                follows_removal = False
            else:
                yield from gap if keeps_gap else ()
                yield line
                gap, follows_removal, keeps_gap = [], False, True
                opens_block = line.lstrip().startswith("class ") and line.rstrip().endswith(":")
