"""Whether `lanes run` gives each node id the outcome that plain pytest gives it."""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.measuring import go_offline, measure, print_table
from benchmarks.suites import REAL, UNTUNED

# Asks pytest's own terminal reporter, so that it shares no logic with Lanes.
WITNESS = """
import json, os
def pytest_terminal_summary(terminalreporter):
    kinds = ("passed", "skipped", "xfailed", "xpassed", "error", "failed")
    reports = [(kind, r) for kind in kinds for r in terminalreporter.stats.get(kind, ())]
    with open(os.environ["WITNESS"], "w") as file:
        json.dump({r.nodeid: kind for kind, r in reports if r.when != "collect"}, file)
"""


def plain_outcomes(python: Path, folder: Path, arguments: tuple[str, ...]) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "witness.py").write_text(WITNESS)
        variables = {"PYTHONPATH": scratch, "WITNESS": f"{scratch}/outcomes.json"}
        measure([python.with_name("pytest"), "-p", "witness", *arguments], folder, env=variables)
        return json.loads(Path(variables["WITNESS"]).read_text())


def lane_tests(folder: Path) -> list[dict]:
    return json.loads((folder / ".lanes/reports/functional/report.json").read_text())["tests"]


def lane_outcomes(folder: Path) -> dict[str, str]:
    return {test["nodeid"]: test["outcome"] for test in lane_tests(folder)}


def differences(expected: dict[str, str], actual: dict[str, str]) -> list[str]:
    """An id made from the clock is new in each run, so such cases are compared by function."""
    shared = expected.keys() & actual.keys()
    left, right = (
        Counter((n if n in shared else n.partition("[")[0], kind) for n, kind in side.items())
        for side in (expected, actual)
    )
    return sorted({name for name, _ in (left - right) + (right - left)})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=[suite.name for suite in REAL])
    names = parser.parse_args().suites
    pythons = {suite: suite.environment() for suite in (*REAL, *UNTUNED) if suite.name in names}
    go_offline()
    rows = []
    for suite, python in pythons.items():
        expected = plain_outcomes(python, suite.path, suite.arguments)
        command = [sys.executable, "-m", "lanes", "run", "--python", python, "--", *suite.arguments]
        status = measure(command, suite.path).status
        differing = differences(expected, lane_outcomes(suite.path))
        rows.append((suite.name, len(expected), status, len(differing), *differing[:3]))
    print_table(("Suite", "Node ids", "Exit code", "Outcomes that differ"), rows)
    return int(any(row[3] or not row[1] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
