"""Logging which of the project's functions run: by `sys.monitoring`, or else as a profiler."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
import threading
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from lanes.engine.impact import facts, keepers
from lanes.engine.impact.places import Places
from lanes.engine.impact.trail import Finished, Span, Trail

_FREE_TOOLS = (4, 3)
_REPEATS_BEFORE_REST = 200
# Bound now, since tests fake or remove them.
_getframe, _current_frames, _get_ident = sys._getframe, sys._current_frames, threading.get_ident
_getprofile, _setprofile = sys.getprofile, sys.setprofile


class Calls:
    """What both tracers do with a piece of code when they first see it run."""

    def __init__(self, trail: Trail, places: Places) -> None:
        self.trail, self.places = trail, places
        self.collecting = ""
        self.numbers: dict[int, int] = {}
        self.spans: dict[int, Span] = {}
        """By the code's id, the span that is open while it runs."""
        self._alive: list[CodeType] = []  # so that no id is used twice
        self._shared = Span(trail.common)
        self._test_modules: dict[str, set[int]] = {}
        self._cached: dict[int, list[Callable[[], object]]] = {}
        self._watch_lru_caches()

    def meet(self, frame: FrameType) -> int:
        code, trail = frame.f_code, self.trail
        path = self.places.source(code.co_filename)
        if code.co_name == "<module>":
            number = trail.number((facts.MODULE, path, 0))
            span: Span | None = self._span_of_module(path)
        else:
            number = trail.number((facts.FUNCTION, path, code.co_firstlineno))
            span = self._span_of_function(frame, number)
        trail.reads(number, keepers.mentioned_names(code))
        if path in self._test_modules:
            trail.imply(number, self._test_modules[path])
        if span:
            self.keep(code, span)
        self._alive.append(code)
        self.numbers[id(code)] = number
        return number

    def _span_of_module(self, path: str) -> Span:
        """An import can change anything for anyone. Only test files are taken not to."""
        name = path.rpartition("/")[2].removesuffix(".py")
        if name in ("conftest", "__init__") or not (
            path == self.collecting or facts.is_test_module(name)
        ):
            return self._shared
        if path not in self._test_modules:
            self._test_modules[path] = Finished()
            self.trail.writes(self._test_modules[path], [name])
        return Span(self._test_modules[path])

    def _span_of_function(self, frame: FrameType, number: int) -> Span | None:
        code, caller = frame.f_code, frame.f_back and frame.f_back.f_code
        if not code.co_flags & inspect.CO_OPTIMIZED:  # a class body
            return None
        caches = self._cached.get(id(code), ())
        is_foreign = caller and not self.places.source(caller.co_filename)
        if not caches and keepers.hides_its_hits(code, caller if is_foreign else None):
            return self._shared
        try:
            names = keepers.kept_names(frame)
        except IndexError:  # it has more names than one byte can number
            names = set(code.co_names)
        if names is None and not caches:
            return None
        span = Span(is_final=False)
        self.trail.imply(number, span.found)
        self.trail.writes(span.found, names or ())
        for statistics in caches:
            self.trail.watch_cache(number, statistics)
        return span

    def _watch_lru_caches(self) -> None:
        update_wrapper, cache_type = functools.update_wrapper, type(functools.cache(len))

        @functools.wraps(update_wrapper)
        def noting(wrapper: Any, wrapped: Any, *arguments: Any, **named: Any) -> Any:
            if type(wrapper) is cache_type:
                self._on_cache(wrapped, wrapper.cache_info)
            return update_wrapper(wrapper, wrapped, *arguments, **named)

        functools.update_wrapper = noting

    def _on_cache(self, function: Any, statistics: Callable[[], object]) -> None:
        while isinstance(function, functools.partial):
            function = function.func
        if isinstance(function, type):
            function = function.__init__  # type: ignore[misc]
        for layer in (function, inspect.unwrap(function)):
            code = getattr(layer, "__code__", None)
            if isinstance(code, CodeType) and self.places.source(code.co_filename):
                if id(code) in self.numbers:  # caches made on the fly can be too many to poll
                    self.keep(code, self._shared)
                else:
                    self._cached.setdefault(id(code), []).append(statistics)

    def keep(self, code: CodeType, span: Span) -> None:
        self._alive.append(code)
        self.spans[id(code)] = span

    def note_other_threads(self) -> None:
        """A thread that is waiting in a loop serves this test without calling that loop again."""
        frames: dict[int, FrameType | None] = {**_current_frames()}
        del frames[_get_ident()]
        for frame in frames.values():
            while frame:
                if (number := self.numbers.get(id(frame.f_code))) is not None:
                    self.trail.use(number)
                frame = frame.f_back

    def on_exec(self, code: CodeType) -> None:
        """Code is about to be run by an import or by `exec`."""
        is_import = code.co_name == "<module>" and code.co_filename.endswith(".py")
        if is_import and not self.places.source(code.co_filename):
            self.keep(code, self._shared)

    def is_intact(self) -> bool:
        """Whether no call can have been missed since the last time that this was asked."""
        return True


class Monitor(Calls):
    """Only the project's code is instrumented, so pytest and libraries run at full speed."""

    def __init__(self, trail: Trail, places: Places, monitoring: Any, tool: int) -> None:
        super().__init__(trail, places)
        events = monitoring.events
        self._arm = functools.partial(monitoring.set_local_events, tool)
        self._entries = events.PY_START | events.PY_RESUME
        self._both_ends = self._entries | events.PY_RETURN | events.PY_YIELD
        self._resting: list[CodeType] = []
        trail.on_open = self._wake
        monitoring.use_tool_id(tool, "lanes")
        started, ended = self._callbacks()
        for event in (events.PY_START, events.PY_RESUME, events.PY_THROW):
            monitoring.register_callback(tool, event, started)
        for event in (events.PY_RETURN, events.PY_YIELD, events.PY_UNWIND):
            monitoring.register_callback(tool, event, ended)
        monitoring.set_events(tool, events.PY_THROW | events.PY_UNWIND)  # these cannot be local

    def _callbacks(self) -> tuple[Callable[..., None], Callable[..., None]]:
        trail, numbers, spans, source = self.trail, self.numbers, self.spans, self.places.source
        recent, log = trail.recent, trail.log
        repeats = 0

        def started(code: CodeType, _offset: int, _error: object = None) -> None:
            nonlocal repeats
            key = id(code)
            number = numbers.get(key)
            if number is None and source(code.co_filename):
                number = self.meet(_getframe(1))
            if key in spans:
                trail.enter(spans[key])
            if number in recent:
                repeats += 1
                if repeats > _REPEATS_BEFORE_REST and key not in spans:
                    # A hot function has nothing more to tell until the next span opens.
                    repeats = 0
                    self._arm(code, 0)
                    self._resting.append(code)
                    trail.use(number)
            elif number is not None:
                recent.add(number)
                log.append(number)

        def ended(code: CodeType, _offset: int, _value: object) -> None:
            if span := spans.get(id(code)):
                trail.leave(span)

        return started, ended

    def _wake(self) -> None:
        while self._resting:
            with contextlib.suppress(IndexError):  # another thread took the last one
                code = self._resting.pop()
                self._arm(code, self._both_ends if id(code) in self.spans else self._entries)

    def keep(self, code: CodeType, span: Span) -> None:
        super().keep(code, span)
        self._arm(code, self._both_ends)

    def on_exec(self, code: CodeType) -> None:
        super().on_exec(code)
        pending = [code] if self.places.source(code.co_filename) else []
        for each in pending:
            if id(each) not in self.numbers:
                self._arm(each, self._entries)
                pending += [value for value in each.co_consts if type(value) is CodeType]


class Profiler(Calls):
    """For Python 3.10 and 3.11. It leaves `sys.settrace` to debuggers and coverage."""

    def __init__(self, trail: Trail, places: Places) -> None:
        super().__init__(trail, places)
        numbers, spans, sources = self.numbers, self.spans, places.sources

        def profile(frame: FrameType, event: str, _argument: object) -> None:
            if event == "call":
                code = frame.f_code
                number = numbers.get(id(code))
                if number is None and sources.get(code.co_filename):
                    number = self.meet(frame)
                if id(code) in spans:
                    trail.enter(spans[id(code)])
                if number is not None:
                    trail.use(number)
            elif event == "return" and id(frame.f_code) in spans:
                trail.leave(spans[id(frame.f_code)])

        self._profile, self._has_started = profile, False

    def on_exec(self, code: CodeType) -> None:
        super().on_exec(code)
        if self.places.source(code.co_filename) and not self._has_started:
            self.is_intact()  # until now there was nothing to follow

    def is_intact(self) -> bool:
        """Python drops a profiler that raises, as at the recursion limit."""
        threading.setprofile(self._profile)
        current, had_started, self._has_started = _getprofile(), self._has_started, True
        if current is None:
            _setprofile(self._profile)
        return current is self._profile or not (had_started or current)


def follow_calls(trail: Trail, places: Places) -> Calls:
    if monitoring := getattr(sys, "monitoring", None):
        for tool in _FREE_TOOLS:
            if monitoring.get_tool(tool) is None:
                return Monitor(trail, places, monitoring, tool)
    return Profiler(trail, places)
