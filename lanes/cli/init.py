"""lanes init"""

from __future__ import annotations

import argparse

from lanes.adoption.edits import plan_edits, remarks
from lanes.config import find_project
from lanes.errors import Exit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It only adds to files, and a second run changes nothing."


def main(_: argparse.Namespace) -> int:
    project = find_project()
    edits = plan_edits(project)
    for edit in edits:
        edit.write(project)
        print(f"{'created' if edit.is_new else 'added to'} {edit.name}")
    for remark in remarks(project, edits):
        print(remark)
    print("`nox -l` shows the lanes." if edits else "Nothing to add.")
    return Exit.PASSED
