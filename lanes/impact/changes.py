"""This package's part in a run. Only --changed and `lanes watch` import it."""

from __future__ import annotations

import contextlib
from collections.abc import Collection

from lanes.context import Run
from lanes.engine.impact import facts
from lanes.errors import Exit
from lanes.impact import memory
from lanes.impact.digests import Digests
from lanes.impact.failures import failed_tests
from lanes.impact.stage import ChangedStage
from lanes.impact.world import World
from lanes.plan import Options
from lanes.results import StageResults

PLUGIN = "lanes.engine.impact.plugin"


class Changes:
    def __init__(
        self,
        run: Run,
        options: Options,
        *,
        why: bool = False,
        services: str | None = None,
        just_ran: Collection[str] | None = None,
    ) -> None:
        """Make it once the services are up. Given `just_ran`, it leaves out those tests alone."""
        self._run, self._options, self._why, self._just_ran = run, options, why, just_ran
        self.digests = Digests(run)
        self._began = _file_system_time(run)
        self.services = services or ""
        """A service may run any of the project's files, as they were when it started."""
        if services is None and run.report.services:
            self.services = World(run, self.digests, (), "").value(facts.TREE, ".")
        self.stages: list[ChangedStage] = []
        self._is_exposed = run.report.network == "open" or bool(run.allow)
        if self._is_exposed:
            reach = "allows outside addresses" if run.allow else "has an open network"
            run.report.notes.append(f"Nothing was left out, since this lane {reach}.")
        elif PLUGIN not in run.plugins:
            run.plugins.append(PLUGIN)

    def narrow(self, results: StageResults) -> bool:
        """Tell the engine what to leave out of a stage. False if pytest need not start."""
        if self._is_exposed:
            return True
        stage = ChangedStage(self._run, self._options, results, self.digests, self.services)
        self.stages.append(stage)
        if self._just_ran is None:
            stage.leave_out_standing()
        else:
            stage.leave_out(self._just_ran)
        return stage.needs_pytest

    def must_start_over(self, can: bool) -> bool:
        """Whether the stage that has just run has shown that nothing may be left out of it."""
        cause = self.stages[-1].distrust_after_side_effect() if self.stages else ""
        if cause and can:
            self.stages.pop()
            text = f"lanes: importing {cause} may affect any test, so all of them run"
            print(_one_line(text), flush=True)
        return bool(cause and can)

    @property
    def left_out(self) -> int:
        return sum(stage.left_out for stage in self.stages)

    def as_if_whole(self, done: list[StageResults]) -> list[StageResults]:
        """So that a lane that is empty, or only skips, is judged as in a full run."""
        return [stage.as_if_whole() for stage in self.stages] or done

    def explain(self) -> None:
        if self._is_exposed or self._just_ran is not None:
            return
        notes, count = self._run.report.notes, self.left_out
        for stage in self.stages if self._why else ():
            for path, ids in stage.results.planned.items():
                notes += [_one_line(f"Ran {n}: {stage.review.why(path, n)}.") for n in ids]
        notes.append(f"Left out {count} test{'s' * (count != 1)} that no change can affect.")

    def remember(self, exit_code: Exit) -> None:
        run, report = self._run, self._run.report
        done = [stage.results for stage in self.stages]
        failed = failed_tests(run, done)
        tests = {nodeid for results in done for nodeid in results.tests}
        # What failed the lane must run again. Where that is no test, nothing is remembered.
        is_explained = exit_code in (Exit.PASSED, Exit.INTERRUPTED) or (
            exit_code == Exit.FAILED
            and (
                bool(report.collection_errors)
                or any(test.has_failed for results in done for test in results.tests.values())
                or (bool(failed) and not report.problems)
            )
        )
        is_vouched = is_explained and failed <= tests and not _has_other_problems(run)
        for stage in self.stages:
            if unsure := stage.remember(failed, self._began, is_vouched=is_vouched):
                shown = ", ".join(unsure[:3]) + ", ..." * (len(unsure) > 3)
                text = f"Changed during the run, so the tests that use it will run again: {shown}"
                report.notes.append(_one_line(text))
        names = [stage.name for stage in self.stages]
        memory.forget_elsewhere(run.project.state, run.lane.name, failed, names)
        self.digests.save()


def _has_other_problems(run: Run) -> bool:
    """Tests that a run did not get to are no reason to doubt those that it finished."""
    return any("planned test(s) have no result" not in text for text in run.report.problems)


def _file_system_time(run: Run) -> int:
    """By the clock, and at the resolution, that stamps the project's files."""
    run.project.state.save("impact/clock", None)
    with contextlib.suppress(OSError):
        return (run.project.state.path / "impact/clock").stat().st_ctime_ns
    return 0


def _one_line(text: str) -> str:
    return text if text.isprintable() else ascii(text)[1:-1]
