"""One run of a lane: plan, resources, network, services, pytest, report."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from lanes import history, verdict
from lanes.attempts import run_attempts
from lanes.config import Project
from lanes.context import Run, open_run
from lanes.errors import Exit, LanesError, PreconditionError
from lanes.impact.failures import failed_tests
from lanes.interrupts import Interrupts
from lanes.invocation import environment_of, run_stage
from lanes.lane import Lane
from lanes.network.step import Network, isolated_network
from lanes.plan import Options, Stage, stages_of
from lanes.report import terminal
from lanes.report.assemble import assemble
from lanes.report.files import clear_reports
from lanes.report.publish import publish
from lanes.report.slow import slow_limit, slow_threshold
from lanes.resources.step import prepared_resources
from lanes.results import StageResults
from lanes.services.step import admit_outside_services, running_services
from lanes.shards import take_shard

if TYPE_CHECKING:
    from lanes.impact.changes import Changes


def run_lane(
    project: Project, lane: Lane, options: Options, *, changed: bool = False, why: bool = False
) -> int:
    stages = checked_stages(project, lane)
    done: list[StageResults] = []
    changes = None
    with (
        Interrupts() as interrupts,
        open_run(
            project,
            lane,
            python=options.python,
            network=options.network,
            report_dir=options.report_dir,
        ) as run,
    ):
        clear_reports(run)
        try:
            with ready_to_test(run, options), contextlib.ExitStack() as stack:
                if changed:
                    changes = stack.enter_context(_following_changes(run, stages[0], options, why))
                exit_code = run_tests(run, stages, options, interrupts, done, changes)
        except LanesError as error:
            run.report.problems.append(str(error))
            exit_code = error.exit_code
        except KeyboardInterrupt:
            exit_code = Exit.INTERRUPTED
        with interrupts.deferred():
            exit_code = settle(run, done, exit_code, changes)
            return conclude(run, options, done, exit_code)


@contextlib.contextmanager
def ready_to_test(run: Run, options: Options) -> Iterator[Network]:
    """The steps before pytest. Each cleans up after itself."""
    _check_opt_in(run)
    take_shard(run, options)
    admit_outside_services(run)
    with prepared_resources(run), isolated_network(run) as network, running_services(run):
        yield network


def checked_stages(project: Project, lane: Lane) -> list[Stage]:
    slow_threshold(), slow_limit()  # a wrong value is refused before any test runs
    return stages_of(project, lane)


@contextlib.contextmanager
def _following_changes(run: Run, first: Stage, options: Options, why: bool) -> Iterator[Changes]:
    """Once any file looks touched, pytest is imported while we work out what it is to run."""
    from lanes.impact.changes import Changes
    from lanes.spare import Spare

    changes = Changes(run, options, why=why)
    with contextlib.closing(Spare(run, environment_of(run, first))) as spare:
        changes.digests.on_first_touched, run.warm_start = spare.prepare, spare.take
        try:
            yield changes
        finally:
            changes.digests.on_first_touched = None


def _check_opt_in(run: Run) -> None:
    if run.opted_in:
        return
    text = f"Real inference did not run. Set {run.lane.opt_in}=1 to turn it on."
    if os.environ.get("CI", "").lower() not in ("", "0", "false"):
        raise PreconditionError(f"{text} With CI set, this lane does not pass without it.")
    run.report.notes.append(text)


def run_tests(
    run: Run,
    stages: list[Stage],
    options: Options,
    interrupts: Interrupts,
    done: list[StageResults],
    changes: Changes | None = None,
) -> Exit:
    terminal.print_header(run.report)
    for stage in stages:
        fault = _test_stage(run, stage, options, interrupts, done, changes)
        if interrupts.count:
            return Exit.INTERRUPTED
        if fault:
            if stage is not stages[-1]:
                run.report.notes.append("The `before` stage did not pass, so the rest did not run.")
            break
    else:
        fault = verdict.lane_fault(run, options, changes.as_if_whole(done) if changes else done)
    exit_code, problem = fault or (Exit.PASSED, "")
    if problem:
        run.report.problems.append(problem)
    return exit_code


def _test_stage(
    run: Run,
    stage: Stage,
    options: Options,
    interrupts: Interrupts,
    done: list[StageResults],
    changes: Changes | None,
) -> tuple[Exit, str] | None:
    while True:
        done.append(results := StageResults(run, stage))
        if changes and not changes.narrow(results):
            return None
        run.inputs["history"] = history.load_history(run.project.state, run.lane.name)
        run_attempts(run, options, interrupts, results)
        fault = verdict.stage_fault(run, results)
        if not (changes and changes.must_start_over(can=not (fault or interrupts.count))):
            return fault
        done.pop()


def settle(run: Run, done: list[StageResults], exit_code: Exit, changes: Changes | None) -> Exit:
    """The exit code, now that refusals are known too. What --changed remembers follows from it."""
    report = run.report
    if (report.refused and exit_code == Exit.NO_TESTS) or (
        exit_code == Exit.PASSED and (report.refused or report.problems)
    ):
        exit_code = Exit.FAILED
    if changes:
        changes.explain()
        changes.remember(exit_code)
        run.may_be_empty = bool(changes.left_out)
    elif (run.project.state.path / "impact").exists() and (failed := failed_tests(run, done)):
        from lanes.impact.memory import forget_elsewhere

        forget_elsewhere(run.project.state, run.lane.name, failed, ())
    return exit_code


def conclude(run: Run, options: Options, done: list[StageResults], exit_code: Exit) -> int:
    report = run.report
    report.exit_code = int(exit_code)
    report.duration = round(time.time() - report.started, 3)
    assemble(run, done)
    is_whole = exit_code in (Exit.PASSED, Exit.FAILED) and not (
        run.may_be_empty or verdict.is_narrowed(run, options) or report.problems
    )
    if "history" in run.inputs:
        measured = history.updated(run.inputs["history"], done, is_whole)
        history.save_history(run.project.state, run.lane.name, measured)
    publish(run, options, done)
    return report.exit_code


def collect_lane(project: Project, lane: Lane, options: Options) -> tuple[list[str], Exit]:
    """The node ids that a run would have. Importing tests is sealed like running them."""
    options = options._replace(
        pytest_arguments=["--collect-only", "-qqq", *options.pytest_arguments]
    )
    tests: list[str] = []
    exit_code = Exit.PASSED
    with Interrupts() as interrupts, open_run(project, lane, python=options.python) as run:
        run.pytest_output = run.scratch / "output.txt"
        run.opted_in = run.opted_in and lane.opt_in is None  # listing needs no models
        with prepared_resources(run), isolated_network(run):
            for stage in stages_of(project, lane):
                results = StageResults(run, stage)
                run_stage(run, stage, options, interrupts, results)
                if interrupts.count:
                    raise KeyboardInterrupt
                tests += [nodeid for ids in results.planned.values() for nodeid in ids]
                results.planned.clear()
                if fault := verdict.stage_fault(run, results):
                    print(run.pytest_output.read_text(errors="replace"), fault[1], file=sys.stderr)
                    exit_code = fault[0]
    return tests, exit_code or (Exit.PASSED if tests else Exit.NO_TESTS)
