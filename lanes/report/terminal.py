"""The lines around pytest's own output: a header, and the summary."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from lanes.context import Run
from lanes.errors import Exit
from lanes.plan import Options
from lanes.report.model import Report, TestResult

MAX_ROWS = 30
VERDICTS = {
    Exit.PASSED: "passed",
    Exit.FAILED: "FAILED",
    Exit.USAGE: "is misconfigured",
    Exit.PRECONDITION: "could not run",
    Exit.NO_TESTS: "ran no test",
    Exit.INTERRUPTED: "was interrupted",
}


def print_header(report: Report) -> None:
    reason = f" ({report.network_reason})" if report.network_reason else ""
    print(
        f"lanes: {report.lane}, network {report.network}{reason},",
        f"PYTHONHASHSEED={report.hash_seed}",
        flush=True,
    )


def rerun_command(run: Run, options: Options) -> list[str]:
    """The command, up to its pytest arguments, that runs this lane again in the same way."""
    variables = [f"{run.lane.opt_in}=1"] if run.lane.opt_in and run.opted_in else []
    command = [*variables, f"PYTHONHASHSEED={run.report.hash_seed}", "lanes", "run", run.lane.name]
    for flag, value in (("--python", options.python), ("--network", options.network)):
        command += [flag, _shortest(Path(value)) if flag == "--python" else value] if value else []
    return command


def print_summary(report: Report, folder: Path, rerun: Sequence[str], project: Path) -> None:
    sections = {
        "Wall-clock time by test root": _capped(list(_root_times(report.tests))),
        "Slow": [
            f"{step.duration:8.2f} s  {step.kind:8}  {step.name}  {step.path}:{step.line}"
            for step in report.slow
        ],
        "Refused requests": _capped(list(dict.fromkeys(_refusals(report)))),
        "To rerun a failure": [
            shlex.join([*rerun, "--", _address(project, test)])
            for test in (*report.collection_errors, *report.tests)
            if test.outcome in ("failed", "error")
        ],
    }
    for title, rows in sections.items():
        if rows:
            print(f"{title}:", *(f"  {_one_line(row)}" for row in rows), sep="\n")
    for note in report.notes:
        print(note)
    sys.stdout.flush()
    for problem in report.problems:
        print(f"lanes: {problem}", file=sys.stderr, flush=True)
    counts = Counter(test.outcome for test in (*report.tests, *report.collection_errors))
    tally = [f"{count} {outcome}" for outcome, count in counts.most_common()]
    tally += [f"{len(report.refused)} refused"] if report.refused else []
    line = (
        f"lanes: {report.lane} {VERDICTS[Exit(report.exit_code)]}"
        f" ({', '.join(tally) or 'no results'}; {report.duration:.2f} s)"
    )
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        line = f"\x1b[1;{31 if report.exit_code else 32}m{line}\x1b[0m"
    print(f"{line}. Reports: {_shortest(folder)}", flush=True)


def _root_times(tests: Sequence[TestResult]) -> Iterator[str]:
    """The time during which at least one of a root's tests was running."""
    seconds: Counter[str] = Counter()
    ends: dict[str, float] = {}
    for test in sorted(tests, key=lambda test: test.start):
        covered = ends.get(test.root, 0.0)
        ends[test.root] = max(covered, test.start + test.duration)
        seconds[test.root] += ends[test.root] - max(covered, test.start)  # type: ignore[assignment]
    counts = Counter(test.root for test in tests)
    for root, total in seconds.most_common():
        yield f"{total:8.2f} s  {root} ({counts[root]} test{'s' * (counts[root] > 1)})"


def _refusals(report: Report) -> Iterator[str]:
    for refusal in report.refused:
        by = refusal.nodeid or "code outside any test"
        yield f"{refusal.method} {refusal.url} by {by}. {refusal.hint}".rstrip()


def _capped(rows: list[str]) -> list[str]:
    return rows[:MAX_ROWS] + [f"and {len(rows) - MAX_ROWS} more in the reports"] * (
        len(rows) > MAX_ROWS
    )


def _address(project: Path, test: TestResult) -> str:
    """A node id that works from the current folder, wherever pytest's rootdir is."""
    _, colons, rest = test.nodeid.partition("::")
    path = os.path.relpath(project / test.path)
    return f"{'./' * path.startswith(('-', '@'))}{path}{colons}{rest}"


def _shortest(path: Path) -> str:
    return min(os.path.relpath(path), str(path), key=len)


def _one_line(text: str) -> str:
    """A test's name must not move the cursor, or start a line that a CI system would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: ascii(match[0])[1:-1], text)
