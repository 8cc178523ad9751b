"""`lanes exec -- COMMAND`."""

from __future__ import annotations

import argparse
import sys
from typing import get_args

from lanes.config import NetworkMode, find_project
from lanes.context import open_run
from lanes.errors import Exit, UsageError
from lanes.lane import DEFAULT_LANE, get_lane
from lanes.network.command import owns_terminal, run_command
from lanes.network.step import isolated_network
from lanes.resources.step import prepared_resources


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--set SET] [--network MODE] -- COMMAND ..."
    parser.add_argument("--set", help="the resource set to replay")
    parser.add_argument("--network", choices=get_args(NetworkMode), help="how to keep it offline")
    parser.set_defaults(passed_on=[])


def main(arguments: argparse.Namespace) -> int:
    if not arguments.passed_on:
        raise UsageError("no command to run. Give one after --, as in: lanes exec -- make check")
    project = find_project()
    lane = get_lane(project, DEFAULT_LANE)
    hears_ctrl_c = owns_terminal()
    with open_run(project, lane, network=arguments.network, resource_set=arguments.set) as run:
        report = run.report
        try:
            with prepared_resources(run), isolated_network(run):
                reason = f" ({report.network_reason})" if report.network_reason else ""
                print(f"lanes: network {report.network}{reason}", file=sys.stderr)
                code = run_command(run, arguments.passed_on, hears_ctrl_c=hears_ctrl_c)
        finally:
            for refusal in report.refused:
                print(f"lanes: refused {refusal.method} {refusal.url}", file=sys.stderr)
                print(f"  {refusal.hint}", file=sys.stderr)
        return code or (Exit.FAILED if report.refused else Exit.PASSED)
