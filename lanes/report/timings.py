"""timings.tsv: a row for each test, slowest first, then one for each slow fixture."""

from __future__ import annotations

import re
from pathlib import Path

from lanes.errors import UsageError
from lanes.report.model import Report

MAX_BYTES = 256 << 20
COLUMNS = ("seconds", "kind", "name", "outcome", "root", "location")
# Also what a spreadsheet would take for a formula or a quoted field, and what `read` would trim.
_SPECIAL = re.compile(r'[\\\x00-\x1f\x85\u2028\u2029]|^[=+\-@"\s]|\s\Z')
_SHORT = {"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"}


def render(report: Report) -> bytes:
    rows = ["\t".join(COLUMNS)]
    fields: tuple[str, ...]
    for test in sorted(report.tests, key=lambda test: -test.duration):
        fields = (
            test.nodeid,
            "flaky" if test.flaky else test.outcome,
            test.root,
            f"{test.path}:{test.line}",
        )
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


def read(path: Path) -> dict[str, float]:
    """Each test's seconds, by node id."""
    import csv

    remedy = "Give the timings.tsv of a run or of `lanes merge`, unedited."
    seconds: dict[str, float] = {}
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path}: larger than {MAX_BYTES >> 20} MiB. {remedy}")
        csv.field_size_limit(MAX_BYTES)
        with open(path, encoding="utf-8-sig", newline="") as file:
            rows = csv.reader(file, delimiter="\t")
            header = [name.strip().lower() for name in next(rows, [])]
            if not set(COLUMNS[:3]).issubset(header):
                raise UsageError(
                    f"{path}: line 1 lacks the columns seconds, kind and name. {remedy}"
                )
            for row in rows:
                fields = dict(zip(header, map(str.strip, row), strict=False))
                if not any(fields.values()) or fields.get("kind", "").lower() in (
                    "setup",
                    "teardown",
                ):
                    continue
                text = fields.get("seconds", "")
                if not fields.get("name"):
                    raise UsageError(f"{path}: line {rows.line_num}: it has no name. {remedy}")
                if not re.fullmatch(r"\d{1,9}(\.\d*)?([eE]-\d+)?", text):
                    raise UsageError(
                        f"{path}: line {rows.line_num}: expected seconds such as 1.25,"
                        f" not {text!r}. {remedy}"
                    )
                seconds[_unescape(fields["name"])] = float(text)
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else f"not UTF-8 text ({error})"
        raise UsageError(f"{path}: {cause}. {remedy}") from None
    return seconds


def _unescape(text: str) -> str:
    characters = {short: character for character, short in _SHORT.items()}
    return re.sub(
        r"\\(?:u[0-9a-f]{4}|[\\tnr])",
        lambda match: characters.get(match[0]) or chr(int(match[0][2:], 16)),
        text,
    )
