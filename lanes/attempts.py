"""--retries and --repeat. Each attempt is a fresh pytest, so nothing of the last one lingers."""

from __future__ import annotations

import itertools

from lanes.context import Run
from lanes.interrupts import Interrupts
from lanes.invocation import run_stage
from lanes.plan import Options
from lanes.results import StageResults
from lanes.verdict import stage_fault


def run_attempts(run: Run, options: Options, interrupts: Interrupts, results: StageResults) -> None:
    """Run a stage as often as the options say, leaving one result for each test."""
    run.inputs["may_retry"] = bool(options.retries)
    run_stage(run, results.stage, options, interrupts, results)
    if not options.retries and options.repeat == 1:
        return
    run.inputs["appends_coverage"] = bool(results.coverage_file)
    for test in results.tests.values():
        test.failures = int(test.has_failed)
    for attempt in itertools.count(2):
        is_sound = results.tests and results.status in (0, 1)
        if interrupts.count or not is_sound or (results.missing() and not results.is_cut_short):
            return
        if options.retries and (wanted := _to_retry(results, options.retries)):
            print(f"lanes: attempt {attempt}, for {len(wanted)} test(s)", flush=True)
            found = {path: list(wanted.intersection(ids)) for path, ids in results.planned.items()}
            run.inputs["retried"] = {path: ids for path, ids in found.items() if ids}
        elif attempt <= options.repeat and not results.is_cut_short:
            print(f"lanes: run {attempt} of {options.repeat}", flush=True)
        else:
            return
        again = StageResults(run, results.stage)
        try:
            run_stage(run, results.stage, options, interrupts, again)
        finally:
            run.inputs.pop("retried", None)
        _absorb(results, again, is_retry=bool(options.retries))
        fault = stage_fault(run, again)
        if not again.tests or (fault and fault[1] and not again.is_cut_short):
            if not interrupts.count:
                cause = fault[1] if fault else "its tests were not found again"
                run.report.problems.append(f"Attempt {attempt}: {cause}")
            return


def _to_retry(results: StageResults, retries: int) -> set[str]:
    """The failures that have a chance left, and what -x kept from running if they all have."""
    failed = {nodeid for nodeid, test in results.tests.items() if test.has_failed}
    # A failed teardown may be that of a wider fixture, which the test alone would not set up.
    hopeful = {n for n in failed - results.failed_teardowns if results.tests[n].runs <= retries}
    if results.is_cut_short:
        return hopeful.union(results.missing()) if hopeful == failed else set()
    return hopeful


def _absorb(results: StageResults, again: StageResults, is_retry: bool) -> None:
    results.failed_teardowns |= again.failed_teardowns
    results.is_cut_short = again.is_cut_short
    for nodeid, latest in again.tests.items():
        latest.failures = int(latest.has_failed)
        test = results.tests.setdefault(nodeid, latest)
        if test is latest:
            results.finished.append(nodeid)
            continue
        if not is_retry and latest.has_failed and not test.has_failed:
            test, latest = latest, test
            results.tests[nodeid] = test
        test.runs, test.failures = test.runs + latest.runs, test.failures + latest.failures
        if is_retry and latest.outcome == "passed":  # a skip on retry clears nothing
            test.outcome, test.flaky = "passed", True
    if is_retry and again.status == 0:
        results.status = 0
