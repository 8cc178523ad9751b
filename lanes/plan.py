"""Turning a lane and the user's options into the pytest invocations that run it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lanes.config import NetworkMode, Project, Workers
from lanes.context import Run
from lanes.discovery import never_collected, outermost
from lanes.engine.plan import Plan
from lanes.history import workers_for_the_rest, workers_worth_starting
from lanes.lane import Lane, Tier
from lanes.report.slow import slow_threshold

_OUTPUT_OPTIONS = ("--junitxml", "--junit-xml", "--basetemp", "--log-file", "--html")
_OPTIONS_WITH_WORDS = ("-k", "-m", "-p", "-o", "-W", "-r", "--deselect")


class Options(NamedTuple):
    """What the command line adds to a lane's settings."""

    pytest_arguments: Sequence[str] = ()
    workers: Workers | None = None
    network: NetworkMode | None = None
    python: str | None = None
    report_dir: Path | None = None
    shard: tuple[int, int] | None = None
    timings: Path | None = None
    retries: int = 0
    repeat: int = 1


class Stage(NamedTuple):
    """One pytest invocation. A lane has two where it names `before` paths."""

    name: str
    paths: Sequence[str]
    closed: Sequence[str]
    in_root: Sequence[Tier]
    outside_root: Sequence[Tier]
    markers: str


def stages_of(project: Project, lane: Lane) -> list[Stage]:
    own, root = lane.settings, project.settings.root
    closed = never_collected(project)
    paths = _existing(project, lane, "paths", own.paths)
    if project.has_root and not lane.outside_root:
        paths = paths or [root]
    main = Stage(
        lane.name,
        paths,
        closed if lane.in_root else (*closed, root),
        lane.in_root,
        lane.outside_root,
        own.markers,
    )
    if not own.before:
        return [main]
    tiers: tuple[Tier, ...] = ("short", "long")
    before = _existing(project, lane, "before", own.before)
    # What the first stage has run, the second does not run again.
    again = () if "local_inference" in lane.in_root else before
    return [
        Stage("before", before, closed, tiers, tiers, ""),
        main._replace(closed=(*main.closed, *again)),
    ]


def _existing(project: Project, lane: Lane, key: str, paths: Sequence[str]) -> list[str]:
    key = f"tool.lanes.lane.{lane.name}.{key}"
    found = [project.inside(path, key) for path in paths]
    for path in found:
        if not (project.path / path).exists():
            raise project.error(key, f"{path!r} does not exist. Correct or remove it.")
    return outermost(found)


def engine_plan(run: Run, stage: Stage, options: Options, folder: Path) -> Plan:
    project, lane = run.project, run.lane
    wanted = lane.workers if options.workers is None else options.workers
    workers = _cores() if wanted == "auto" else int(wanted)
    if options.workers is None:
        known = run.inputs.get("history", {})
        workers = int(min(workers, workers_worth_starting(project.path, known)))
        if standing := run.inputs.get("standing"):
            needed = workers_for_the_rest(known, standing["files"], standing["tests"])
            workers = int(min(workers, needed))
    chosen = (options.workers, lane.settings.workers, project.settings.workers)
    return Plan(
        lane=lane.name,
        project=str(project.path),
        folder=str(folder),
        root=project.settings.root if project.has_root else None,
        paths=stage.paths,
        closed=stage.closed,
        in_root=stage.in_root,
        outside_root=stage.outside_root,
        long_marker=project.settings.long_marker,
        markers=stage.markers,
        typed=options.pytest_arguments,
        skip_inference="" if run.opted_in else f"real inference is off; set {lane.opt_in}=1",
        timeout=lane.timeout,
        slow_threshold=slow_threshold(),
        workers=workers,
        workers_are_chosen=any(count is not None for count in chosen),
        scheduler=lane.scheduler,
        allows_remote=run.report.network == "open",
        plugins=run.plugins,
        shard=options.shard,
    )


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def from_project_folder(
    project: Project, arguments: Sequence[str], typed_in: Path | None = None
) -> list[str]:
    """pytest runs in the project folder, so rewrite paths typed elsewhere or through a link."""
    typed_in = typed_in or Path.cwd()
    rewritten = []
    for previous, word in zip(["", *arguments], arguments, strict=False):
        option, equals, value = word.partition("=") if word.startswith("--") else ("", "", word)
        path, colons, rest = value.partition("::")
        is_output = (option or previous) in _OUTPUT_OPTIONS
        is_input = previous not in _OPTIONS_WITH_WORDS and (not equals or option == "--ignore")
        if path and (is_output or (is_input and os.path.exists(typed_in / path))):
            if os.path.isabs(path):
                word = option + equals + _without_links_above(project, Path(path)) + colons + rest
            elif typed_in != project.path:
                word = (
                    option + equals + os.path.relpath(typed_in / path, project.path) + colons + rest
                )
        rewritten.append(word)
    return rewritten


def _without_links_above(project: Project, path: Path) -> str:
    top = next((p for p in (path, *path.parents) if p.resolve() == project.path), None)
    return str(project.path / path.relative_to(top) if top else path)
