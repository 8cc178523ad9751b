"""The death of a stock xdist worker: its test fails once, with the cause, or else the run fails."""

from __future__ import annotations

from typing import Any

import pytest

from lanes.engine import pulse
from lanes.engine.parallel.xdist_bridge import do_not_repeat, pid_of
from lanes.engine.plan import EventLog, Plan


class StockCrashes:
    def __init__(self, plan: Plan, events: EventLog) -> None:
        self._plan, self._events = plan, events
        self._died_outside_tests: set[str] = set()

    def pytest_testnodedown(self, node: Any) -> None:
        status = getattr(node, "workeroutput", {}).get("exitstatus")  # none if it died
        if status in (None, pytest.ExitCode.INTERNAL_ERROR):
            self._died_outside_tests.add(node.gateway.id)

    def pytest_internalerror(self) -> None:
        """xdist prints a worker's, and may end without hearing from that worker again."""
        self._died_outside_tests.add("internal error")

    @pytest.hookimpl(tryfirst=True)
    def pytest_handlecrashitem(self, crashitem: str, report: Any, sched: Any) -> None:
        self._died_outside_tests.discard(report.node.gateway.id)
        do_not_repeat(sched, crashitem)
        cause = pulse.explain_death(self._plan.folder, pid_of(report.node), None)
        report.longrepr = f"{cause}\n{report.longrepr}"

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """xdist would say that there was no test, which --changed takes for good news."""
        if names := ", ".join(sorted(self._died_outside_tests)):
            self._events.add("problem", f"A worker crashed outside any test ({names}); see above.")
            if session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
