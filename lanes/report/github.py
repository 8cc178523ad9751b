"""The job summary and failure annotations of GitHub Actions."""

from __future__ import annotations

import html
import os
from collections.abc import Iterator
from pathlib import Path

from lanes.annotations import annotation
from lanes.report.model import Report
from lanes.report.terminal import headline

MAX_ENTRIES = 50
MAX_DETAILS = 3000
"""Together they stay below the 1 MiB that GitHub accepts for a summary."""


def publish(report: Report, project: Path) -> None:
    workspace = os.environ.get("GITHUB_WORKSPACE") or project
    entries = [t for t in (*report.collection_errors, *report.tests) if t.has_failed or t.flaky]
    for test in entries[:MAX_ENTRIES]:
        title = f"Flaky: {test.nodeid}" if test.flaky else test.nodeid
        path = os.path.relpath(project / test.path, workspace)
        print(
            annotation(
                "warning" if test.flaky else "error",
                test.message,
                path=path,
                line=test.line or 1,
                title=title,
            )
        )
    for cause in report.causes()[:MAX_ENTRIES]:
        print(annotation("error", cause, title=f"Lane {report.lane}"))
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(summary, "a", encoding="utf-8") as file:
            file.write("".join(f"{block}\n\n" for block in _summary(report)))


def _summary(report: Report) -> Iterator[str]:
    yield f"<h3>{_text(headline(report))}</h3>"
    for line in (*report.causes()[:MAX_ENTRIES], *report.notes[:MAX_ENTRIES]):
        yield f"<pre>{_text(line)}</pre>"
    entries = [t for t in (*report.collection_errors, *report.tests) if t.has_failed or t.flaky]
    for test in entries[:MAX_ENTRIES]:
        label = "flaky" if test.flaky else test.outcome
        yield (
            f"<details><summary>{label}: <code>{_text(test.nodeid)}</code></summary>"
            f"<pre>{_text(test.details)}</pre></details>"
        )
    if len(entries) > MAX_ENTRIES:
        yield f"{len(entries) - MAX_ENTRIES} more are in report.html."


def _text(text: str) -> str:
    """On one line, since a blank one would end the HTML block and turn the rest into Markdown."""
    return html.escape(text[-MAX_DETAILS:]).replace("\r", "&#13;").replace("\n", "&#10;")
