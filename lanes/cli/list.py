"""lanes list"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import sys

import msgspec

from lanes.config import Project, find_project
from lanes.errors import Exit
from lanes.lane import DEFAULT_LANE, Lane, get_lane
from lanes.listing import Entry, list_files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(passed_on=[], workers=None, network=None)
    parser.add_argument("lane", nargs="?", default=DEFAULT_LANE, help=f"default: {DEFAULT_LANE}")
    parser.add_argument("--tests", action="store_true", help="ask pytest for each test's node id")
    parser.add_argument("--format", choices=("text", "json"), default="text")
    parser.add_argument("--python", metavar="PATH", help="the tests' interpreter, for --tests")


def main(arguments: argparse.Namespace) -> int:
    project = find_project()
    lane = get_lane(project, arguments.lane)
    entries = list_files(project, lane)
    tests, exit_code = _tests(project, lane, arguments) if arguments.tests else ([], Exit.PASSED)
    if arguments.format == "json":
        packages = sorted({e.package for e in entries if e.package and e.included})
        listing = {"lane": lane.name, "packages": packages, "files": msgspec.to_builtins(entries)}
        print(json.dumps(listing | ({"tests": tests} if arguments.tests else {})))
    elif arguments.tests:
        sys.stdout.writelines(f"{nodeid}\n" for nodeid in tests)
    else:
        print("\n".join(_lines(lane, entries)))
    return exit_code


def _tests(project: Project, lane: Lane, arguments: argparse.Namespace) -> tuple[list[str], Exit]:
    from lanes.cli.run import lane_options
    from lanes.run import collect_lane

    return collect_lane(project, lane, lane_options(project, arguments))


def _lines(lane: Lane, entries: list[Entry]) -> list[str]:
    lines = [f"{lane.name}: {lane.description}"]
    for heading, group in itertools.groupby(entries, _heading):
        lines.append(heading)
        lines += [f"  {'in ' if e.included else 'out'}  {e.path}  ({e.reason})" for e in group]
    included = [entry for entry in entries if entry.included]
    packages = {entry.package for entry in included} - {None}
    files = sum(not entry.path.endswith("/") for entry in entries)
    where = f", in {len(packages)} package(s)" if packages else ""
    lines.append(
        f"{len(included)} of {files} file(s) are in{where}."
        " --tests asks pytest, which also applies markers and conftest.py rules."
    )
    return lines


def _heading(entry: Entry) -> str:
    folder = os.path.dirname(entry.path.rstrip("/")) or "."
    return f"package {entry.package}" if entry.package else f"folder {folder}"
