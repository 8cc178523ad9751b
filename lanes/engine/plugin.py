"""The plugin that every pytest process of a lane loads. It registers the parts that each needs.

PYTEST_DONT_REWRITE: this module is imported before pytest starts.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Generator

import pytest

from lanes.engine.limits import Limits
from lanes.engine.plan import OPTION, EventLog, Plan
from lanes.engine.recorder import Recorder
from lanes.engine.selection import Selection
from lanes.engine.slow import SlowFixtures

PLAN = pytest.StashKey[Plan]()
EVENTS = pytest.StashKey[EventLog]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(OPTION, type=Plan.parse, help="set by `lanes run`")


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser
) -> Generator[None, object, object]:
    plan = early_config.stash[PLAN] = early_config.known_args_namespace.lanes_plan
    events = early_config.stash[EVENTS] = EventLog(plan)
    early_config.add_cleanup(events.close)
    selection = Selection(plan, events)
    selection.lead_to_conftests(early_config)
    register = early_config.pluginmanager.register
    if _is_supervised(plan):
        register(Limits(plan), "lanes-limits")
    register(SlowFixtures(plan, events), "lanes-slow-fixtures")
    result = yield
    selection.note_if_whole(parser)
    register(selection, "lanes-selection")  # last, so that its wrapper is around the project's
    return result


def _is_supervised(plan: Plan) -> bool:
    """A socket worker is not, even on this machine. And only a main thread can handle signals."""
    scratch = f"{os.path.dirname(plan.folder)}/"
    is_ours = any(str(entry).startswith(scratch) for entry in sys.path)
    return is_ours and threading.current_thread() is threading.main_thread()


def pytest_configure(config: pytest.Config) -> None:
    if not hasattr(config, "workerinput"):
        recorder = Recorder(config.stash[PLAN], config.stash[EVENTS], config)
        config.pluginmanager.register(recorder, "lanes-recorder")


def pytest_sessionstart(session: pytest.Session) -> None:
    if Limits.current and session.config.pluginmanager.has_plugin("dsession"):
        Limits.current.pause()  # a controller waits for workers, which have limits of their own
        if not session.config.pluginmanager.has_plugin("lanes-controller"):
            from lanes.engine.stock import StockCrashes

            stash = session.config.stash
            session.config.pluginmanager.register(StockCrashes(stash[PLAN], stash[EVENTS]))


class _Untouched(int):
    """An exit status that no hook has assigned."""


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_sessionfinish(session: pytest.Session) -> Generator[None, object, object]:
    """A retry may clear a failed test, but not a hook's objection to the session as a whole."""
    if session.exitstatus != 1 or not session.config.stash[PLAN].read_input("may_retry"):
        return (yield)
    session.exitstatus = _Untouched(1)
    result = yield
    if not isinstance(session.exitstatus, _Untouched) and session.exitstatus:
        session.config.stash[EVENTS].add("problem", "A pytest_sessionfinish hook failed the run.")
    return result
