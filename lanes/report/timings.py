"""timings.tsv: a row for each test, slowest first, then one for each slow fixture."""

from __future__ import annotations

import re

from lanes.report.model import Report

COLUMNS = ("seconds", "kind", "name", "outcome", "root", "location")
# Also what a spreadsheet would take for the start of a formula or of a quoted field.
_SPECIAL = re.compile(r'[\\\x00-\x1f\x85\u2028\u2029]|^[=+\-@"]')
_SHORT = {"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"}


def render(report: Report) -> bytes:
    rows = ["\t".join(COLUMNS)]
    fields: tuple[str, ...]
    for test in sorted(report.tests, key=lambda test: -test.duration):
        fields = (test.nodeid, test.outcome, test.root, f"{test.path}:{test.line}")
        rows.append(f"{test.duration:.6f}\ttest\t" + "\t".join(map(escape, fields)))
    for step in report.slow:
        if step.kind != "test":
            fields = (step.name, "", step.root, f"{step.path}:{step.line}")
            rows.append(f"{step.duration:.6f}\t{step.kind}\t" + "\t".join(map(escape, fields)))
    return "\n".join([*rows, ""]).encode()


def escape(text: str) -> str:
    return _SPECIAL.sub(_spell_out, text)


def _spell_out(match: re.Match[str]) -> str:
    return _SHORT.get(match[0]) or f"\\u{ord(match[0]):04x}"
