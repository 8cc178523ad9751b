"""Writing the fixes. A test is in its new file before it leaves the old one."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path

from lanes.files import write_atomically
from lanes.lint.fixes.plan import Change, Planner
from lanes.lint.fixes.text import Unsafe
from lanes.lint.source_file import Finding
from lanes.lint.survey import Survey

FIXABLE = ("long-name", "long-marker", "mixed-file")


def fix(survey: Survey, findings: list[Finding]) -> tuple[list[Change], dict[str, str]]:
    """The changes that were made, and for each file that was left, the reason."""
    planner = Planner(survey)
    changes, reasons = [], {}
    for path in sorted({finding.path for finding in findings if finding.rule in FIXABLE}):
        try:
            change = planner.plan(survey.files[path])
            _write(survey.project.path, change)
            changes.append(change)
        except Unsafe as reason:
            reasons[path] = str(reason)
        except OSError as error:
            reasons[path] = error.strerror or str(error)
        except (SyntaxError, RecursionError):
            reasons[path] = "its layout is too unusual to edit"
    return changes, reasons


def _write(project: Path, change: Change) -> None:
    old, new = project / change.path, project / change.long_path
    if new == old:
        _rewrite(old, change.long_content)
        return
    is_tracked = bool(shutil.which("git")) and not _git(project, "ls-files", "--error-unmatch", old)
    if is_tracked and change.short_content is None:
        _require_git(project, "mv", old, new)
        _rewrite(new, change.long_content)
        return
    file = new.open("xb")
    try:
        with file:
            file.write(change.long_content)
        shutil.copymode(old, new)
        if is_tracked:  # or else `git commit -a` would record only the tests' removal
            _require_git(project, "add", "--force", "--intent-to-add", new)
        if change.short_content is None:
            old.unlink()
        else:
            _rewrite(old, change.short_content)
    except (OSError, Unsafe):
        new.unlink()
        raise


def _rewrite(path: Path, content: bytes) -> None:
    mode = path.stat().st_mode
    write_atomically(path, content)
    path.chmod(mode)


def _git(project: Path, *words: str | Path) -> str:
    """What went wrong, or nothing."""
    result = subprocess.run(
        ["git", "--literal-pathspecs", *words],
        cwd=project,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    return (result.stderr.partition("\n")[0] or "it failed") if result.returncode else ""


def _require_git(project: Path, *words: str | Path) -> None:
    if problem := _git(project, *words):
        raise Unsafe(f"git {words[0]} said: {problem}")
