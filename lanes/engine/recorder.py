"""Telling the supervisor what was planned and how each test ended. The supervisor judges."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator, Iterable, Sequence
from typing import Any

import pytest

from lanes.engine.plan import SEVERITY, EventLog, Plan

MAX_TEXT = 200_000


class Recorder:
    """Runs where every report arrives: in the controller, or in the only process."""

    def __init__(self, plan: Plan, events: EventLog, config: pytest.Config) -> None:
        self._plan, self._events, self._config = plan, events, config
        self._open: dict[tuple[str, str], dict[str, Any]] = {}
        self._runs_tests = False

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session
        self._runs_tests = not self._config.pluginmanager.has_plugin("dsession")
        plugin = self._config.pluginmanager.get_plugin("_cov")
        if controller := getattr(plugin, "cov_controller", None):
            self._events.add("coverage", os.path.abspath(controller.cov.config.data_file))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Generator[None, object, object]:
        result = yield
        self._announce((self._plan.relative(item.path), item.nodeid) for item in session.items)
        return result

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        if not self._config.pluginmanager.has_plugin("lanes-controller"):  # which tells more
            self._announce((self._path_of(nodeid), nodeid) for nodeid in ids)

    def _announce(self, tests: Iterable[tuple[str, str]]) -> None:
        by_path: dict[str, list[str]] = {}
        for path, nodeid in tests:
            by_path.setdefault(path, []).append(nodeid)
        for path, ids in by_path.items():
            self._events.add("planned", path, ids, None)

    def _path_of(self, nodeid: str) -> str:
        return self._plan.relative(f"{self._config.rootpath}/{nodeid.partition('::')[0]}")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            result = {"nodeid": report.nodeid, "outcome": "error", "duration": 0.0}
            result |= {"path": self._path_of(report.nodeid), **_explain(report)}
            self._events.add("collection_error", result)
        elif report.skipped:
            result = {"nodeid": report.nodeid, "outcome": "skipped", "duration": 0.0}
            self._events.add("skipped_file", result | {"message": _message(report)})

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        if self._runs_tests:  # if this process dies, the supervisor must know during which test
            is_last_chance = self._session.testsfailed + 1 == self._config.option.maxfail
            self._events.add("started", nodeid, os.getpid(), is_last_chance)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        node = getattr(report, "node", None)
        key = (report.nodeid, node.gateway.id if node else "main")
        result = self._open.get(key)
        if result is None:
            result = self._open[key] = {
                "nodeid": key[0],
                "worker": key[1],
                "outcome": None,
                "duration": 0.0,
                "start": report.start,
                "line": (report.location[1] + 1) if report.location[1] is not None else 0,
            }
        is_subtest = hasattr(report, "context")
        if not is_subtest:
            result["duration"] += report.duration
        outcome = _outcome_of(report, is_subtest)
        if outcome and SEVERITY.index(outcome) >= SEVERITY.index(result["outcome"] or "passed"):
            details = result.get("details")
            result["outcome"] = outcome
            if outcome != "passed":
                result |= {**_explain(report), "message": result.get("message") or _message(report)}
            if details:
                result["details"] = f"{details}\n\n{result['details']}"[:MAX_TEXT]
        elif outcome == "error":
            result["details"] += f"\n\n{_explain(report)['details']}"
        if report.when == "teardown" and report.failed:
            self._events.add("teardown_failed", report.nodeid)
        if report.when not in ("setup", "call"):
            self._close(self._open.pop(key), report)

    def _close(self, result: dict[str, Any], last: pytest.TestReport) -> None:
        if result["outcome"] is None:  # set up but never called, as under --setup-only
            return
        if "local_inference" in last.keywords:
            result["inference"] = True
        if self._plan.long_marker in last.keywords:
            result["long"] = True
        if last.sections and (result["outcome"] in ("failed", "error") or "inference" in result):
            result["output"] = _output(last)
        if last.user_properties:
            result["properties"] = [
                (_printable(str(name)), _printable(str(value)))
                for name, value in last.user_properties
            ]
        self._events.add("test", result)

    def pytest_keyboard_interrupt(self) -> None:
        self._events.add("interrupted")

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, object, object]:
        if isinstance(error := sys.exc_info()[1], pytest.UsageError):
            self._events.add("usage_error", _printable("\n".join(map(str, error.args))))
        for result in self._open.values():  # interrupted between its call and its teardown
            if result["outcome"] in ("failed", "error"):
                self._events.add("test", result)
        self._events.add("ending", bool(self._config.option.maxfail and session.shouldfail))
        return (yield)


def _outcome_of(report: pytest.TestReport, is_subtest: bool) -> str | None:
    if report.failed:
        return "error" if report.when in ("setup", "teardown") else "failed"
    if is_subtest or report.when == "teardown":
        return None
    if report.skipped:
        return "xfailed" if hasattr(report, "wasxfail") else "skipped"
    if report.passed and report.when == "call":
        return "xpassed" if hasattr(report, "wasxfail") else "passed"
    return None


def _explain(report: pytest.TestReport | pytest.CollectReport) -> dict[str, str]:
    details = _printable(report.longreprtext) if report.failed else ""
    if hasattr(report, "node"):  # pytest opens it with a line about the worker
        details = details.partition("\n")[2].lstrip("\n")
    return {"message": _message(report), "details": details}


def _message(report: pytest.TestReport | pytest.CollectReport) -> str:
    if isinstance(report.longrepr, tuple):
        text = report.longrepr[2].removeprefix("Skipped: ")
    elif not report.failed:
        text = getattr(report, "wasxfail", "")
    elif crash := getattr(report.longrepr, "reprcrash", None):
        text = crash.message
    else:
        lines = str(report.longrepr).splitlines()
        text = next((line[1:] for line in lines if line.startswith("E ")), "\n".join(lines))
    return _printable(text.strip().partition("\n")[0][:500])


def _output(report: pytest.TestReport) -> str:
    return _printable("".join(f"--- {title} ---\n{text}\n" for title, text in report.sections))


def _printable(text: str) -> str:
    if len(text) > MAX_TEXT:
        text = f"{text[: MAX_TEXT // 2]}\n[cut]\n{text[-MAX_TEXT // 2 :]}"
    return text.encode(errors="backslashreplace").decode()
