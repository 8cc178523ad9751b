"""Writing the report files."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import msgspec

from lanes.context import Run
from lanes.errors import UsageError
from lanes.files import write_atomically
from lanes.report import html, junit, timings
from lanes.report.model import Report

COVERAGE_DATA = "coverage.dat"
VIEWS: dict[str, Callable[[Report], bytes]] = {
    "junit.xml": junit.render,
    "timings.tsv": timings.render,
    "report.html": html.render,
    "report.json": msgspec.json.encode,
}


def clear_reports(run: Run) -> None:
    """A run that is killed must not leave the last run's verdict in its place."""
    state, folder = run.project.state, run.report_dir
    try:
        if folder.is_relative_to(state.path):
            state.folder(str(folder.relative_to(state.path)))
            for name in (*VIEWS, COVERAGE_DATA):
                state.remove(folder / name)
        else:
            folder.mkdir(parents=True, exist_ok=True)
            for name in (*VIEWS, COVERAGE_DATA):
                (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(
            f"cannot write reports to {folder}: {error.strerror}. Give another --report-dir."
        ) from None


def write_reports(report: Report, folder: Path) -> None:
    for name, render in VIEWS.items():
        write_atomically(folder / name, render(report))
