"""The tracer of this process. It starts before any project code is imported, and never stops."""

from __future__ import annotations

import functools
import os
import sys
from types import ModuleType

from lanes.engine.impact import facts
from lanes.engine.impact.calls import follow_calls
from lanes.engine.impact.places import Places, absolute, is_installed
from lanes.engine.impact.senses import Senses
from lanes.engine.impact.trail import Span, Trail

_OPEN_FILES_UNSEEN = ("_ssl", "_dbm", "_gdbm", "_tkinter")
_RUN_BYTECODE_UNSEEN = ("numba", "torch._dynamo")
_namespace_of = vars(ModuleType)["__dict__"].__get__  # it does not wake a lazy module


class Tracer:
    def __init__(self, project: str) -> None:
        self.trail, self.places = Trail(), Places(project)
        self._installed: list[str] = []
        self._submodules: list[str] = []
        self._modules: set[str] = set()
        self._between = Span(self.trail.common)
        self._claims = 0
        self.trail.enter(self._between)
        self.calls = follow_calls(self.trail, self.places)
        self.senses = Senses(self.trail, self.places, self.calls)
        for folder in self.places.site_folders:
            self.trail.note_for_all(facts.PACKAGES, self.places.name(folder))
        self.senses.install()

    def begin(self, span: Span) -> None:
        """What runs outside every span that was begun here counts for all tests."""
        self._check()
        if not self._claims:
            self.trail.leave(self._between)
        self._claims += 1
        self.trail.enter(span)
        self.calls.note_other_threads()

    def end(self, span: Span) -> None:
        self._check()
        self.trail.leave(span)
        self._claims -= 1
        if not self._claims:
            self.trail.enter(self._between)

    def _check(self) -> None:
        if not self.calls.is_intact():
            self.senses.note_unseen()

    def common(self) -> set[int]:
        if self._between.depth:
            self.trail.gather(self._between)
        if len(sys.modules) != len(self._modules):
            self.note_modules()
        return self.trail.common

    def loaded_modules(self) -> tuple[list[tuple[str, bool]], list[str]]:
        """Installed ones, and whether each came before the project could have configured it.
        Then the submodules of the project's packages."""
        self.note_modules()
        early = self.senses.modules_before_setenv
        installed = [(name, early is None or name in early) for name in self._installed]
        return installed, self._submodules

    def note_modules(self) -> None:
        """Count as a whole each loaded module that is not followed function by function."""
        trail, places, modules = self.trail, self.places, sys.modules.copy()
        for name, module in modules.items():
            if name in self._modules or not issubclass(type(module), ModuleType):
                continue
            if name in _OPEN_FILES_UNSEEN:
                trail.note_for_all(facts.NATIVE, name)
            elif name in _RUN_BYTECODE_UNSEEN:
                trail.note_for_all(facts.TREE, ".")
            file = _namespace_of(module).get("__file__")
            if not isinstance(file, str):
                continue
            if places.sources.get(file):
                package, _, last = name.rpartition(".")
                if package and last != "conftest" and not facts.is_test_module(last):
                    self._submodules.append(name)
            elif places.is_watched(path := absolute(file)) and facts.entry_at(path)[0] == "-":
                trail.note_for_all(facts.FILE, places.name(path))
                if path.endswith(".so") and not name.startswith("coverage."):
                    trail.note_for_all(facts.NATIVE, places.name(path))
                if is_installed(path):
                    self._installed.append(name)
        self._modules = set(modules)


@functools.cache
def tracer() -> Tracer:
    started = Tracer(os.getcwd())
    started.note_modules()
    return started
