"""The edit loop's speed against pytest-testmon, on Python 3.12."""

from __future__ import annotations

import argparse
import ast
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import mutations
from benchmarks.edits import PACKAGES
from benchmarks.measuring import go_offline, measure, print_table, trivial_suite, write_files
from benchmarks.suites import REAL, Suite
from benchmarks.workbench import Workbench, environment_of, workbench

SUITES = ("jinja2", "click", "networkx")
# Without forceselect, a -m in addopts turns its selection off.
TESTMON_SETTINGS = (
    ("--testmon", "--testmon-forceselect", "-p", "no:xdist"),
    ("--testmon", "--testmon-forceselect", "-n", "2"),
)


def seconds(bench: Workbench, command: list[str]) -> float:
    outcome = bench.run(command)
    if outcome.status not in (0, 5):
        raise SystemExit(f"{command} failed:\n{outcome.output[-3000:]}")
    return outcome.seconds


def harmless_edits(bench: Workbench, count: int) -> Iterator[tuple[str, bytes]]:
    """Each adds an assignment to one function, drawn evenly from all those in the sources."""
    files = sorted(bench.path.glob(PACKAGES[bench.suite.name][0]))
    places = [
        (file, function.body[-1])
        for file in files
        for function in mutations.functions_of(ast.parse(file.read_bytes()))
        if function.body[-1].lineno > function.lineno
        and isinstance(function.body[-1], (ast.Return, ast.Assign, ast.If, ast.For))
    ]
    for file, last in random.Random(bench.suite.name).sample(places, count):
        before = ast.Pass(end_lineno=last.lineno, end_col_offset=last.col_offset)
        text = f"_edited = 1\n{' ' * last.col_offset}"
        content = mutations.replaced(file.read_bytes(), last, before, text)
        yield str(file.relative_to(bench.path)), content


def read_until(watch: subprocess.Popen[str], *texts: str) -> None:
    lines = []
    for line in watch.stdout:
        lines.append(line)
        if any(text in line for text in texts):
            return
    raise SystemExit(f"lanes watch ended:\n{''.join(lines)}")


def saves_to_verdicts(bench: Workbench, edits: list[tuple[str, bytes]]) -> Iterator[float]:
    """Each save comes while watch is idle, and each is undone before the next."""
    bench.restore_state()
    with bench.start(bench.lanes_command("watch")) as watch:
        try:
            for name, content in edits:
                read_until(watch, "watching for changes")
                with bench.edited(name, content):
                    start = time.perf_counter()
                    read_until(watch, "lanes: functional passed")
                    yield time.perf_counter() - start
                read_until(watch, "lanes: saved")
        finally:
            watch.send_signal(signal.SIGINT)
            watch.communicate()


def compare(suite: Suite, count: int) -> dict[str, tuple[float, float]]:
    """For each measure, the seconds of Lanes and of what it is compared with."""
    # A copy for each, or testmon's database would be a project file that keeps changing.
    with workbench(suite) as bench, workbench(suite) as rival:
        changed = bench.lanes_command("run", "--changed")
        testmons = [rival.pytest_command(*setting) for setting in TESTMON_SETTINGS]
        seconds(bench, bench.lanes_command("run"))  # it compiles the files, and learns the timings
        plain, recording = seconds(bench, bench.lanes_command("run")), seconds(bench, changed)
        seconds(rival, testmons[0])
        turns = [(bench, changed), *((rival, command) for command in testmons)]
        idle = [min(seconds(*turn) for _ in range(2)) for turn in turns[:2]]
        bench.save_state()
        rival.save_state()
        edits, ours, theirs = list(harmless_edits(bench, count)), [], []
        for name, content in edits:
            for copy, command in turns:
                copy.restore_state()
                with copy.edited(name, content):
                    (ours if copy is bench else theirs).append(seconds(copy, command))
        step = len(testmons)
        testmon = min(statistics.median(theirs[setting::step]) for setting in range(step))
        return {
            "nothing": (idle[0], idle[1]),
            "edit": (statistics.median(ours), testmon),
            "watch": (statistics.median(saves_to_verdicts(bench, edits)), testmon),
            "recording": (recording, plain),
        }


def nothing_changed_among(files: int, python: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        project = write_files(Path(folder), trivial_suite(files, 100))
        command = [sys.executable, "-m", "lanes", "run", "--changed", "--python", python]
        samples = [measure([*command, "--", "-p", "no:pytest-testmon"], project) for _ in range(4)]
    if f"Left out {files * 100} tests" not in samples[-1].output:
        raise SystemExit(samples[-1].output[-3000:])
    return min(sample.wall for sample in samples[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one suite, and few edits")
    parser.add_argument("--edits", type=int, default=9, help="for each suite; default: 9")
    arguments = parser.parse_args()
    suites = [suite for suite in REAL if suite.name in SUITES[: 1 if arguments.quick else None]]
    python, *_ = map(environment_of, suites)
    go_offline()
    results = [compare(suite, 3 if arguments.quick else arguments.edits) for suite in suites]
    rows = []
    for key, title, target in (
        ("nothing", "Nothing changed", "10x faster"),
        ("edit", "One function edited", "2x faster"),
        ("watch", "The same, from save to verdict under watch", "5x faster"),
        ("recording", "Recording run, against a plain lane", "at most 1.5x"),
    ):
        pairs = [result[key] for result in results]
        ratios = [a / b if key == "recording" else b / a for a, b in pairs]
        cells = [
            f"{r:.1f}x ({a:.2f} s, {b:.2f} s)" for r, (a, b) in zip(ratios, pairs, strict=True)
        ]
        rows.append([title, *cells, f"{statistics.geometric_mean(ratios):.1f}x", target])
    print_table(
        ["Measure (Lanes, other)", *(s.name for s in suites), "Geometric mean", "Target"], rows
    )
    files = 50 if arguments.quick else 500
    taken = nothing_changed_among(files, python)
    print(f"Nothing changed among {files * 100:,} tests: {taken:.2f} s. Target: 0.5 s for 50,000.")


if __name__ == "__main__":
    main()
