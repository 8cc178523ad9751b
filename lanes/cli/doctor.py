"""lanes doctor"""

from __future__ import annotations

import argparse
import sys
import textwrap

from lanes.cli.run import find_python
from lanes.config import find_project
from lanes.doctor import examine
from lanes.errors import Exit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--python", metavar="PATH", help="the tests' interpreter or environment")


def main(arguments: argparse.Namespace) -> int:
    python = find_python(arguments.python) if arguments.python else sys.executable
    exit_code = Exit.PASSED
    for status, subject, text in examine(find_project(), python):
        print(f"{status:4}  {subject}: {textwrap.indent(text, ' ' * 6).lstrip()}", flush=True)
        if status == "FAIL":
            exit_code = Exit.PRECONDITION
    return exit_code
