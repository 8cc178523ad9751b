"""Explaining the death of a stock xdist worker, which xdist only calls a crash."""

from __future__ import annotations

from typing import Any

import pytest

from lanes.engine import pulse
from lanes.engine.plan import Plan


class StockCrashes:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    @pytest.hookimpl(tryfirst=True)
    def pytest_handlecrashitem(self, report: Any) -> None:
        from lanes.engine.parallel.xdist_bridge import pid_of

        cause = pulse.explain_death(self._plan.folder, pid_of(report.node), None)
        report.longrepr = f"{cause}\n{report.longrepr}"
