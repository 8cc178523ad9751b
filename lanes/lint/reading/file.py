"""Gathering the facts of one file."""

from __future__ import annotations

import ast
import io
import re
import sys
import tokenize
from collections.abc import Iterator

from lanes.lint.facts import Facts, Helper, Ignore, Import, Mention, Vocabulary
from lanes.lint.reading import folders, outside
from lanes.lint.reading.fingerprints import fingerprint
from lanes.lint.reading.module import (
    Definition,
    Module,
    imported,
    is_docstring,
    is_main_guard,
    statements,
)
from lanes.lint.reading.tests import TestFinder, block_marks, marks_in, other_marks

_IGNORE = re.compile(r"#\s*lanes:\s*ignore\b(?:\[([^\]]*)\])?([^#]*)")
_CALLED_BY_PYTEST = re.compile(r"pytest_\w+|(setup|teardown)_?(module|function)?", re.IGNORECASE)


def read_facts(content: bytes, vocabulary: Vocabulary, *, is_test: bool, in_tree: bool) -> Facts:
    try:
        return _facts(Module(content), vocabulary, is_test, in_tree)
    except SyntaxError as error:
        cause, line = error.msg, error.lineno or 1
    except ValueError as error:
        cause, line = str(error), 1
    except (RecursionError, MemoryError):
        cause, line = "nested too deeply", 1
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    message = f"Python {version} cannot read this file: {cause}. Correct it."
    return Facts(unreadable=Mention(message, max(line, 1)))


def _facts(module: Module, vocabulary: Vocabulary, is_test: bool, in_tree: bool) -> Facts:
    tests = TestFinder(module, vocabulary).tests()
    test_names = {test.name.partition("::")[0] for test in tests if is_test or test.is_evident}
    return Facts(
        has_code=not all(map(is_docstring, module.tree.body)),
        is_script=any(map(is_main_guard, module.tree.body)),
        tests=tuple(tests),
        module_marks=block_marks(module, module.tree.body),
        other_marks=tuple(other_marks(module)),
        imports=tuple(_imports(module, vocabulary.support_name)),
        exports=_exports(module),
        used_names=frozenset(() if is_test else _used_names(module)),
        helpers=tuple(
            Helper(node.name, node.lineno, fingerprint(module, node))
            for node in (module.top if in_tree else ())
            if isinstance(node, Definition)
            and node.name not in test_names
            and not _CALLED_BY_PYTEST.fullmatch(node.name)
        ),
        legacy_paths=tuple(folders.legacy_paths(module, vocabulary.legacy) if in_tree else ()),
        folder_loops=tuple(folders.folder_loops(module) if is_test else ()),
        addresses=tuple(outside.addresses(module)),
        images=tuple(outside.images(module)),
        collect_ignores=tuple(_collect_ignores(module)),
        has_collector="pytest_collect_file" in module.globals,
        ignores=tuple(_ignores(module.text)),
    )


def _imports(module: Module, support_name: str) -> Iterator[Import]:
    for node in module.import_statements:
        for alias in node.names:
            name = imported(node, alias)[2]
            attributes: list[str] = []
            if support_name in name or name.startswith("."):
                prefix = re.escape(alias.asname or alias.name)
                attributes = sorted(set(re.findall(rf"{prefix}\.(\w[\w.]*)", module.text)))
            yield Import(name, node.lineno, tuple(attributes))


def _exports(module: Module) -> dict[str, tuple[str, ...]]:
    exports: dict[str, tuple[str, ...]] = {name: (to,) for name, to in module.imports.items()}
    for name, values in module.globals.items():
        marks = [mark for value in values if value for mark in marks_in(module, value, 0)]
        if marks:
            exports[name] = tuple(mark.name for mark in marks if mark.is_certain)
    if module.starred:
        exports["*"] = tuple(module.starred)
    return exports


def _used_names(module: Module) -> Iterator[str]:
    for node in ast.walk(module.tree):
        if isinstance(node, ast.Name) and node.id in module.globals:
            yield node.id
        elif isinstance(node, ast.arg) and node.arg in module.globals:
            yield node.arg


def _collect_ignores(module: Module) -> Iterator[str]:
    """Each path that a conftest.py might hide, whatever the condition. "*" if only it can tell."""
    if "pytest_ignore_collect" in module.globals:
        yield "*"
    if "collect_ignore" not in module.text:
        return
    for node in statements(module.tree.body):
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr) and node.value:
            if not ast.unparse(node).startswith("collect_ignore"):
                continue
            value = node.value
            if isinstance(node, ast.Expr) and isinstance(value, ast.Call) and value.args:
                value = value.args[-1]
            value = module.follow(value)
            for entry in value.elts if isinstance(value, ast.List | ast.Tuple) else [value]:
                path, is_whole = module.literal(entry)
                yield path if is_whole else f"{path}*"


def _ignores(text: str) -> Iterator[Ignore]:
    if "lanes:" not in text:
        return
    try:
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            if token.type == tokenize.COMMENT and (match := _IGNORE.search(token.string)):
                line, column = token.start
                rules = tuple((match[1] or "").replace(",", " ").split())
                stands_alone = not token.line[:column].strip()
                yield Ignore(rules, match[2].strip(" \t:-"), line, line + stands_alone)
    except tokenize.TokenError:
        return  # it is stricter than the parser about how a file ends
