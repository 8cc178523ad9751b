"""Deciding how one file is mended. Nothing is written here."""

from __future__ import annotations

import ast
import glob
import os
import re
from typing import NamedTuple

from lanes.config import PROJECT_SIGNS
from lanes.engine.paths import is_long_file
from lanes.lint.facts import Mark
from lanes.lint.fixes.marker import with_marker
from lanes.lint.fixes.split import split
from lanes.lint.fixes.text import Unsafe
from lanes.lint.reading.module import Module, statements
from lanes.lint.reading.tests import has_test_name
from lanes.lint.rules.long_files import long_path_for
from lanes.lint.rules.placement import names_can_collide
from lanes.lint.source_file import SourceFile
from lanes.lint.survey import Survey
from lanes.pytest_settings import matches

_OWN_NAME = re.compile(
    r"__file__\)?(\.resolve\(\))?\.(stem|name|with_suffix)|(basename|splitext)\(__file__"
)


class Change(NamedTuple):
    path: str
    long_path: str
    long_content: bytes
    short_content: bytes | None = None
    """What stays at `path` after a split."""

    def __str__(self) -> str:
        if self.short_content is not None:
            return f"split the long tests of {self.path} into {self.long_path}"
        if self.path != self.long_path:
            return f"renamed {self.path} to {self.long_path}"
        return f"added the module marker to {self.path}"


class Planner:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._marker = survey.settings.long_marker
        self._module_names = {
            survey.modules.name_of(path) for path, file in survey.files.items() if file.is_test
        }
        self._importers = {
            target[0].path: file.path
            for file in survey.files.values()
            for entry in file.facts.imports
            if (target := survey.modules.target(file, entry.name))
        }

    def plan(self, file: SourceFile) -> Change:
        absolute = self._survey.project.path / file.path
        if absolute.is_symlink():
            raise Unsafe("it is a symbolic link")
        content = absolute.read_bytes()
        if is_long_file(file.path):
            return Change(file.path, file.path, with_marker(content, self._marker))
        module, long_path = Module(content), long_path_for(file.path)
        self._check_new_name(file, long_path)
        self._check_old_name(file, module)
        if self._is_marked(file, file.facts.module_marks):
            change = Change(file.path, long_path, content)
        else:
            change = self._move_tests(file, module, content, long_path)
        for result in (change.long_content, change.short_content or b""):
            Module(result)  # never write what does not parse
        self._module_names.add(self._survey.modules.name_of(long_path))
        return change

    def _is_marked(self, file: SourceFile, marks: tuple[Mark, ...]) -> bool:
        return any(mark.is_certain for mark in self._survey.marked(file, marks, self._marker))

    def _move_tests(self, file: SourceFile, module: Module, content: bytes, to: str) -> Change:
        is_long = {
            test.name: test.skips_long or self._is_marked(file, test.marks)
            for test in file.facts.tests
        }
        if not any(is_long.values()) or self._survey.has_marker(file, None, self._marker):
            raise Unsafe("the marker is on only some cases of a test, or under a condition")
        self._check_tests_are_visible(file, module)
        if all(is_long.values()):
            return Change(file.path, to, with_marker(content, self._marker))
        short, long = split(content, is_long, self._words_around(file))
        return Change(file.path, to, with_marker(long, self._marker), short)

    def _check_new_name(self, file: SourceFile, long_path: str) -> None:
        survey = self._survey
        if os.path.lexists(survey.project.path / long_path):
            raise Unsafe(f"{long_path} already exists")
        if survey.project.has_root and file.place == "outside":
            raise Unsafe(f"a long file must be under {survey.settings.root}")
        if not matches(survey.pytest.python_files, long_path):
            raise Unsafe(f"plain pytest would miss {long_path}; add *_long_test.py to python_files")
        if names_can_collide(survey) and survey.modules.name_of(long_path) in self._module_names:
            raise Unsafe(f"another test module has the name of {long_path}")

    def _check_old_name(self, file: SourceFile, module: Module) -> None:
        """Nothing may depend on what the file is called."""
        project = self._survey.project.path
        stem = file.name.removesuffix(".py")
        if file.path in self._importers:
            raise Unsafe(f"{self._importers[file.path]} imports it")
        if file.may_be_ignored:
            raise Unsafe("collect_ignore or --ignore may depend on its name")
        is_named = re.compile(rf"\b{re.escape(stem)}\b").search
        docstrings = {n.value for n in statements(module.tree.body) if isinstance(n, ast.Expr)}
        if _OWN_NAME.search(module.text) or any(
            isinstance(node, ast.Constant)
            and node not in docstrings
            and isinstance(node.value, str)
            and is_named(node.value)
            for node in ast.walk(module.tree)
        ):
            raise Unsafe("it refers to its own name")
        conftests = [conftest.path for conftest in self._survey.conftests_above(file.path)]
        for path in (*PROJECT_SIGNS, "Makefile", *conftests):
            if (project / path).is_file() and is_named(self._read(path)):
                raise Unsafe(f"{path} names it")
        for pattern in ("{}", "{}.*", "*/{}", "*/{}.*"):
            for path in glob.glob(
                pattern.format(glob.escape(stem)), root_dir=project / file.folder
            ):
                if not path.endswith((".py", ".pyc")):
                    raise Unsafe(f"{path} is named after it, as snapshots and data folders are")

    def _check_tests_are_visible(self, file: SourceFile, module: Module) -> None:
        """A test that the source does not show would change lanes, or run twice."""
        survey = self._survey
        patterns = survey.pytest.python_classes + survey.pytest.python_functions
        if module.starred or "globals()" in module.text:
            raise Unsafe("`import *` or globals() may add tests that the source does not show")
        if ">>>" in module.text and "--doctest-modules" in survey.pytest.addopts:
            raise Unsafe("it has doctests")
        calls = {
            n.func.id
            for n in ast.walk(module.tree)
            if isinstance(n, ast.Call) and isinstance(n.func, ast.Name)
        }
        for name, values in module.globals.items():
            for value in filter(None, values):
                if has_test_name(patterns, name) and isinstance(
                    value, ast.Call | ast.Name | ast.Attribute | ast.Lambda
                ):
                    raise Unsafe(f"{name} may be a test that is made while importing")
        for name, meaning in module.imports.items():
            target = survey.modules.target(file, meaning)
            if target:
                is_test = any(t.name.partition("::")[0] == target[1] for t in target[0].facts.tests)
            else:
                is_test = (
                    has_test_name(patterns, name)
                    and "." in meaning
                    and not (name in calls and name[0].isupper())
                )
            if is_test and not meaning.startswith("unittest."):
                raise Unsafe(f"pytest may collect the imported {name} as a test")
        known = {test.name.partition("::")[0] for test in file.facts.tests}
        for node in module.top:
            if not isinstance(node, ast.ClassDef) or node.name in known:
                continue
            has_tests = any(getattr(member, "name", "").startswith("test") for member in node.body)
            inherits_tests = any(
                (target := survey.modules.target(file, module.dotted(base)))
                and target[0].facts.tests
                for base in node.bases
            )
            if node.bases and (has_tests or inherits_tests):
                raise Unsafe(f"{node.name} may be a unittest class")

    def _words_around(self, file: SourceFile) -> set[str]:
        others = [*self._survey.conftests_above(file.path), *self._survey.in_places("support")]
        return {word for other in others for word in re.findall(r"\w+", self._read(other.path))}

    def _read(self, path: str) -> str:
        return (self._survey.project.path / path).read_text(encoding="utf-8", errors="replace")
