"""The result of a run. `report.json` is this model, and every other report is a view of it."""

from __future__ import annotations

from typing import Literal

import msgspec

Outcome = Literal["passed", "failed", "error", "skipped", "xfailed", "xpassed"]


class TestResult(msgspec.Struct, omit_defaults=True, gc=False):
    nodeid: str
    outcome: Outcome
    duration: float
    """Set-up, call and teardown together, in seconds."""
    path: str = ""
    """The file that it was collected from, relative to the project folder."""
    line: int = 0
    root: str = ""
    """Its behaviour package's folder; outside one, the top of its path."""
    worker: str = ""
    start: float = 0.0
    """Seconds since the run began."""
    message: str = ""
    """One line on why it did not pass."""
    details: str = ""
    output: str = ""
    """What it printed. Kept for tests that did not pass and for inference tests."""
    properties: tuple[tuple[str, str], ...] = ()
    inference: bool = False
    long: bool = False
    """It ran although it belongs to no short lane."""
    flaky: bool = False
    """It failed, then passed on a retry. The message and details are the failure's."""
    runs: int = 1
    failures: int = 0
    """How many of its runs failed, under --retries or --repeat."""

    @property
    def has_failed(self) -> bool:
        return self.outcome in ("failed", "error")


class SlowStep(msgspec.Struct):
    """A test, or a fixture's set-up or teardown, at or above the slow threshold."""

    kind: Literal["test", "setup", "teardown"]
    name: str
    duration: float
    path: str
    line: int
    root: str


class Refusal(msgspec.Struct):
    method: str
    url: str
    nodeid: str = ""
    hint: str = ""
    """The closest declaration, or the line of configuration to add."""


class Evidence(msgspec.Struct):
    name: str
    path: str
    sha256: str


class ServiceSpan(msgspec.Struct):
    """Times are seconds since the run began."""

    name: str
    start: float
    ready: float | None = None
    stop: float | None = None
    log: str = ""


class Shard(msgspec.Struct):
    index: int
    count: int
    plan: str = ""
    """A digest of how the whole lane was divided, which every shard must share."""
    size: int = 0
    """The number of tests in the whole lane."""
    project: str = ""
    """The folder that the paths in its coverage data start with."""


class Report(msgspec.Struct, kw_only=True):
    version: int = 1
    lane: str
    exit_code: int = 1
    network: str = "none"
    network_reason: str = ""
    """Why `auto` could not seal."""
    started: float
    """Seconds since the epoch."""
    duration: float = 0.0
    commit: str | None = None
    hash_seed: str = ""
    slow_threshold: float = 3.0
    shard: Shard | None = None
    tests: list[TestResult] = []
    collection_errors: list[TestResult] = []
    skipped_files: list[TestResult] = []
    """Those that skipped themselves as a whole, as by `importorskip`."""
    refused: list[Refusal] = []
    evidence: list[Evidence] = []
    services: list[ServiceSpan] = []
    slow: list[SlowStep] = []
    problems: list[str] = []
    """Why the lane failed, where no test or refusal says so."""
    notes: list[str] = []
    """What the summary says besides, such as what was left out."""

    def causes(self) -> list[str]:
        """What failed the lane, other than its tests."""
        refusals = (f"Refused {r.method} {r.url} ({r.nodeid})" for r in self.refused)
        return [*self.problems, *refusals]
