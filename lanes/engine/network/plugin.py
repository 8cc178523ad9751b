"""Notes which test each pytest process is in, so that the supervisor can attribute refusals.

PYTEST_DONT_REWRITE: it has no assertions, and rewriting costs start-up time.
"""

from __future__ import annotations

import os

import pytest

from lanes.engine.network import journal

MARKER = "expect_refusal"


class Timeline:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.pid = self.path = ""

    def enter(self, nodeid: str, *expected: str) -> None:
        # Not known in advance, since a worker may be forked after its plugins are loaded.
        pid = journal.own_pids().partition(" ")[0]
        if pid != self.pid:
            self.pid, self.path = pid, f"{self.folder}/{journal.TESTS}/{pid}"
            os.environ[journal.WORKER_VARIABLE] = pid
        journal.append(self.path, nodeid, *expected)

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.File):
            self.enter(collector.nodeid)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self) -> None:
        self.enter("")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        patterns = [str(text) for mark in item.iter_markers(MARKER) for text in mark.args or "*"]
        self.enter(item.nodeid, *patterns)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self.enter("")


def pytest_configure(config: pytest.Config) -> None:
    if folder := os.environ.get(journal.FOLDER_VARIABLE):
        config.pluginmanager.register(Timeline(folder), "lanes-network-timeline")
