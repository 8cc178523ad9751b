"""Telling the project's files from the interpreter's, and lasting files from temporary ones."""

from __future__ import annotations

import os
import re
import site
import sys
from types import FrameType

import lanes

_RUNNERS = frozenset(("_pytest", "pluggy", "xdist", "execnet", "lanes", "coverage", "pytest_cov"))
_TOOLS_FOR_TESTS = ("_pytest._py", "_pytest.pytester", "_pytest.monkeypatch", "_pytest.legacypath")
_CACHES = re.compile(
    r"/(__pycache__|\.lanes|\.pytest_cache|\.hypothesis|pytest-cache-files-\w+)(/|$)"
)
_INSTALLED = ("/site-packages/", "/dist-packages/")


class Places:
    def __init__(self, project: str) -> None:
        self.project = project
        self._inside = f"{project}/"
        self._library = f"{os.path.dirname(os.__file__)}/"
        self.ours = f"{os.path.dirname(lanes.__file__)}/"
        scratch = os.path.dirname(os.path.dirname(self.ours[:-1]))
        self._unwatched: tuple[str, ...] = ("/proc/", "/sys/", "/dev/", self.ours)
        if os.path.basename(scratch).startswith("lanes-"):
            self._unwatched += (f"{scratch}/",)
        self.site_folders = [
            p for p in (*site.getsitepackages(), *sys.path) if is_installed(f"{p}/")
        ]
        self.source_folders = [
            folder
            for folder in sys.path
            if folder.startswith("/") and not f"{folder}/".startswith(self._inside)
            if not folder.endswith(".zip") and not is_installed(f"{folder}/")
            if not f"{folder}/".startswith((self._library, *self._unwatched))
        ]
        """Where code that is not installed lies outside the project, as by an editable install."""
        self.made: set[str] = set()
        """What this process has created outside the project. It is the tests' own work."""
        self.sources: dict[str, str] = {}
        """For each code file name that was asked about, its `source`."""

    def name(self, path: str) -> str:
        return "." if path == self.project else path.removeprefix(self._inside)

    def is_watched(self, path: str) -> bool:
        if f"{path}/".startswith(self._unwatched):
            return False
        if path.startswith(self._library):
            return is_installed(path) and "/__pycache__" not in path
        if path.startswith(self._inside):
            return not _CACHES.search(path, len(self.project))
        if _CACHES.search(path):
            return False
        if "/pytest-of-" in path and not self._inside.startswith(_test_folder(path)):
            return False
        while path and path not in self.made:
            path = path.rpartition("/")[0]
        return not path

    def source(self, filename: str) -> str:
        """The name of a Python file that is followed function by function, or else ""."""
        if (known := self.sources.get(filename)) is None:
            known = self.sources[filename] = ""
            if filename.endswith(".py"):
                path = absolute(filename)
                if self.is_watched(path) and not is_installed(path) and _is_file(path):
                    known = self.sources[filename] = self.name(path)
        return known

    def is_runner(self, frame: FrameType | None) -> bool:
        """Whether pytest or Lanes is acting on its own behalf, perhaps through the library."""
        while frame:
            filename = frame.f_code.co_filename
            if is_installed(filename) or not filename.startswith((self._library, "<frozen ")):
                module = str(frame.f_globals.get("__name__"))
                return (
                    module.partition(".")[0] in _RUNNERS
                    and not module.startswith(_TOOLS_FOR_TESTS)
                    and not self.source(filename)
                )
            frame = frame.f_back
        return False

    def is_installed_import(self, frame: FrameType | None) -> bool:
        """Whether an installed module is being imported, with no project code in between."""
        while frame and not self.source(frame.f_code.co_filename):
            if frame.f_code.co_name == "<module>" and is_installed(frame.f_code.co_filename):
                return frame.f_globals.get("__name__") != "__main__"
            frame = frame.f_back
        return False


def is_installed(path: str) -> bool:
    return _INSTALLED[0] in path or _INSTALLED[1] in path


def _test_folder(path: str) -> str:
    """The folder of one session below pytest's temporary root. A project may itself lie in one."""
    head, mark, tail = path.partition("/pytest-of-")
    parts = tail.split("/")
    return f"{head}{mark}{'/'.join(parts[:2])}/" if len(parts) > 2 else "\0"


def absolute(path: str) -> str:
    try:
        return _normal(path if path.startswith("/") else f"{_current_folder()}/{path}")
    except OSError:  # the current folder is gone
        return "/dev/null"


def _is_file(path: str) -> bool:
    try:
        _stat(path)
    except (OSError, ValueError):
        return False
    return True


# Bound now, since the tracer replaces some of these and tests fake them.
_normal, _current_folder, _stat = os.path.normpath, os.getcwd, os.stat
