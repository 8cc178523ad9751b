"""Watching under one configuration: the lane's steps stay entered while rounds come and go."""

from __future__ import annotations

import contextlib
import sys
import time

from msgspec import structs

from lanes import invocation
from lanes.config import Project
from lanes.context import Run, open_run
from lanes.engine.impact import facts
from lanes.errors import Exit
from lanes.impact.changes import Changes
from lanes.interrupts import Interrupts
from lanes.lane import Lane
from lanes.network.step import Network
from lanes.plan import Options, Stage
from lanes.processes import ProcessTree
from lanes.report.files import clear_reports
from lanes.report.model import Report
from lanes.results import StageResults
from lanes.run import checked_stages, conclude, ready_to_test, run_tests, settle
from lanes.spare import Spare
from lanes.watch.restarts import RESTART
from lanes.watch.saves import Saves, Superseded
from lanes.watch.sensor import sensing


def watch_lane(project: Project, lane: Lane, options: Options, why: bool) -> int:
    stages = checked_stages(project, lane)
    with (
        Interrupts() as interrupts,
        open_run(project, lane, python=options.python, network=options.network) as run,
    ):
        clear_reports(run)
        with ready_to_test(run, options) as network, sensing(project.path) as sensor:
            session = _Session(run, stages, options, interrupts, network, Saves(run, sensor))
            with contextlib.closing(session):
                cause = session.watch(why)
    print(f"lanes: {cause} changed, so watch is restarting", flush=True)
    return RESTART


class _Session:
    def __init__(
        self,
        run: Run,
        stages: list[Stage],
        options: Options,
        interrupts: Interrupts,
        network: Network,
        saves: Saves,
    ) -> None:
        self._run, self._stages, self._options = run, stages, options
        self._interrupts, self._network, self._saves = interrupts, network, saves
        self._opening = run.report
        self._services: str | None = None
        self._spare = Spare(run, invocation.environment_of(run, stages[-1]))
        saves.rest_on(facts.FILE, [evidence.path for evidence in run.report.evidence])
        run.checks.append(saves.interrupt_if_saved)

    def close(self) -> None:
        self._spare.close()

    def watch(self, why: bool) -> str:
        """Returns what has changed that needs a restart."""
        while True:
            with contextlib.suppress(Superseded):
                self._round(why)
                print("lanes: watching for changes; Ctrl-C ends it", flush=True)
            saved = self._saves.next(self._check_services)
            if cause := self._saves.reason_to_restart():
                return cause
            shown = ", ".join(saved[:3]) + ", ..." * (len(saved) > 3)
            print(f"\nlanes: saved {shown if shown.isprintable() else ascii(shown)}", flush=True)

    def _check_services(self) -> None:
        for check in self._run.checks:
            if check != self._saves.interrupt_if_saved:
                check()

    def _round(self, why: bool) -> None:
        run, done = self._run, list[StageResults]()
        run.report = self._fresh_report()
        clear_reports(run)
        changes = Changes(run, self._options, why=why, services=self._services)
        self._services = changes.services

        def start_warm(arguments: list[str], environment: dict[str, str]) -> ProcessTree | None:
            # New import-time code may have to run before a package that the spare has imported.
            is_safe = not any(stage.review.imports_changed for stage in changes.stages)
            return self._spare.take(arguments, environment) if is_safe else None

        run.warm_start = start_warm
        try:
            exit_code = self._test(done, changes)
            conclude(run, self._options, done, exit_code)
        finally:
            run.warm_start = None
            self._get_ready(changes)
        is_complete = not (run.report.collection_errors or run.report.problems)
        if changes.left_out and is_complete:
            self._run_the_rest(done, exit_code, changes.left_out)

    def _run_the_rest(self, first: list[StageResults], verdict: Exit, count: int) -> None:
        """In a fresh interpreter, and quietly unless a test fails. The report then has them all."""
        run, done, refused = self._run, list[StageResults](), self._run.report.refused
        print(f"lanes: running the other {count} test{'s' * (count > 1)} while idle", flush=True)
        run.report = structs.replace(self._fresh_report(), started=run.report.started)
        just_ran = [nodeid for results in first for nodeid in results.tests]
        changes = Changes(run, self._options, services=self._services, just_ran=just_ran)
        output = run.pytest_output = run.scratch / "rest.txt"
        try:
            exit_code = self._test(done, changes)
        finally:
            run.pytest_output = None
        if exit_code:
            sys.stdout.write(output.read_text(errors="replace"))
        run.report.refused += refused
        conclude(run, self._options, [*first, *done], exit_code or verdict)
        self._get_ready(changes)

    def _test(self, done: list[StageResults], changes: Changes) -> Exit:
        run, exit_code = self._run, Exit.INTERRUPTED
        try:
            exit_code = run_tests(run, self._stages, self._options, self._interrupts, done, changes)
            if self._interrupts.count:
                raise KeyboardInterrupt
        except (Superseded, KeyboardInterrupt):
            self._settle(done, Exit.INTERRUPTED, changes)
            raise
        return self._settle(done, exit_code, changes)

    def _settle(self, done: list[StageResults], exit_code: Exit, changes: Changes) -> Exit:
        with self._interrupts.deferred():
            self._run.report.refused += self._network.drain()
            self._check_services()
            exit_code = settle(self._run, done, exit_code, changes)
        if self._interrupts.count:
            raise KeyboardInterrupt
        return exit_code

    def _get_ready(self, changes: Changes) -> None:
        modules: dict[str, bool] = {}
        for stage in changes.stages:
            self._saves.learn(stage.memory)
            modules = stage.memory.installed_modules
        if not self._interrupts.count:
            self._spare.prepare([name for name, is_safe in modules.items() if is_safe])

    def _fresh_report(self) -> Report:
        opening = self._opening
        return structs.replace(
            opening,
            started=time.time(),
            notes=[*opening.notes],
            **{name: [] for name in ("tests", "collection_errors", "refused", "slow", "problems")},
        )
