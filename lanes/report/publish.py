"""Putting a finished run's report everywhere that it goes."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from lanes.context import Run
from lanes.files import write_atomically
from lanes.plan import Options
from lanes.report import terminal, timings
from lanes.report.files import COVERAGE_DATA, write_reports
from lanes.report.model import Report, TestResult
from lanes.results import StageResults

MAX_SEQUENCES = 10


def publish(run: Run, options: Options, stages: Sequence[StageResults]) -> None:
    if data_file := next((s.coverage_file for s in stages if s.coverage_file), None):
        write_atomically(run.project.path / "coverage" / "timings.tsv", timings.render(run.report))
        if run.report.shard:
            with contextlib.suppress(FileNotFoundError):  # an interrupted run saves none
                shutil.copyfile(data_file, run.report_dir / COVERAGE_DATA)
    announce(run.report, run.report_dir, run.project.path, list(_reruns(run, options, stages)))


def announce(report: Report, folder: Path, project: Path, reruns: Sequence[str] = ()) -> None:
    write_reports(report, folder)
    if os.environ.get("GITHUB_ACTIONS") == "true":
        from lanes.report import github

        github.publish(report, project)
    terminal.print_summary(report, folder, reruns)


def _reruns(run: Run, options: Options, stages: Sequence[StageResults]) -> Iterator[str]:
    command = _same_run(run, options)
    for error in run.report.collection_errors:
        if (run.project.path / error.path).exists():  # not where a worker died outside any file
            yield shlex.join([*command, "--", _address(error, run.project.path)])
    sequences = 0
    for results in stages:
        for test in results.tests.values():
            if not (test.has_failed or test.flaky):
                continue
            yield shlex.join([*command, "--", _address(test, run.project.path)])
            if sequences < MAX_SEQUENCES and (before := _ran_before(test, results)):
                sequences += 1
                file = run.report_dir / "sequences" / f"{sequences}.txt"
                lines = "".join(f"{_address(each)}\n" for each in (*before, test))
                write_atomically(file, lines.encode())
                nearest = before[-1].nodeid
                yield f"  or after the {len(before)} before it in {test.worker} (last: {nearest}):"
                yield f"  {shlex.join([*command, '-n', '0', '--', f'@{file}'])}"


def _same_run(run: Run, options: Options) -> list[str]:
    variables = [f"{run.lane.opt_in}=1"] if run.lane.opt_in and run.opted_in else []
    command = [*variables, f"PYTHONHASHSEED={run.report.hash_seed}", "lanes", "run", run.lane.name]
    if options.python:
        command += ["--python", terminal.shortest(Path(options.python))]
    return command + (["--network", options.network] if options.network else [])


def _ran_before(test: TestResult, results: StageResults) -> list[TestResult]:
    before = []
    for other in results.tests.values():  # in the order in which they ended
        if other is test:
            break
        if other.worker == test.worker:
            before.append(other)
    return before


def _address(test: TestResult, project: Path | None = None) -> str:
    """A node id that works whatever the rootdir; from the current folder, given `project`."""
    _, colons, rest = test.nodeid.partition("::")
    path = os.path.relpath(project / test.path) if project else test.path
    return f"{'./' * path.startswith(('-', '@'))}{path}{colons}{rest}"
