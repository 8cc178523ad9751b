"""Logging what tests use besides code: files, folders, variables, imports and other programs."""

from __future__ import annotations

import functools
import os
import sys
from _thread import get_ident
from collections.abc import Callable, Sequence
from types import CodeType, FrameType
from typing import Any

from lanes.engine.impact import bytecode, facts, spies
from lanes.engine.impact.calls import Calls, Profiler
from lanes.engine.impact.places import Places, absolute, is_installed
from lanes.engine.impact.trail import Trail

_IMPORTERS = ("<frozen importlib._bootstrap", "/importlib/_bootstrap")
_METADATA = ("importlib.metadata", "importlib_metadata", "pkg_resources")
_CODE_SUFFIXES = (".py", ".pyc")
_C_LIBRARIES = ("libc.", "libm.", "libpthread.")
_open, _stat, _readlink, _fsdecode = open, os.stat, os.readlink, os.fsdecode


class Senses:
    def __init__(self, trail: Trail, places: Places, calls: Calls) -> None:
        self._trail, self._places, self._calls = trail, places, calls
        self._busy: set[int] = set()
        self._offers: dict[str, dict[str, str]] = {}
        self.modules_before_setenv: set[str] | None = None
        self._handlers: dict[str, Callable[..., None]] = {
            "open": self._on_open,
            "exec": self._on_exec,
            "code.__new__": self._on_copied_code,
            "import": self._on_extension,
            "os.chdir": lambda frame, target: self._on_look(frame, target, {}),
            "os.mkdir": self._on_create,
            "os.listdir": self._on_list,
            "os.scandir": self._on_list,
            "os.putenv": self._on_setenv,
            "os.unsetenv": self._on_setenv,
            "os.utime": self._on_touch,
            "os.chmod": self._on_touch,
            "os.rename": self._on_move,
            "os.link": self._on_move,
            "os.symlink": self._on_link,
            "sqlite3.connect": self._on_database,
            "ctypes.dlopen": self._on_library,
            "socket.connect": self._on_connect,
            "socket.sendto": self._on_connect,
            "subprocess.Popen": self._on_program,
            "os.posix_spawn": self._on_program,
            "os.exec": self._on_program,
            **dict.fromkeys(("os.system", "os.fork", "os.forkpty", "os.spawn"), self._on_unseen),
        }
        if isinstance(calls, Profiler):
            self._handlers["sys.setprofile"] = self._on_profiler
            self._handlers["_thread.start_new_thread"] = self._on_thread

    def install(self) -> None:
        handlers, handle, getframe = self._handlers, self._handle, sys._getframe

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:
                handle(handlers[event], getframe().f_back, arguments)

        sys.addaudithook(audit)
        sys.meta_path.insert(0, self)
        spies.spy_on_variables(self._trail, self._places)
        # These raise no audit event.
        for name in ("stat", "lstat", "access", "readlink"):
            self._spy_on(os, name, self._on_look)
        self._spy_on(os, "open", self._on_open_in_folder)
        self._spy_on(__import__("_posixsubprocess"), "fork_exec", self._on_unseen)
        if accessor := getattr(sys.modules.get("pathlib"), "_NormalAccessor", None):  # 3.10
            accessor.stat = os.stat

    def _handle(self, handler: Callable[..., None], frame: object, values: Sequence[Any]) -> None:
        thread = get_ident()
        if thread in self._busy:
            return
        self._busy.add(thread)
        try:
            handler(frame, *values)
        except Exception:  # an argument that makes no sense here, or a faked library
            self.note_unseen()
        finally:
            self._busy.discard(thread)

    def _spy_on(self, module: Any, name: str, handler: Callable[..., None]) -> None:
        spies.spy_on(module, name, functools.partial(self._handle, handler))

    def find_spec(self, name: str, path: Sequence[str] | None, _target: object = None) -> None:
        """As the first finder it finds nothing, but learns where a new file would be found."""
        self._handle(self._on_import, None, (name.rpartition(".")[2], path))

    def forget_folders(self) -> None:
        self._offers.clear()

    def _on_setenv(self, frame: FrameType, *_: object) -> None:
        if self.modules_before_setenv is None and not (
            self._places.is_runner(frame) or self._places.is_installed_import(frame)
        ):
            self.modules_before_setenv = set(sys.modules)

    def _on_import(self, _: None, module: str, folders: Sequence[str] | None) -> None:
        if facts.is_test_module(module):
            return
        for folder in sys.path if folders is None else folders:
            if not isinstance(folder, str) or is_installed(f"{folder}/"):
                continue
            if self._places.is_watched(f"{(folder := absolute(folder))}/"):
                if folder not in self._offers:
                    self._offers[folder] = facts.importables_in(folder, facts.names_in(folder))
                name = f"{self._places.name(folder)}/{module}"
                self._trail.note_for_all(
                    facts.IMPORTABLE, name, self._offers[folder].get(module, "")
                )

    def _watched(self, target: Any) -> str:
        if isinstance(target, int):  # opening it was seen
            return ""
        path = absolute(_fsdecode("." if target is None else target))
        return path if self._places.is_watched(path) else ""

    def _use(self, path: str, *, content: bool = True) -> None:
        name, entry = self._places.name(path), facts.entry_at(path)
        if " via " in entry or not (content and entry.startswith("-")):
            self._trail.note(facts.ENTRY, name, entry)
        if content and entry.startswith("-"):
            self._trail.note(facts.FILE, name)

    def _is_housekeeping(self, frame: FrameType) -> bool:
        module = str(frame.f_globals.get("__name__"))
        if module.startswith(("pathlib", "genericpath", "zipfile")) and frame.f_back:
            return self._is_housekeeping(frame.f_back)
        return module.startswith(_METADATA) or _is_importer(frame) or self._places.is_runner(frame)

    def _on_open(self, frame: FrameType, target: Any, _mode: object, flags: int) -> None:
        if isinstance(target, int) or not (caller := spies.behind_spy(frame)):
            return
        frame = caller
        text = _fsdecode(target)
        if text.endswith(".pyc") and "/__pycache__/" in text:
            bytecode.drop_if_doubtful(text, self._places)
        if not (path := self._watched(text)):
            return
        if flags & os.O_CREAT and not path.startswith(f"{self._places.project}/"):
            self._on_create(frame, path)
            if flags & os.O_TRUNC or path in self._places.made:
                return
        if flags & os.O_ACCMODE == os.O_WRONLY or flags & os.O_TRUNC:
            self._trail.number((facts.OUTPUT, self._places.name(path), ""))
            if not self._places.is_runner(frame):
                self._use(path.rpartition("/")[0] or "/", content=False)
        elif not (self._is_housekeeping(frame) and _is_covered_elsewhere(path)):
            self._use(path)
        elif _is_importer(frame) and (source := self._places.source(path)):
            self._trail.note(facts.MODULE, source, 0)  # one that does not compile never runs

    def _on_extension(self, _: FrameType, _name: str, file: str | None, *_rest: object) -> None:
        """It may be loaded by its path, and never appear in `sys.modules`."""
        if file and (path := self._watched(file)) and not is_installed(path):
            self._trail.note_for_all(facts.FILE, self._places.name(path))
            self._trail.note_for_all(facts.NATIVE, self._places.name(path))

    def _on_open_in_folder(self, frame: FrameType, target: Any, named: dict[str, Any]) -> None:
        if named.get("dir_fd") is not None:
            self._on_look(frame, target, named)

    def _on_look(self, frame: FrameType, target: Any, named: dict[str, Any]) -> None:
        if (folder := named.get("dir_fd")) is not None:
            target = os.path.join(_path_of(folder), _fsdecode(target))
        path = self._watched(target)
        if path and not is_installed(path) and not self._is_housekeeping(frame):
            # It may want the size, or be about to hand the path to C code.
            is_inside = path.startswith(f"{self._places.project}/")
            self._use(path, content=is_inside and not _only_resolves(frame))
            self._use(path, content=False)

    def _on_list(self, frame: FrameType, target: Any) -> None:
        path = self._watched(_path_of(target) if isinstance(target, int) else target)
        if path and not is_installed(f"{path}/") and not self._is_housekeeping(frame):
            self._trail.note(facts.LISTING, self._places.name(path), facts.listing_of(path))
            self._use(path, content=False)

    def _on_create(self, _: FrameType, target: Any, *_rest: object) -> None:
        path = self._watched(target)
        is_outside = path and not path.startswith(f"{self._places.project}/")
        if is_outside and facts.entry_at(path) == facts.ABSENT:
            self._places.made.add(path)

    def _on_touch(self, _: FrameType, target: Any, *_rest: object) -> None:
        """Or it would look as if the user had edited the file during every run."""
        if (path := self._watched(target)) and facts.entry_at(path).startswith("-"):
            with _open(path, "rb") as file:
                before = f"{_stat(path).st_ctime_ns} {facts.digest_of(file.read())}"
            self._trail.number((facts.TOUCHED, self._places.name(path), before))

    def _on_move(self, frame: FrameType, source: Any, target: Any, *_: object) -> None:
        if (path := self._watched(source)) and not self._is_housekeeping(frame):
            self._use(path)
        self._on_create(frame, target)

    def _on_link(self, frame: FrameType, source: Any, target: Any, *_: object) -> None:
        """What is read through a link in a temporary folder would go unseen."""
        destination = os.path.join(os.path.dirname(absolute(_fsdecode(target))), _fsdecode(source))
        if (path := self._watched(destination)) and not self._places.is_runner(frame):
            self._use(path)
            if facts.entry_at(path).startswith("d") and path.startswith(self._places.project):
                self._trail.note(facts.TREE, self._places.name(path))
        self._on_create(frame, target)

    def _on_database(self, frame: FrameType, target: Any) -> None:
        text = _fsdecode(target)
        if text.startswith("file:"):
            from urllib.parse import unquote, urlsplit

            text = unquote(urlsplit(text).path)
        if text not in ("", ":memory:") and not self._places.is_runner(frame):
            self._on_create(frame, text)
            if path := self._watched(text):
                self._use(path)

    def _on_library(self, frame: FrameType, target: Any) -> None:
        name = _fsdecode(target or "")
        if "/" in name and (path := self._watched(name)):
            self._trail.note_for_all(facts.FILE, self._places.name(path))
        # Libraries load these for a system call or two, and ctypes itself does on import.
        is_routine = (not name or name.startswith(_C_LIBRARIES)) and (
            self._places.is_installed_import(frame)
            or (frame.f_back and frame.f_back.f_globals.get("__name__") == "ctypes")
        )
        if not is_routine and not self._places.is_runner(frame):
            self._trail.note_for_all(facts.NATIVE, "")

    def _on_connect(self, frame: FrameType, _socket: object, address: object) -> None:
        self._trail.note(facts.SERVICE, "")
        if not isinstance(address, tuple):  # a Unix socket, with who knows what behind it
            self._on_unseen(frame)

    def _on_program(self, frame: FrameType, program: Any, words: Any, *_: object) -> None:
        if not self._on_unseen(frame):
            return
        program = _fsdecode(program)
        found = [program] if "/" in program else [f"{p}/{program}" for p in os.get_exec_path()]
        for path in filter(None, map(self._watched, found)):
            self._use(path)
        for word in words if isinstance(words, (list, tuple)) else ():
            if _fsdecode(word).startswith("/") and (path := self._watched(word)):
                self._use(path)
        if program.rpartition("/")[2] == "git":
            for name in ("HEAD", "logs/HEAD", "packed-refs", "refs/tags"):
                self._use(f"{self._places.project}/.git/{name}")

    def _on_unseen(self, frame: FrameType, *_: object) -> Any:
        if self._places.is_runner(frame) or self._places.is_installed_import(frame):
            return False
        self.note_unseen()
        return True

    def note_unseen(self) -> None:
        """Something has run that we cannot follow, so it may have used anything."""
        self._trail.note(facts.ENVIRONMENT, "")
        self._trail.note(facts.SERVICE, "")
        for folder in (self._places.project, *self._places.source_folders):
            self._trail.note(facts.TREE, self._places.name(folder))

    def _on_exec(self, _: FrameType, code: object) -> None:
        if isinstance(code, CodeType):
            self._calls.on_exec(code)

    def _on_copied_code(self, _: FrameType, _code: bytes, filename: str, *_rest: object) -> None:
        if path := self._places.source(filename):  # the copy is not instrumented
            self._trail.note(facts.FILE, path)

    def _on_profiler(self, frame: FrameType | None) -> None:
        if frame and frame.f_globals.get("__name__") not in ("threading", Calls.__module__):
            self.note_unseen()

    def _on_thread(self, frame: FrameType, *_: object) -> None:
        if frame.f_globals.get("__name__") != "threading":  # it gets no profiler
            self._on_unseen(frame)


def _path_of(descriptor: int) -> str:
    try:
        return _readlink(f"/proc/self/fd/{descriptor}")
    except OSError:  # not Linux
        return os.devnull


def _is_importer(frame: FrameType) -> bool:
    return any(mark in frame.f_code.co_filename for mark in _IMPORTERS)


def _is_covered_elsewhere(path: str) -> bool:
    return path.endswith(_CODE_SUFFIXES) or ".dist-info/" in path


def _only_resolves(frame: FrameType) -> bool:
    """As in `Path(__file__).resolve()`, which must not make a comment count."""
    return frame.f_globals.get("__name__") == "posixpath" or "resolve" in (
        frame.f_code.co_name,
        frame.f_back and frame.f_back.f_code.co_name,
    )
