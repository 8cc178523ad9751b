"""The files that the lint covers, each with its place in the project and its facts."""

from __future__ import annotations

import fnmatch
import os
import posixpath
from collections.abc import Iterable, Iterator
from typing import Literal

from lanes import discovery
from lanes.config import Project
from lanes.engine.paths import is_below, is_long_file
from lanes.lint.cache import FactCache
from lanes.lint.facts import Mark, Test, Vocabulary
from lanes.lint.modules import Modules
from lanes.lint.source_file import Place, SourceFile
from lanes.pytest_settings import matches, read_pytest_settings

DATA_FOLDER = "testdata"
_NAMES_PYTEST_SKIPS = ("build", "dist")
"""In pytest's default `norecursedirs`, yet natural names for a behaviour."""
_NESTED_PROJECT_SIGNS = ("pyproject.toml", "setup.py", "noxfile.py", "tox.ini", ".git")


class Survey:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.settings = project.settings
        self.pytest = read_pytest_settings(project)
        self.vocabulary = Vocabulary(
            self.pytest.python_classes,
            self.pytest.python_functions,
            self.settings.legacy,
            posixpath.basename(self.settings.support),
        )
        cache = FactCache(project, self.vocabulary)
        self.files: dict[str, SourceFile] = {}
        for path, place, is_test in self._find():
            facts = cache.facts(path, is_test=is_test, in_tree=place in ("root", "support"))
            package = discovery.package_of(project, path) if place == "root" else None
            self.files[path] = SourceFile(path, place, package, is_test, facts)
        cache.save()
        self._note_ignored()
        self.modules = Modules(project, self.files, self.pytest.import_mode)

    def in_places(self, *places: Place) -> list[SourceFile]:
        return [file for file in self.files.values() if file.place in places]

    def conftests_above(self, path: str) -> Iterator[SourceFile]:
        while path:
            path = posixpath.dirname(path)
            if conftest := self.files.get(posixpath.join(path, "conftest.py")):
                yield conftest

    def is_loaded(self, file: SourceFile) -> bool:
        """Whether pytest imports the file itself: a test file, or a conftest.py above one."""
        if file.name != "conftest.py":
            return file.is_test
        files = self.files.values()
        return any(other.is_test and is_below(other.path, file.folder or ".") for other in files)

    def marked(self, file: SourceFile, marks: Iterable[Mark], marker: str) -> list[Mark]:
        """Those of `marks` that stand for a marker, through other modules' aliases too."""
        name = f"pytest.mark.{marker}"
        return [mark for mark in marks if name in self.modules.meanings(file, mark.name)]

    def has_marker(self, file: SourceFile, test: Test | None, marker: str) -> bool:
        marks = file.facts.module_marks + (test.marks if test else ())
        return bool(self.marked(file, marks, marker))

    def is_short(self, file: SourceFile, test: Test) -> bool:
        markers = (self.settings.long_marker, "local_inference", "external_probe")
        return not (
            is_long_file(file.path)
            or test.skips_long
            or any(self.has_marker(file, test, marker) for marker in markers)
        )

    def _find(self) -> Iterator[tuple[str, Place, bool]]:
        """Each file with its place, and whether a lane collects it."""
        tree = [self.settings.root, *discovery.never_collected(self.project)]
        paths = {
            path
            for starts in (["."], self.pytest.testpaths, *([folder] for folder in tree))
            for path in self._walk(starts, tree if self.project.has_root else [])
            if path.endswith(".py")
        }
        is_test = {path: discovery.is_test_file(self.pytest, path) for path in paths}
        test_folders = {posixpath.dirname(path) for path in paths if is_test[path]}
        for path in sorted(paths):
            place = self._place(path)
            if place == "outside":
                is_covered = any(is_below(path, start) for start in self.pytest.testpaths)
                if is_covered and is_test[path]:
                    yield path, place, True
                elif (
                    is_long_file(path)
                    or posixpath.basename(path) == "conftest.py"
                    or (is_covered and posixpath.dirname(path) in test_folders)
                ):
                    yield path, place, False
            elif place == "root" and is_test[path]:
                package = discovery.package_of(self.project, path) or ""
                yield path, place, not matches(self.pytest.norecursedirs, package)
            elif f"/{DATA_FOLDER}/" not in path.removeprefix(self._folder_of(place)):
                yield path, place, False

    def _walk(self, starts: Iterable[str], tree: list[str]) -> Iterator[str]:
        project = self.project
        real_project = os.path.realpath(project.path)
        has_own_walk = {*tree, *self.pytest.testpaths}
        covered = [*tree, *self.pytest.testpaths]

        def enter(folder: str) -> bool:
            absolute = f"{project.path}/{folder}"
            if folder in has_own_walk or folder == f"{self.settings.legacy}/{DATA_FOLDER}":
                return False
            if matches(self.pytest.norecursedirs, folder):
                return folder in (f"{self.settings.root}/{name}" for name in _NAMES_PYTEST_SKIPS)
            if os.path.islink(absolute):
                target = os.path.relpath(os.path.realpath(absolute), real_project)
                is_loop = is_below(folder, target) or set(target.split("/")) == {".."}
                # What is covered anyway is judged under its real name.
                if is_loop or any(is_below(target, start) for start in tree):
                    return False
            return any(
                is_below(folder, top) or is_below(top, folder) for top in covered
            ) or not any(os.path.lexists(f"{absolute}/{sign}") for sign in _NESTED_PROJECT_SIGNS)

        for start in starts:
            if project.has_root or start == "." or start in self.pytest.testpaths:
                yield from discovery.walk(project, [start], enter)

    def _folder_of(self, place: Literal["root", "support", "legacy"]) -> str:
        return str(getattr(self.settings, place))

    def _place(self, path: str) -> Place:
        if self.project.has_root:
            for place in ("support", "legacy", "root"):
                if is_below(path, self._folder_of(place)):
                    return place
        return "outside"

    def _note_ignored(self) -> None:
        patterns = [*self.pytest.option("--ignore"), *self.pytest.option("--ignore-glob")]
        for file in self.files.values():
            if file.name == "conftest.py":
                patterns += (posixpath.join(file.folder, p) for p in file.facts.collect_ignores)
        for path in matching(self.files, patterns):
            self.files[path].may_be_ignored = True


def matching(paths: Iterable[str], patterns: Iterable[str]) -> set[str]:
    """The paths that are, or lie below, a match of a glob that starts at the project folder."""
    paths = list(paths)
    return {
        path
        for pattern in map(posixpath.normpath, patterns)
        for glob in (pattern, f"{pattern}/*")
        for path in fnmatch.filter(paths, glob)
    }
