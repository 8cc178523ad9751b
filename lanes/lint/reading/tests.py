"""The tests that pytest would find in a module, and their marks."""

from __future__ import annotations

import ast
import fnmatch
import re
from collections.abc import Iterable, Iterator

from lanes.lint.facts import Mark, Test, Vocabulary
from lanes.lint.reading.module import (
    MAX_ALIAS_DEPTH,
    Function,
    Module,
    bindings_in,
    last_line,
    statements,
)

SKIP_LONG = "skip_long_functional"
_FIXTURE = re.compile(r"[.?](yield_|async_|trio_)?fixture(\(\))?$")
_TEST_WORD = re.compile(r"test(?![a-z])|(?!test)")


def has_test_name(patterns: tuple[str, ...], name: str) -> bool:
    """pytest's rule: a pattern is a prefix or a glob."""
    return name.startswith(patterns) or any(fnmatch.fnmatchcase(name, glob) for glob in patterns)


def marks_in(
    module: Module, node: ast.expr, line: int, is_certain: bool = True, depth: int = 0
) -> Iterator[Mark]:
    """The marks in a decorator, or in a list of marks however it was put together."""
    parts: Iterable[ast.expr | None]
    if depth > MAX_ALIAS_DEPTH:
        return
    if isinstance(node, ast.List | ast.Tuple):
        parts = node.elts
    elif isinstance(node, ast.BinOp):
        parts = (node.left, node.right)
    elif isinstance(node, ast.Starred):
        parts = (node.value,)
    elif isinstance(node, ast.IfExp):
        parts, is_certain = (node.body, node.orelse), False
    elif isinstance(node, ast.Name) and any(values := module.values(node)):
        parts, is_certain = values, is_certain and len(values) == 1
    else:
        name = module.dotted(node).replace("()", "").removesuffix(".with_args")
        if not name.startswith("?"):
            yield Mark(name, line, is_certain)
        return
    for part in filter(None, parts):
        yield from marks_in(module, part, line, is_certain, depth + 1)


def block_marks(module: Module, body: list[ast.stmt]) -> tuple[Mark, ...]:
    """What `pytestmark` holds at the end of a module or class."""
    marks: list[Mark] = []
    if "pytestmark" not in module.text:
        return ()
    for outer in body:
        for node in statements([outer], enter_definitions=False):
            is_certain = node is outer
            if isinstance(node, ast.ImportFrom):
                if any((alias.asname or alias.name) == "pytestmark" for alias in node.names):
                    marks.append(Mark(module.imports["pytestmark"], node.lineno, is_certain))
            elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign) and node.value:
                if "pytestmark" in bindings_in([node]):
                    if is_certain and not isinstance(node, ast.AugAssign):
                        marks = marks if "pytestmark" in ast.unparse(node.value) else []
                    marks += marks_in(module, node.value, node.lineno, is_certain)
            elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
                adders = ("pytestmark.append", "pytestmark.extend", "pytestmark.insert")
                if call.args and ast.unparse(call.func) in adders:
                    marks += marks_in(module, call.args[-1], node.lineno, is_certain)
    return tuple(marks)


def other_marks(module: Module) -> Iterator[Mark]:
    for node in module.nodes_near("marks", "add_marker", "applymarker"):
        if isinstance(node, ast.keyword) and node.arg == "marks":
            yield from marks_in(module, node.value, node.lineno, False)
        elif (
            isinstance(node, ast.Call)
            and getattr(node.func, "attr", "") in ("add_marker", "applymarker")
            and node.args
        ):
            yield from marks_in(module, node.args[0], node.lineno, False)


def is_fixture(module: Module, function: Function) -> bool:
    return any(_FIXTURE.search(module.dotted(node)) for node in function.decorator_list)


class TestFinder:
    def __init__(self, module: Module, vocabulary: Vocabulary) -> None:
        self.module = module
        self.vocabulary = vocabulary
        self.classes = {node.name: node for node in module.top if isinstance(node, ast.ClassDef)}
        self.may_skip = SKIP_LONG in module.text
        self.module_skips = self._skips_long(module.tree.body)

    def tests(self) -> list[Test]:
        if self._opts_out(self.module.tree.body):
            return []
        return sorted(self._tests_in(self.module.top, "", (), False), key=lambda test: test.line)

    def _tests_in(
        self, nodes: list[ast.AST], prefix: str, marks: tuple[Mark, ...], in_test_case: bool
    ) -> Iterator[Test]:
        patterns = ("test",) if in_test_case else self.vocabulary.python_functions
        for node in nodes:
            if isinstance(node, Function):
                if has_test_name(patterns, node.name) and not is_fixture(self.module, node):
                    yield Test(
                        prefix + node.name,
                        node.lineno,
                        last_line(node),
                        marks + self._decorators(node),
                        self.module_skips or self._skips_long(node.body),
                        _looks_like_a_test(node),
                    )
            elif isinstance(node, ast.ClassDef):
                yield from self._tests_of_class(node, prefix, marks)

    def _tests_of_class(
        self, node: ast.ClassDef, prefix: str, marks: tuple[Mark, ...]
    ) -> Iterator[Test]:
        lineage = self._lineage(node)
        bases = [self.module.dotted(base) for ancestor in lineage for base in ancestor.bases]
        is_test_case = any(base.endswith("TestCase") for base in bases)
        members = statements(node.body, enter_definitions=False)
        is_collected = is_test_case or (
            has_test_name(self.vocabulary.python_classes, node.name)
            and not any(getattr(member, "name", "") == "__init__" for member in members)
        )
        if not is_collected or self._opts_out(node.body):
            return
        for ancestor in lineage:
            marks += self._decorators(ancestor) + block_marks(self.module, ancestor.body)
        if any(not base.startswith(("unittest.", "?object")) for base in bases):
            yield Test(prefix + node.name, node.lineno, node.lineno, marks, is_evident=False)
        yield from self._tests_in(members, f"{prefix}{node.name}::", marks, is_test_case)

    def _lineage(self, node: ast.ClassDef) -> list[ast.ClassDef]:
        """A class and those of its ancestors that this module defines."""
        lineage = [node]
        for ancestor in lineage:
            for base in ancestor.bases:
                parent = self.classes.get(getattr(base, "id", ""))
                if parent and parent not in lineage:
                    lineage.append(parent)
        return lineage

    def _decorators(self, node: Function | ast.ClassDef) -> tuple[Mark, ...]:
        if not node.decorator_list:
            return ()
        return tuple(
            mark
            for decorator in node.decorator_list
            for mark in marks_in(self.module, decorator, decorator.lineno)
        )

    def _opts_out(self, body: list[ast.stmt]) -> bool:
        return "__test__" in self.module.text and any(
            isinstance(value, ast.Constant) and not value.value
            for value in bindings_in(body).get("__test__", [])
        )

    def _skips_long(self, body: list[ast.stmt]) -> bool:
        """A call under a condition leaves the test partly short, so it does not count."""
        for node in body if self.may_skip else ():
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
                name = self.module.dotted(node.value.func)
                if name.endswith(f".{SKIP_LONG}") and not name.startswith("?"):
                    return True
            elif isinstance(node, ast.With | ast.AsyncWith) and self._skips_long(node.body):
                return True
        return False


def _looks_like_a_test(function: Function) -> bool:
    """`testdata_path` and a `test_client` that returns one are helpers, whatever pytest thinks."""
    last = function.body[-1]
    gives_value = isinstance(last, ast.Return) and last.value is not None
    return not gives_value and bool(_TEST_WORD.match(function.name))
