"""Time limits, inside a process that runs tests. The supervisor's watchdog is the other half."""

from __future__ import annotations

import faulthandler
import os
import signal
import sys
import traceback
from collections.abc import Generator
from types import FrameType

import pytest

from lanes.engine import pulse
from lanes.engine.plan import Plan

MIN_SECONDS_OUTSIDE_TESTS = 120.0
EXIT_SECONDS = 10.0
_DEBUGGER_MODULES = ("pydevd", "_pydevd", "debugpy", "bdb", "pdb", "ipdb", "pudb")


class Timeout(pytest.fail.Exception):  # type: ignore[name-defined,misc]
    """No Exception, so a test's retry loop does not swallow it, yet fixtures know to tidy up."""


class Limits:
    current: Limits | None = None

    def __init__(self, plan: Plan) -> None:
        Limits.current = self
        self._default = plan.timeout
        self._limit = 0.0
        self._is_debugging = False
        self._in_test = False
        self._has_expired = False
        self._unreported = ""
        self._pulse = pulse.Pulse(plan.folder, os.getpid())
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        self._stacks = os.open(pulse.stack_file(plan.folder, os.getpid()), flags)
        signal.signal(pulse.SIGNAL, self._on_signal)
        # This writes the stack even where Python never gets to run the handler above.
        faulthandler.register(pulse.SIGNAL, self._stacks, all_threads=True, chain=True)
        self.outside_tests()

    def outside_tests(self) -> None:
        """Imports and session teardown are bounded too, but a tight test limit is not theirs."""
        self._start(self._default and max(self._default, MIN_SECONDS_OUTSIDE_TESTS))

    def pause(self) -> None:
        self._start(0)

    def exiting(self) -> None:
        """Python waits at exit for the threads and multiprocessing children that tests leaked."""
        self._start(EXIT_SECONDS)

    def _start(self, limit: float) -> None:
        self._limit = 0 if self._is_debugging else limit
        self._pulse.beat(self._limit)

    def _on_signal(self, _number: int, frame: FrameType | None) -> None:
        __tracebackhide__ = True
        if not self._pulse.is_expired or _debugger_is_attached():
            os.ftruncate(self._stacks, 0)
            self._pulse.beat(self._limit)
        elif self._in_test and not self._has_expired:  # otherwise the supervisor kills us
            self._has_expired = True
            message = f"exceeded the timeout of {self._limit:g} s"
            self._unreported = f"Timeout: {message}\n{''.join(traceback.format_stack(frame, 15))}"
            self._pulse.beat(min(max(self._limit, 2.0), 30.0))  # for its teardown
            # Raised in pytest's own bookkeeping, it would end the whole session.
            if any(f.f_code.co_name == "from_call" for f, _ in traceback.walk_stack(frame)):
                raise Timeout(message)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._start(self._limit_of(item))
        self._in_test = True
        try:
            return (yield)
        finally:
            self._in_test = False
            self.outside_tests()
            if self._has_expired:
                self._has_expired, self._unreported = False, ""
                os.ftruncate(self._stacks, 0)

    def _limit_of(self, item: pytest.Item) -> float:
        marker = item.get_closest_marker("timeout")
        if marker is None:
            return self._default
        try:
            seconds = float(
                [*marker.args, marker.kwargs.get("timeout", marker.kwargs.get("seconds"))][0]
            )
        except (TypeError, ValueError):
            return self._default
        if seconds and item.config.pluginmanager.has_plugin("timeout"):
            # pytest-timeout acts on the same marker. It goes first, and we remain the backstop.
            is_call_only = marker.kwargs.get("func_only") or item.config.getini("timeout_func_only")
            return self._default and seconds + self._default if is_call_only else seconds + 2
        return seconds

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self._unreported:  # it fails even if it caught the timeout, or is marked xfail
            if not (report.failed and call.excinfo and call.excinfo.type is Timeout):
                report.outcome, report.longrepr = "failed", self._unreported
                vars(report).pop("wasxfail", None)
            self._unreported = ""
        return report

    def pytest_collectstart(self) -> None:
        self.outside_tests()

    def pytest_enter_pdb(self) -> None:
        self._is_debugging = True
        self.pause()

    def pytest_configure(self, config: pytest.Config) -> None:
        if config.getoption("usepdb", False) or config.getoption("trace", False):
            self.pytest_enter_pdb()


def _debugger_is_attached() -> bool:
    tracer = sys.gettrace()
    if sys.version_info >= (3, 12) and sys.monitoring.get_tool(sys.monitoring.DEBUGGER_ID):
        return True
    return str(getattr(tracer, "__module__", "")).startswith(_DEBUGGER_MODULES)
