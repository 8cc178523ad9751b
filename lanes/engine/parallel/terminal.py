"""Sparing pytest's terminal reporter the work that nobody would see."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import pytest

from lanes.engine.parallel.hooks import foreign


def mute(config: pytest.Config) -> None:
    """A worker's output is discarded, but hooks may still read its reporter's `stats`."""
    reporter: Any = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None:
        return
    # Each report that is kept slows every later sweep of the heap.
    endings = ("pytest_sessionfinish", "pytest_terminal_summary", "pytest_unconfigure")
    keeps_all = any(any(foreign(getattr(config.hook, name))) for name in endings)

    def count(report: pytest.TestReport) -> None:
        is_plain = type(report) is pytest.TestReport and not hasattr(report, "wasxfail")
        # It is the reporter that fails a test whose subtest has failed.
        if not (is_plain and report.passed) or "failed" in reporter.stats:
            reporter.pytest_runtest_logreport(report)
        elif keeps_all or report.when == "call":
            reporter.stats.setdefault("passed" if report.when == "call" else "", []).append(report)

    replacements = {"pytest_runtest_logreport": count, "pytest_runtest_logstart": lambda *_: None}
    for name, function in replacements.items():
        for hook in getattr(config.hook, name).get_hookimpls():
            if hook.plugin is reporter:
                hook.function = function


@contextlib.contextmanager
def flushing_once(reporter: Any) -> Iterator[None]:
    """One write for a batch of progress dots, not one for each."""
    if reporter is None:
        yield
        return
    reporter.flush = lambda: None
    try:
        yield
    finally:
        del reporter.flush
        reporter.flush()
