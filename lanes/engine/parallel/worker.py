"""A worker's life: load the project, collect its share, run what the controller deals."""

from __future__ import annotations

import gc
import os
import sys
import warnings
from collections.abc import Generator
from typing import Any

import pytest

from lanes.engine import pytest_bridge
from lanes.engine.heap import collector_resting, sweep_if_young
from lanes.engine.limits import Limits
from lanes.engine.parallel import hooks, terminal, xdist_bridge
from lanes.engine.parallel.collection import Collection, apply_changes
from lanes.engine.parallel.link import Cursor, FrameReader, frame
from lanes.engine.parallel.pool import Seat
from lanes.engine.parallel.warnings import pack_warning
from lanes.engine.plan import Plan


class _Later(pytest.Item):
    """Stands for a next test that is not known yet, so that only session fixtures are kept."""

    def runtest(self) -> None:
        raise NotImplementedError


class Worker:
    def __init__(self, plan: Plan, seat: Seat) -> None:
        self._plan, self._seat = plan, seat
        self._orders = FrameReader(seat.orders)
        self._bell = open(seat.bell, "wb", buffering=0)  # noqa: SIM115 - closed by main
        self._journal = open(seat.file(plan, "journal"), "ab", buffering=0)  # noqa: SIM115
        self._getpid, self._pid = os.getpid, os.getpid()
        self._unsent: list[tuple[Any, ...]] = []
        self._queue: list[pytest.Item] = []
        self._last: pytest.Item | None = None
        self._is_quiet = False

    def main(self, arguments: list[str]) -> int:
        output = os.open(
            self._seat.file(self._plan, "output"), os.O_WRONLY | os.O_CREAT | os.O_APPEND
        )
        nothing = os.open(os.devnull, os.O_RDWR)
        for source, target in ((nothing, 0), (nothing, 1), (output, 2)):
            os.dup2(source, target)
        self._resting = collector_resting()
        self._resting.__enter__()  # until collection ends
        try:
            return int(pytest.main(arguments, [self]))
        finally:
            sys.stdout.flush()
            os.dup2(output, 1)  # for what exit handlers print
            for file in (self._orders, self._bell, self._journal):
                file.close()
            if Limits.current:
                Limits.current.exiting()

    def _send(self, *event: Any, ring: bool = False) -> None:
        self._leave_if_forked(has_failed=True)
        self._unsent.append(event)
        events, self._unsent = self._unsent, []
        data = memoryview(frame(events))
        while data:
            data = data[self._journal.write(data) :]
        if ring:
            self._bell.write(b"!")

    def _leave_if_forked(self, has_failed: bool) -> None:
        """A test forked, and its child has come back into pytest."""
        if self._getpid() != self._pid:
            os._exit(int(has_failed))

    def _receive(self) -> Any:
        """The next order, or None if the controller has gone."""
        if Limits.current:
            Limits.current.pause()
        order = self._orders.wait()
        if Limits.current:
            Limits.current.outside_tests()
        return order

    def _receive_or_leave(self) -> Any:
        if (order := self._receive()) is None:
            os._exit(0)
        return order

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(
        self, early_config: pytest.Config
    ) -> Generator[None, object, object]:
        _, variables, count = self._receive_or_leave()
        os.environ.update(variables)
        early_config.known_args_namespace.numprocesses = count  # pytest-cov reads it
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        _, workerinput, basetemp, owners, old_variables, new_variables = self._receive_or_leave()
        apply_changes(old_variables, new_variables)  # a stock worker would have inherited them
        xdist_bridge.become_worker(config, workerinput, basetemp)
        config.option.tx = []
        self._config: Any = config
        self._cursor = Cursor(self._seat.file(self._plan, "cursor"))
        self._collection = Collection(
            self._plan, owners, lambda path: self._send("importing", path)
        )
        config.pluginmanager.register(self._collection, "lanes-collection")
        return (yield)

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session
        self._send("ready")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._unsent.append(("collected", self._collection.summary(session)))
        self._resting.__exit__(None, None, None)
        terminal.mute(session.config)
        self._later = _Later.from_parent(session, name="later")
        # Such a hook must be given the real `nextitem`, so commit to it in advance.
        self._commits_ahead = hooks.watches_teardown(session.config)
        item = self._take()
        while item is not None:
            upcoming = self._take(can_wait=False) if self._commits_ahead else self._peek()
            self._tear_down_for(item)
            self._last = item
            session.config.hook.pytest_runtest_protocol(item=item, nextitem=upcoming)
            self._send("completed")
            if session.shouldfail or session.shouldstop:
                break
            item = upcoming if self._commits_ahead else self._take()
        self._tear_down_for(None)
        return True

    def _peek(self) -> pytest.Item:
        following = self._queue[self._position + 1 : self._position + 2]
        return following[0] if following else self._later

    def _take(self, can_wait: bool = True) -> pytest.Item | None:
        while (position := self._cursor.take()) is None:
            if can_wait:
                self._tear_down_for(self._later)
            self._send("idle", can_wait, ring=True)
            match self._receive():
                case ("run", kept, tests):
                    self._queue[kept:] = [self._collection.items[path][i] for path, i in tests]
                case ("collect", paths, is_trial):
                    self._collect_more(paths, is_trial)
                case _:
                    return None
        self._position = position
        return self._queue[position]

    def _collect_more(self, paths: list[str], is_trial: bool) -> None:
        """A trial's errors are not the suite's: its files stay with the worker that has them."""
        session, options = self._session, self._config.option
        failures, limit = session.testsfailed, options.maxfail
        self._is_quiet, options.maxfail = is_trial, 0
        found = self._collection.extend(session, paths)
        self._is_quiet, options.maxfail = False, limit
        if is_trial:
            session.testsfailed = failures
        self._unsent.append(("collected", found))

    def _tear_down_for(self, upcoming: pytest.Item | None) -> None:
        """Finish the last test's teardown, where the test expected after it is not coming."""
        item, session = self._last, self._session
        if item is None or not pytest_bridge.holds_fixtures_beyond(session, upcoming):
            return
        with pytest_bridge.capturing_teardown(item):
            call = pytest.CallInfo.from_call(
                lambda: pytest_bridge.tear_down_for(session, upcoming),
                when="teardown",
                reraise=(KeyboardInterrupt, pytest.exit.Exception),
            )
        if call.excinfo:
            report = item.ihook.pytest_runtest_makereport(item=item, call=call)
            item.ihook.pytest_runtest_logreport(report=report)

    def pytest_runtest_logstart(self, nodeid: str, location: object) -> None:
        self._unsent.append(("logstart", nodeid, location))

    def pytest_runtest_logfinish(self, nodeid: str, location: object) -> None:
        self._unsent.append(("logfinish", nodeid, location))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._leave_if_forked(report.failed)
        data = self._config.hook.pytest_report_to_serializable(config=self._config, report=report)
        if report.when == "teardown" and report.passed:  # "completed" follows at once
            self._unsent.append(("report", data))
        else:
            self._send("report", data, ring=report.failed)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed and not self._is_quiet:
            hook = self._config.hook
            self._send(
                "collectreport",
                hook.pytest_report_to_serializable(config=self._config, report=report),
            )

    def pytest_warning_recorded(
        self, warning_message: warnings.WarningMessage, when: str, nodeid: str, location: object
    ) -> None:
        if not self._is_quiet:
            self._unsent.append(("warning", pack_warning(warning_message), when, nodeid, location))

    def pytest_internalerror(self, excrepr: object) -> None:
        self._send("internal_error", str(excrepr), ring=True)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._send("interrupted", excinfo.exconly(), ring=True)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, exitstatus: int) -> Generator[None, object, object]:
        session, error = self._session, sys.exc_info()[1]
        output = self._config.workeroutput
        output.update(
            exitstatus=int(exitstatus), shouldfail=session.shouldfail, shouldstop=session.shouldstop
        )
        if isinstance(error, pytest.UsageError):
            output["usage_error"] = [str(message) for message in error.args]
        result = yield
        self._send("finished", output, ring=True)
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_unconfigure(self) -> Generator[None, object, object]:
        sweep_if_young()
        result = yield
        gc.freeze()  # pytest has just swept up the tests' garbage, and would sweep once more
        return result
