"""lanes run"""

from __future__ import annotations

import argparse
import os
import shutil
from pathlib import Path
from typing import get_args

from lanes.config import MAX_WORKERS, NetworkMode, Project, Workers, find_project
from lanes.errors import PreconditionError, UsageError
from lanes.lane import DEFAULT_LANE, get_lane
from lanes.plan import Options, from_project_folder

MAX_COUNT = 10_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_lane_arguments(parser)
    parser.add_argument(
        "--changed", action="store_true", help="leave out tests that no change can affect"
    )
    parser.add_argument("--why", action="store_true", help="with --changed: say why each test ran")
    parser.add_argument("--report-dir", metavar="DIR", help="default: .lanes/reports/LANE")
    parser.add_argument("--shard", type=_shard, metavar="I/N", help="run only part I of N")
    parser.add_argument("--timings", metavar="FILE", help="a timings.tsv that balances the shards")
    again = parser.add_mutually_exclusive_group()
    again.add_argument(
        "--retries", type=_count, default=0, metavar="N", help="retry failures; a pass is flaky"
    )
    again.add_argument(
        "--repeat", type=_count, default=1, metavar="N", help="run N times, for failure rates"
    )


def add_lane_arguments(parser: argparse.ArgumentParser) -> None:
    """The arguments of each command that runs a lane's tests."""
    parser.epilog = "Arguments after -- go to pytest."
    parser.set_defaults(passed_on=[])
    parser.add_argument("lane", nargs="?", default=DEFAULT_LANE, help=f"default: {DEFAULT_LANE}")
    parser.add_argument(
        "-n", dest="workers", type=_workers, metavar="N|auto", help="workers; 0 runs in one process"
    )
    parser.add_argument("--network", choices=get_args(NetworkMode), help="default: the lane's")
    parser.add_argument("--python", metavar="PATH", help="the tests' interpreter or environment")


def lane_options(project: Project, arguments: argparse.Namespace) -> Options:
    return Options(
        pytest_arguments=from_project_folder(project, arguments.passed_on),
        workers=arguments.workers,
        network=arguments.network,
        python=arguments.python and find_python(arguments.python),
    )


def main(arguments: argparse.Namespace) -> int:
    from lanes.run import run_lane

    project = find_project()
    lane = get_lane(project, arguments.lane)
    options = lane_options(project, arguments)._replace(
        report_dir=Path(os.path.abspath(arguments.report_dir)) if arguments.report_dir else None,
        shard=arguments.shard,
        timings=Path(arguments.timings) if arguments.timings else None,
        retries=arguments.retries,
        repeat=arguments.repeat,
    )
    if options.timings and not options.shard:
        raise UsageError("--timings only balances shards. Add --shard I/N, or drop it.")
    if not options.repeat:
        raise UsageError("--repeat 0 would run nothing. Give 1 or more.")
    if arguments.why and not arguments.changed:
        raise UsageError("--why explains what --changed chose. Add --changed, or drop it.")
    if arguments.changed and options.shard:
        raise UsageError("shards must add up to the whole lane. Drop --changed or --shard.")
    return run_lane(project, lane, options, changed=arguments.changed, why=arguments.why)


def find_python(name: str) -> str:
    found = shutil.which(f"{name}/bin/python" if os.path.isdir(name) else name)
    if not found:
        raise PreconditionError(f"--python {name}: no such interpreter. Give a path to one.")
    return os.path.abspath(found)  # not resolved: a link into an environment is that environment


def _workers(text: str) -> Workers:
    if text == "auto":
        return "auto"
    if not text.isdecimal() or int(text) > MAX_WORKERS:
        raise argparse.ArgumentTypeError(f"{text!r} is not 'auto' or a number up to {MAX_WORKERS}")
    return int(text)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) > MAX_COUNT:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to {MAX_COUNT}")
    return int(text)


def _shard(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count) <= MAX_COUNT):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not I/N with I from 1 to N, and N up to {MAX_COUNT}, such as 2/4"
        )
    return int(index), int(count)
