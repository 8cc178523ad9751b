"""What the nox, tox and make interfaces share: their names, and the command that they call."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

from lanes.config import Project, read_toml
from lanes.errors import LanesError
from lanes.lane import BUILT_IN, all_lanes

LINT = "lint"
SHORT = ("functional", "unit")
SHORT_TAG = "short-lanes"
"""CI selects by this nox tag, and so gains `unit` when the project does."""
DEFAULTS = (LINT, *SHORT)
_FLAGS = ("--changed", "--why")
_OPTIONS = ("--shard", "--timings", "--retries", "--repeat", "--network", "--report-dir")


def tasks(project: Project) -> dict[str, str]:
    """The description of the lint and of each lane, by name."""
    lanes = {name: lane.description for name, lane in all_lanes(project).items()}
    if LINT in lanes:
        raise project.error("tool.lanes.lane.lint", "this name is the lint's. Rename the lane.")
    return {LINT: "Check lane boundaries and helper placement", **lanes}


def misconfigured(folder: Path) -> dict[str, str]:
    """The tasks to offer where `tasks` fails, so that running one shows why."""
    names = [LINT, *BUILT_IN]
    with contextlib.suppress(LanesError, OSError, LookupError, TypeError):
        names += map(str, read_toml(folder / "pyproject.toml")["tool"]["lanes"]["lane"])
    return dict.fromkeys(names, "Misconfigured: run it to see why")


def free_name(name: str, taken: Collection[str]) -> str:
    """The user's own session, environment or target keeps its name."""
    while name in taken:
        name = f"lanes_{name}"
    return name


def command(task: str, python: str, arguments: Sequence[str]) -> list[str]:
    """`arguments` go to pytest, except our own options where they stand before any `--`."""
    # By its file, since `-m` would let the project's modules shadow our dependencies.
    start = [sys.executable, os.path.join(os.path.dirname(__file__), "__main__.py")]
    if task == LINT:  # bare `nox -- -k name` is meant for the lanes
        is_for_lint = bool(arguments) and arguments[0].startswith(("--fix", "--format"))
        return [*start, "lint", *(arguments if is_for_lint else ())]
    ours: list[str] = []
    theirs: list[str] = []
    words = iter(arguments)
    for word in words:
        if word == "--":
            theirs += words
        elif word in _OPTIONS:
            ours += [word, next(words, "")]
        else:
            (ours if word.partition("=")[0] in (*_FLAGS, *_OPTIONS) else theirs).append(word)
    return [*start, "run", task, "--python", python, *ours, "--", *theirs]
