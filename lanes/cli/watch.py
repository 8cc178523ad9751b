"""lanes watch"""

from __future__ import annotations

import argparse
import os

from lanes.cli.run import add_lane_arguments, lane_options
from lanes.config import find_project
from lanes.lane import get_lane
from lanes.watch.restarts import SESSION_VARIABLE, keep_restarting


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_lane_arguments(parser)
    parser.add_argument("--why", action="store_true", help="say why each test ran")


def main(arguments: argparse.Namespace) -> int:
    project = find_project()
    lane, options = get_lane(project, arguments.lane), lane_options(project, arguments)
    if not os.environ.pop(SESSION_VARIABLE, ""):
        return keep_restarting(project.path)
    from lanes.watch.session import watch_lane

    return watch_lane(project, lane, options, arguments.why)
