"""Deciding a lane's exit code from what really ran. pytest's own code can only make it worse."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from lanes.context import Run
from lanes.discovery import collectable_files
from lanes.engine.paths import is_long_file
from lanes.errors import Exit
from lanes.plan import Options
from lanes.pytest_settings import read_pytest_settings
from lanes.report.model import TestResult
from lanes.results import StageResults

_PYTEST_CONTENT = (0, 5)
_PYTEST_USAGE_ERROR = 4
_NARROWING = re.compile(r"@|-[a-z]*[km]|--(deselect|ignore|lf|last-failed|sw|stepwise)")


def is_narrowed(run: Run, options: Options) -> bool:
    """Whether the command line may ask for less than the whole lane. Only pytest knows for sure."""
    return any(
        _NARROWING.match(word)
        or (word and os.path.exists(run.project.path / word.partition("::")[0]))
        for word in options.pytest_arguments
    )


def stage_fault(run: Run, results: StageResults) -> tuple[Exit, str] | None:
    """Why a stage did not pass. The text is empty where failed tests say it all."""
    status = results.status
    if results.usage_error:
        if "not found: " in results.usage_error or "found no collectors" in results.usage_error:
            if not run.report.collection_errors:
                return Exit.NO_TESTS, f"{results.usage_error}. Check the path or test name."
        else:
            return Exit.USAGE, f"pytest: {results.usage_error}"
    has_failure = any(test.has_failed for test in results.tests.values())
    missing = results.missing()
    if missing and not results.tests and status == 0 and not results.was_interrupted:
        return Exit.NO_TESTS, "pytest was told not to run the tests, as by --collect-only."
    if missing and results.is_cut_short:
        return Exit.FAILED, f"Stopped by -x or --maxfail, so {len(missing)} test(s) did not run."
    if missing:
        shown = ", ".join(missing[:3]) + (", ..." if len(missing) > 3 else "")
        return Exit.FAILED, f"{len(missing)} planned test(s) have no result: {shown}"
    if has_failure or run.report.collection_errors:
        return Exit.FAILED, ""
    if status == _PYTEST_USAGE_ERROR:
        return Exit.USAGE, "pytest refused its arguments or configuration; see above."
    if status not in _PYTEST_CONTENT or results.was_interrupted:
        return Exit.FAILED, f"No test failed, but pytest ended with status {status}; see above."
    if not results.has_ended:
        return Exit.FAILED, "pytest ended before it had run a session; see above."
    return None


def lane_fault(
    run: Run, options: Options, stages: Sequence[StageResults]
) -> tuple[Exit, str] | None:
    """Why a lane whose stages all passed is still not green."""
    main = stages[-1]
    narrowed = is_narrowed(run, options) and not main.is_whole_lane
    if not narrowed and (cause := _why_long_tests_vanished(run, main)):
        return Exit.USAGE, cause
    is_shard_of_nothing = options.shard and not any(n for s in stages for _, n in s.shard_plans)
    if run.may_be_empty and not is_shard_of_nothing:
        return None
    if not narrowed:
        for results in stages[: None if run.opted_in else -1]:
            if len(stages) > 1 and not results.tests:
                return Exit.NO_TESTS, f"The {results.stage.name} stage holds no test."
    if not any(results.tests for results in stages) and not run.report.skipped_files:
        what = "selection" if narrowed else f"{run.lane.name} lane"
        return Exit.NO_TESTS, f"The {what} holds no test. `lanes list {run.lane.name}` says why."
    tests = [test for results in stages for test in results.tests.values()]
    cause = why_nothing_was_proved(tests, run.opted_in)
    return (Exit.NO_TESTS, cause) if cause else None


def why_nothing_was_proved(tests: Sequence[TestResult], needs_inference: bool) -> str:
    inference = {test.outcome for test in tests if test.inference}
    if needs_inference and inference and inference <= {"skipped", "xfailed"}:
        return "Every inference test was skipped or expected to fail, so none passed."
    return "Every test was skipped." if all(test.outcome == "skipped" for test in tests) else ""


def _why_long_tests_vanished(run: Run, results: StageResults) -> str:
    stage = results.stage
    if run.lane.name != "functional_long" or stage.markers or results.count("long kept"):
        return ""
    if lost := results.count("long lost"):
        return (
            f"All {lost} long test(s) were deselected, by -m, -k or --deselect in pytest's addopts,"
            " PYTEST_ADDOPTS or the lane's args, or by a hook. Remove that filter: the short lanes"
            " leave long tests out by themselves."
        )
    settings = read_pytest_settings(run.project)
    root = [run.project.settings.root] if run.project.has_root else []
    starts = stage.paths or [*root, *settings.testpaths]
    unseen = [
        path
        for path in collectable_files(run.project, settings, starts)
        if is_long_file(path) and path not in results.long_files_seen
    ]
    if unseen:
        return (
            f"No long test ran: pytest ignores {', '.join(unseen[:3])} through --ignore,"
            " --ignore-glob or collect_ignore. Remove that rule: the short lanes leave long files"
            " out by themselves."
        )
    return ""
