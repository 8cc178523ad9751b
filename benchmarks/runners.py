"""A full lane against every other runner: wall time, CPU, peak memory and the targets' ratios."""

from __future__ import annotations

import argparse
import os
import re
import shutil
import sys
from collections import Counter
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

from benchmarks import contenders
from benchmarks.contenders import FIRST, LANES, NOX_LANES, NOX_REUSE, PEERS, SERIAL, XDIST, Race
from benchmarks.measuring import Sample, go_offline, measure, print_table
from benchmarks.parity import differences, lane_outcomes, lane_tests, plain_outcomes
from benchmarks.suites import REAL, UNTUNED, find_python

_COUNT = re.compile(r"(\d+) (passed|failed|skipped|xfailed|xpassed|error)")


class Figures(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    is_right: bool
    own_share: float
    """For a lane: the part of its wall time that its two workers spent inside tests."""


def run_once(race: Race, name: str, *, memory: bool = False) -> Sample:
    if name == FIRST:
        shutil.rmtree(race.folder / ".lanes", ignore_errors=True)
    scripts = Path(str(race.commands[name][0])).parent if name in PEERS else race.python.parent
    variables = {"PATH": f"{scripts}:{os.environ['PATH']}"}
    if name in PEERS:
        variables["VIRTUAL_ENV"] = str(scripts.parent)
    return measure(race.commands[name], race.folder, memory=memory, env=variables)


def closing_counts(output: str) -> Counter[str]:
    lines = [line for line in output.splitlines() if re.search(r"\d+ passed", line)]
    return Counter(
        {kind: int(n) for n, kind in _COUNT.findall(lines[-1] if lines else "") if int(n)}
    )


def run_race(race: Race, rounds: int) -> dict[str, Figures]:
    """One untimed run of each warms its caches, and gives its memory and outcomes."""
    expected = plain_outcomes(race.python, race.folder, race.arguments)
    checks, is_right = {}, {}
    for name in race.commands:
        checks[name] = run_once(race, name, memory=True)
        if name in (FIRST, LANES, NOX_LANES):
            is_right[name] = bool(expected) and not differences(
                expected, lane_outcomes(race.folder)
            )
        else:
            is_right[name] = closing_counts(checks[name].output) == closing_counts(
                checks[SERIAL].output
            )
    samples: dict[str, list[Sample]] = {name: [] for name in race.commands}
    shares = []
    for _ in range(rounds):
        for name in race.commands:
            samples[name].append(sample := run_once(race, name))
            if name == LANES:
                shares.append(sum(t["duration"] for t in lane_tests(race.folder)) / 2 / sample.wall)
    return {
        name: Figures(
            median(sample.wall for sample in own),
            median(sample.cpu for sample in own),
            checks[name].peak_bytes / 1e6,
            is_right[name] and all(sample.status == checks[name].status for sample in own),
            median(shares),
        )
        for name, own in samples.items()
    }


def print_figures(results: dict[str, dict[str, Figures]]) -> None:
    names = dict.fromkeys(name for figures in results.values() for name in figures)

    def cell(figures: Figures | None) -> str:
        if not figures:
            return ""
        mark = "" if figures.is_right else " ✗"
        return f"{figures.wall:.2f} / {figures.cpu:.1f} / {figures.megabytes:.0f}{mark}"

    rows = [[f"`{name}`", *(cell(each.get(name)) for each in results.values())] for name in names]
    print_table(["Wall s / CPU s / MB", *results], rows)


def print_ratios(results: dict[str, dict[str, Figures]]) -> None:
    rows = []
    pairs = [
        (NOX_REUSE, NOX_LANES),
        (XDIST, LANES),
        *((peer, LANES) for peer in PEERS),
        (FIRST, LANES),
    ]
    for other, ours in pairs:
        ratios = {
            suite: each[other].wall / each[ours].wall
            for suite, each in results.items()
            if other in each and ours in each and each[other].is_right
        }
        if ratios:
            cells = [f"{ratios[suite]:.2f}" if suite in ratios else "" for suite in results]
            rows.append(
                [f"`{other}` ÷ `{ours}`", *cells, f"**{geometric_mean(ratios.values()):.2f}**"]
            )
    ceilings = [e[XDIST].wall / (e[LANES].wall * e[LANES].own_share) for e in results.values()]
    if max(ceilings) < 20:  # trivial tests have next to no time of their own
        cells = [*(f"{c:.2f}" for c in ceilings), f"**{geometric_mean(ceilings):.2f}**"]
        rows.append([f"`{XDIST}` ÷ the tests' own time on two cores", *cells])
    leads = [min(e[SERIAL].wall, e[XDIST].wall) - e[LANES].wall for e in results.values()]
    rows.append(
        ["Seconds ahead of the better of serial and `-n 2`", *(f"{s:+.2f}" for s in leads), ""]
    )
    memory = [each[LANES].megabytes / each[XDIST].megabytes for each in results.values()]
    rows.append(
        [
            "Memory ÷ `pytest -n 2`",
            *(f"{m:.2f}" for m in memory),
            f"**{geometric_mean(memory):.2f}**",
        ]
    )
    print_table(["Ratio", *results, "Geometric mean"], rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help="default: all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=[], help="contenders besides pytest and Lanes")
    parser.add_argument("--quick", action="store_true", help="jinja2 and 10 tests, one round")
    parser.add_argument("--python", default=find_python("3.13") or sys.executable)
    options = parser.parse_args()
    wanted = ["jinja2", "10 tests"] if options.quick else options.suites
    is_offline = "BENCHMARK_IS_OFFLINE" in os.environ
    tools = contenders.tools_folder() if is_offline else contenders.install_tools(options.python)
    groups = [
        [
            contenders.real_race(s, tools, options.python, s in REAL)
            for s in group
            if s.name in wanted or not wanted
        ]
        for group in (REAL, UNTUNED)
    ]
    groups.append(
        [
            contenders.generated_race(n, tools, options.python)
            for n in contenders.GENERATED
            if n in wanted or not wanted
        ]
    )
    for race in (race for group in groups for race in group):
        for name in list(race.commands):
            if options.only and name not in (SERIAL, XDIST, LANES, *options.only):
                del race.commands[name]
            elif not is_offline and name in (NOX_LANES, NOX_REUSE, "tox-uv"):
                flag = "--notest" if name == "tox-uv" else "--install-only"
                measure([race.commands[name][0], flag, *race.commands[name][1:]], race.folder)
    go_offline()
    is_right = True
    for group in filter(None, groups):
        results = {
            race.name: run_race(race, 1 if options.quick else options.rounds) for race in group
        }
        print_figures(results)
        print_ratios(results)
        if {"5,000 tests", "50,000 tests"} <= results.keys():
            growth = results["50,000 tests"][LANES].wall / results["5,000 tests"][LANES].wall
            print(f"Ten times the tests take {growth:.1f}x the time.")
        is_right &= all(each[LANES].is_right for each in results.values())
    return int(not is_right)


if __name__ == "__main__":
    sys.exit(main())
