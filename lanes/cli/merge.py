"""lanes merge"""

from __future__ import annotations

import argparse
from pathlib import Path

from lanes.config import find_project
from lanes.errors import UsageError
from lanes.merge import merge, merge_coverage, read_shard
from lanes.report.files import COVERAGE_DATA
from lanes.report.publish import announce


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR", help="a shard's reports")
    parser.add_argument("--report-dir", required=True, type=Path, metavar="DIR")


def main(arguments: argparse.Namespace) -> int:
    target, project = arguments.report_dir.absolute(), find_project().path
    if target.resolve() in (folder.resolve() for folder in arguments.folders):
        raise UsageError(f"--report-dir {target} would overwrite a shard. Give another folder.")
    shards = [(folder, read_shard(folder)) for folder in arguments.folders]
    report = merge(shards)
    if merge_coverage(shards, project, target / COVERAGE_DATA):
        report.notes.append(f"Coverage: coverage report --data-file={target / COVERAGE_DATA}")
    announce(report, target, project)
    return report.exit_code
