"""The death of a stock xdist worker: its test fails once, with the cause."""

from __future__ import annotations

from typing import Any

import pytest

from lanes.engine import pulse
from lanes.engine.parallel.xdist_bridge import do_not_repeat, pid_of
from lanes.engine.plan import Plan


class StockCrashes:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    @pytest.hookimpl(tryfirst=True)
    def pytest_handlecrashitem(self, crashitem: str, report: Any, sched: Any) -> None:
        do_not_repeat(sched, crashitem)
        cause = pulse.explain_death(self._plan.folder, pid_of(report.node), None)
        report.longrepr = f"{cause}\n{report.longrepr}"
