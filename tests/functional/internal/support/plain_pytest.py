"""What plain, serial pytest makes of a project, to compare a lane with."""

import re
import sys

SUMMARY = re.compile(r"^=* ?(\d+ \w+.*?) in \d", re.MULTILINE)


def run_pytest(project, *arguments, python=sys.executable, **options):
    return project.run(python, "-m", "pytest", *arguments, **options)


def tally(result):
    """pytest's closing counts, such as "3 passed, 1 warning", less what it deselected."""
    return [
        part for part in SUMMARY.findall(result.stdout)[-1].split(", ") if "deselected" not in part
    ]
