"""What a lane holds, and why, judged by names and settings alone."""

from __future__ import annotations

import fnmatch
from typing import NamedTuple

import msgspec

from lanes.config import Project
from lanes.discovery import is_test_file, never_collected, package_of, walk
from lanes.engine.paths import is_below, is_long_file
from lanes.lane import Lane
from lanes.plan import Stage, stages_of
from lanes.pytest_settings import PytestSettings, matches, read_pytest_settings


class Entry(msgspec.Struct):
    path: str
    package: str | None
    included: bool
    reason: str


class _Rules(NamedTuple):
    project: Project
    settings: PytestSettings
    ignored: list[str]
    ignored_globs: list[str]


def list_files(project: Project, lane: Lane) -> list[Entry]:
    settings, stages = read_pytest_settings(project), stages_of(project, lane)
    root = [project.settings.root] if project.has_root else []
    rules = _Rules(
        project,
        settings,
        [path.removeprefix("./").rstrip("/") for path in settings.option("--ignore")],
        [f"*/{pattern}" for pattern in settings.option("--ignore-glob")],
    )
    starts = [*root, *(path for stage in stages for path in stage.paths), *settings.testpaths]
    entries = []

    def enter(folder: str) -> bool:
        if folder in never_collected(project):
            kind = "support" if folder == project.settings.support else "the legacy store"
            entries.append(Entry(f"{folder}/", None, False, f"{kind}, never run as tests"))
            return False
        leads_to_start = any(is_below(start, folder) for start in starts)
        if leads_to_start or not matches(settings.norecursedirs, folder):
            return True
        if root and is_below(folder, root[0]) and "/." not in folder:
            entries.append(Entry(f"{folder}/", None, False, "pytest's norecursedirs matches it"))
        return False

    for path in walk(project, starts, enter):
        if is_test_file(settings, path):
            verdicts = [_judge(rules, stage, path) for stage in stages]
            included, reason = max(reversed(verdicts), key=lambda verdict: verdict[0])
            entries.append(Entry(path, package_of(project, path), included, reason))
        elif path.endswith(".py") and matches(("test_*", "*_test.py"), path):
            entries.append(Entry(path, package_of(project, path), False, "python_files misses it"))
    return sorted(entries, key=lambda entry: entry.path)


def _judge(rules: _Rules, stage: Stage, path: str) -> tuple[bool, str]:
    root = rules.project.settings.root
    in_root = not rules.project.has_root or is_below(path, root)
    tiers = stage.in_root if in_root else stage.outside_root
    if not tiers:
        return False, f"{'under' if in_root else 'outside'} the root, {root}"
    if stage.paths and not any(is_below(path, start) for start in stage.paths):
        return False, f"outside {', '.join(stage.paths)}"
    ignored = (f for f in rules.ignored if not (rules.project.has_root and is_below(root, f)))
    if any(is_below(path, folder) for folder in ignored) or any(
        fnmatch.fnmatch(f"/{path}", pattern) for pattern in rules.ignored_globs
    ):
        return False, "pytest's addopts ignores it"
    if stage.name == "before":
        return True, "runs first"
    if is_long_file(path):
        if tuple(tiers) == ("short",):
            return False, "a long file, never imported"
        if "long" in tiers:
            return True, "a long file"
    return True, f"its {' and '.join(tiers)} tests" + f" that match {stage.markers!r}" * bool(
        stage.markers
    )
