"""--retries and --repeat. Each attempt is a fresh pytest, so nothing of the last one lingers."""

from __future__ import annotations

from lanes.context import Run
from lanes.interrupts import Interrupts
from lanes.invocation import run_stage
from lanes.plan import Options
from lanes.results import StageResults
from lanes.verdict import stage_fault


def run_attempts(run: Run, options: Options, interrupts: Interrupts, results: StageResults) -> None:
    """Run a stage as often as the options say, leaving one result for each test."""
    run_stage(run, results.stage, options, interrupts, results)
    if results.coverage_file:
        run.inputs["appends_coverage"] = True
    attempts = options.retries + options.repeat - 1
    for test in results.tests.values() if attempts else ():
        test.failures = int(test.has_failed)
    for attempt in range(1, attempts + 1):
        failed = {nodeid for nodeid, test in results.tests.items() if test.has_failed}
        is_whole = results.tests and not results.missing() and results.status in (0, 1)
        if interrupts.count or not is_whole or (options.retries and not failed):
            return
        if options.retries:
            print(f"lanes: retry {attempt} of {attempts}, for {len(failed)} test(s)", flush=True)
            by_path = {
                path: list(failed.intersection(ids)) for path, ids in results.planned.items()
            }
            run.inputs["retried"] = {path: ids for path, ids in by_path.items() if ids}
        else:
            print(f"lanes: run {attempt + 1} of {options.repeat}", flush=True)
        again = StageResults(run, results.stage)
        try:
            run_stage(run, results.stage, options, interrupts, again)
        finally:
            run.inputs.pop("retried", None)
        if not interrupts.count and (fault := stage_fault(run, again)) and fault[1]:
            run.report.problems.append(f"Attempt {attempt + 1}: {fault[1]}")
        _absorb(results, again, is_retry=bool(options.retries))


def _absorb(results: StageResults, again: StageResults, is_retry: bool) -> None:
    for nodeid, latest in again.tests.items():
        latest.failures = int(latest.has_failed)
        test = results.tests.setdefault(nodeid, latest)
        if test is latest:
            continue
        if not is_retry and latest.has_failed and not test.has_failed:
            test, latest = latest, test
            results.tests[nodeid] = test
        test.runs, test.failures = test.runs + latest.runs, test.failures + latest.failures
        if is_retry and latest.outcome == "passed":  # a skip on retry clears nothing
            test.outcome, test.flaky = "passed", True
    if is_retry and again.status == 0:
        results.status = 0
