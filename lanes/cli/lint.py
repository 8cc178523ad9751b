"""`lanes lint`."""

from __future__ import annotations

import argparse
import gc
import sys

from msgspec import structs

from lanes.config import find_project
from lanes.errors import Exit
from lanes.lint.check import check
from lanes.lint.formats import FORMATS, plain, summary
from lanes.lint.source_file import Finding
from lanes.lint.survey import Survey


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--fix", action="store_true", help="rename, mark and split long files where that is safe"
    )
    parser.add_argument("--format", choices=FORMATS, default="text", help="default: text")


def main(arguments: argparse.Namespace) -> int:
    project = find_project()
    notes = sys.stdout if arguments.format == "text" else sys.stderr
    gc.disable()  # syntax trees have no cycles, and searching them for some is slow
    survey = Survey(project)
    findings = check(survey)
    gc.enable()
    if arguments.fix:
        from lanes.lint.fixes.apply import FIXABLE, fix

        changes, reasons = fix(survey, findings)
        for change in changes:
            print(plain(f"Fixed: {change}"), file=notes)
        if changes:
            survey = Survey(project)
            findings = check(survey)
        findings = [
            _with_reason(one, reasons[one.path])
            if one.rule in FIXABLE and one.path in reasons
            else one
            for one in findings
        ]
    for line in FORMATS[arguments.format](findings, project.path):
        print(line)
    if arguments.format != "json":
        print(summary(findings, len(survey.files)), file=notes)
    return Exit.FAILED if any(one.severity == "error" for one in findings) else Exit.PASSED


def _with_reason(finding: Finding, reason: str) -> Finding:
    return structs.replace(finding, message=f"{finding.message} Not fixed: {reason}.")
