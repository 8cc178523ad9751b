"""Which of the project's files an imported name leads to."""

from __future__ import annotations

import posixpath
import sys
from collections.abc import Iterator

from lanes.config import Project
from lanes.lint.source_file import SourceFile

Target = tuple[SourceFile, str]
"""A file, and the dotted rest of the name within it."""


class Modules:
    def __init__(self, project: Project, files: dict[str, SourceFile], import_mode: str) -> None:
        self._project = project
        self._files = files
        self._changes_sys_path = import_mode != "importlib"
        self._bases: dict[str, str] = {}
        self._targets: dict[tuple[str, str], Target | None] = {}
        self._meanings: dict[tuple[str, str], set[str]] = {}
        self._by_stem = {
            path.removesuffix(".py").removesuffix("/__init__"): file for path, file in files.items()
        }
        self._by_name = self._importable_names()

    def base(self, folder: str) -> str:
        """The folder that pytest puts on `sys.path` to import a file in `folder`."""
        if folder not in self._bases:
            parent, name = posixpath.split(folder)
            is_package = (
                name.isidentifier() and (self._project.path / folder / "__init__.py").is_file()
            )
            self._bases[folder] = self.base(parent) if is_package else folder
        return self._bases[folder]

    def name_of(self, path: str) -> str:
        """A test file's module name in the `prepend` and `append` import modes."""
        base = self.base(posixpath.dirname(path))
        return path.removeprefix(f"{base}/").removesuffix(".py").replace("/", ".")

    def target(self, importer: SourceFile, name: str) -> Target | None:
        key = (importer.folder, name)
        if key not in self._targets:
            self._targets[key] = self._find(*key)
        return self._targets[key]

    def spelled_path(self, folder: str, name: str) -> str:
        """The path that a relative or fully spelled name stands for, whether or not it exists."""
        rest = name.lstrip(".")
        level = len(name) - len(rest)
        start = posixpath.join(folder, *[".."] * (level - 1)) if level else ""
        return posixpath.normpath(posixpath.join(start, rest.replace(".", "/")))

    def meanings(self, file: SourceFile, name: str) -> set[str]:
        """A name, and each name that it is an alias of in other modules."""
        key = (file.folder, name)
        if key not in self._meanings:
            self._meanings[key] = {name for name, _ in self.trail(file, name)}
        return self._meanings[key]

    def trail(self, file: SourceFile, name: str) -> Iterator[tuple[str, Target | None]]:
        """Each step from a name through the modules that pass it on."""
        pending, seen = [(file, name)], set()
        for importer, step in pending:
            target = self.target(importer, step)
            yield step, target
            if target:
                module, rest = target
                head, dot, tail = rest.partition(".")
                if (module.path, head) in seen:
                    continue
                seen.add((module.path, head))
                exports = module.facts.exports
                if head in exports:
                    pending += ((module, alias + dot + tail) for alias in exports[head])
                elif head:
                    pending += ((module, star + rest) for star in exports.get("*", ()))

    def _find(self, folder: str, name: str) -> Target | None:
        path = self.spelled_path(folder, name)
        if name.startswith("."):
            return _longest_prefix(self._by_stem, path)
        top = name.partition(".")[0]
        if top in sys.stdlib_module_names:
            return None
        base = self.base(folder)
        if self._changes_sys_path and base:
            nearby = _longest_prefix(self._by_stem, f"{base}/{path}", base.count("/") + 2)
            if nearby:
                return nearby
        if any(
            (self._project.path / source / entry).exists()
            for source in ("", "src")
            for entry in (top, f"{top}.py")
        ):
            return _longest_prefix(self._by_stem, path)
        return _longest_prefix(self._by_name, path)

    def _importable_names(self) -> dict[str, SourceFile]:
        """The files by their paths from the other folders that a run may have on `sys.path`."""
        bases = {self.base(posixpath.dirname(self._project.settings.root))}
        if self._changes_sys_path:
            bases.update(
                self.base(file.folder)
                for file in self._files.values()
                if file.is_test or file.name == "conftest.py"
            )
        names: dict[str, SourceFile] = {}
        for stem, file in self._by_stem.items():
            folder = stem
            while folder := folder.rpartition("/")[0]:
                if folder in bases:
                    names.setdefault(stem[len(folder) + 1 :], file)
        return names


def _longest_prefix(files: dict[str, SourceFile], path: str, shortest: int = 1) -> Target | None:
    parts = path.split("/")
    for length in range(len(parts), shortest - 1, -1):
        if file := files.get("/".join(parts[:length])):
            return file, ".".join(parts[length:])
    return None
