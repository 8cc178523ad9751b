"""The lines around pytest's own output: a header, and the summary."""

from __future__ import annotations

import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from lanes.errors import Exit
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


def print_summary(report: Report, folder: Path, reruns: Sequence[str] = ()) -> None:
    sections = {
        "Wall-clock time by test root": _capped(list(_root_times(report.tests))),
        "Slow": [
            f"{step.duration:8.2f} s  {step.kind:8}  {step.name}  {step.path}:{step.line}"
            for step in report.slow
        ],
        "Refused requests": _capped(list(dict.fromkeys(_refusals(report)))),
        "Flaky (failed, then passed on a retry)": [t.nodeid for t in report.tests if t.flaky],
        "Failure rates": _failure_rates(report.tests),
        "To rerun a failure": list(reruns),
    }
    for title, rows in sections.items():
        if rows:
            print(f"{title}:", *(f"  {_one_line(row)}" for row in rows), sep="\n")
    for note in report.notes:
        print(note)
    sys.stdout.flush()
    for problem in report.problems:
        print(f"lanes: {problem}", file=sys.stderr, flush=True)
    line = headline(report)
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        line = f"\x1b[1;{31 if report.exit_code else 32}m{line}\x1b[0m"
    print(f"{line}. Reports: {shortest(folder)}", flush=True)


def headline(report: Report) -> str:
    tests = (*report.tests, *report.collection_errors)
    counts = Counter("flaky" if test.flaky else test.outcome for test in tests)
    tally = [f"{count} {outcome}" for outcome, count in counts.most_common()]
    tally += [f"{len(report.skipped_files)} file(s) skipped"] if report.skipped_files else []
    tally += [f"{len(report.refused)} refused"] if report.refused else []
    shard = f" shard {report.shard.index}/{report.shard.count}" if report.shard else ""
    return (
        f"lanes: {report.lane}{shard} {VERDICTS[Exit(report.exit_code)]}"
        f" ({', '.join(tally) or 'no results'}; {report.duration:.2f} s)"
    )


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


def _failure_rates(tests: Sequence[TestResult]) -> list[str]:
    repeated = [test for test in tests if test.runs > 1]
    rows = [
        f"{test.failures / test.runs:5.0%}  {test.failures}/{test.runs}  {test.nodeid}"
        for test in sorted(repeated, key=lambda test: -test.failures / test.runs)
        if test.failures
    ]
    steady = len(repeated) - len(rows)
    return rows + [f"{0:5.0%}  {steady} other test(s)"] * bool(steady)


def shortest(path: Path) -> str:
    return min(os.path.relpath(path), str(path), key=len)


def _one_line(text: str) -> str:
    """A test's name must not move the cursor, or start a line that a CI system would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: ascii(match[0])[1:-1], text)
