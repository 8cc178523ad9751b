"""Findings as text, JSON and GitHub annotations."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path

from lanes.annotations import annotation
from lanes.lint.source_file import Finding

_FIELDS = ("rule", "severity", "path", "line", "message")
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), 127)}


def as_text(findings: list[Finding], project: Path) -> Iterator[str]:
    """Paths start at the current folder, so that a terminal or an editor can open them."""
    for one in findings:
        path = os.path.relpath(project / one.path)
        yield plain(f"{path}:{one.line}: {one.severity} [{one.rule}] {one.message}")


def as_json(findings: list[Finding], project: Path) -> Iterator[str]:
    yield json.dumps([{key: getattr(one, key) for key in _FIELDS} for one in findings], indent=2)


def as_github(findings: list[Finding], project: Path) -> Iterator[str]:
    top = next((path for path in (project, *project.parents) if (path / ".git").exists()), project)
    for one in findings:
        yield annotation(
            "error" if one.severity == "error" else "warning",
            one.message,
            path=os.path.relpath(project / one.path, top),
            line=one.line,
            title=one.rule,
        )


FORMATS = {"text": as_text, "json": as_json, "github": as_github}


def plain(line: str) -> str:
    """A file's name cannot start a line of its own or drive the terminal."""
    return line.translate(_CONTROLS)


def summary(findings: list[Finding], file_count: int) -> str:
    errors = sum(finding.severity == "error" for finding in findings)
    return (
        f"Checked {file_count} file{'s' * (file_count != 1)}:"
        f" {errors} error{'s' * (errors != 1)}, {len(findings) - errors} advice."
    )
