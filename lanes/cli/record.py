"""`lanes resources record [LANE]`."""

from __future__ import annotations

import argparse
import os

from lanes.cli.run import add_lane_arguments, lane_options
from lanes.config import find_project
from lanes.errors import Exit, UsageError
from lanes.lane import get_lane


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_lane_arguments(parser)
    parser.add_argument("--set", help="default: TEST_RESOURCE_SET, else the lane's set")


def main(arguments: argparse.Namespace) -> int:
    from lanes.network.recording import declare_exchanges, recording
    from lanes.resources.sets import find_set, require_online
    from lanes.run import run_lane

    require_online("record")
    project = find_project()
    lane = get_lane(project, arguments.lane)
    if (arguments.network or lane.network) == "open":
        raise UsageError(
            f"lane {lane.name!r} runs with the network open, so it replays nothing."
            " To record it all the same, add --network auto."
        )
    if arguments.set:
        os.environ["TEST_RESOURCE_SET"] = arguments.set
    resources = find_set(
        project, os.environ.get("TEST_RESOURCE_SET") or lane.resources, create=True
    )
    with recording(resources) as folder:
        code = run_lane(project, lane, lane_options(project, arguments))
        if code not in (Exit.PASSED, Exit.FAILED):
            print("Nothing was declared.")
            return code
        recorded = declare_exchanges(resources, folder, lane_passed=code == Exit.PASSED)
    for entry in recorded.new:
        print(f"declared {entry.name}")
    for exchange in recorded.left_out:
        print(f"left out, since the lane failed: {exchange.entry.name} ({exchange.status})")
    manifest = resources.manifest_path.relative_to(project.path)
    print(f"Requests: {recorded.asked}. New in {manifest}: {len(recorded.new)}.")
    return code
