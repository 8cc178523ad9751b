"""Completing the report from the stages' results."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable, Sequence

from lanes.context import Run
from lanes.discovery import package_of
from lanes.report.model import SlowStep, TestResult
from lanes.report.slow import slow_limit, slow_threshold
from lanes.results import StageResults

_LANE_OF_TIER = {
    "long": "functional_long",
    "local_inference": "long_tests",
    "external_probe": "external_probe",
}


def assemble(run: Run, stages: Sequence[StageResults]) -> None:
    report = run.report
    report.slow_threshold = slow_threshold()
    if report.shard:
        plans = [plan for results in stages for plan in sorted(results.shard_plans)]
        report.shard.plan = "+".join(digest for digest, _ in plans)
        report.shard.size = sum(size for _, size in plans)

    @functools.cache
    def root_of(path: str) -> str:
        if package := package_of(run.project, path):
            return f"{run.project.settings.root}/{package}"
        return "/".join(path.split("/")[:-1][:2]) or "."

    for results in stages:
        paths = {nodeid: path for path, ids in results.planned.items() for nodeid in ids}
        for test in results.tests.values():
            test.path = paths.get(test.nodeid) or test.nodeid.partition("::")[0]
            test.root = root_of(test.path)
            report.tests.append(test)
    for step in report.slow:
        step.root = root_of(step.root)
    report.slow = slowest([*report.slow, *_slow_tests(report.tests)])
    if stages and "short" in (*run.lane.in_root, *run.lane.outside_root):
        report.notes += _left_out(stages[-1])


def _slow_tests(tests: Iterable[TestResult]) -> Iterable[SlowStep]:
    threshold = slow_threshold()
    for test in tests:
        if test.duration >= threshold:
            yield SlowStep("test", test.nodeid, test.duration, test.path, test.line, test.root)


def slowest(steps: Iterable[SlowStep]) -> list[SlowStep]:
    """Slowest first, and no more for each root than the limit."""
    kept, limit = [], slow_limit()
    counts: Counter[str] = Counter()
    for step in sorted(steps, key=lambda step: -step.duration):
        counts[step.root] += 1
        if counts[step.root] <= limit:
            kept.append(step)
    return kept


def _left_out(results: StageResults) -> list[str]:
    parts = []
    if files := len(results.long_files_left_out):
        parts.append(f"{files} long file{'s' * (files > 1)} (functional_long)")
    for tier, lane in _LANE_OF_TIER.items():
        if tests := results.count(f"{tier} left out"):
            parts.append(f"{tests} {tier} test{'s' * (tests > 1)} ({lane})")
    return [f"Left out: {', '.join(parts)}."] if parts else []
