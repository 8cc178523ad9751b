"""Running one stage's pytest under supervision."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from lanes import _SKIP_LONG_VARIABLE, requirements
from lanes.context import Run
from lanes.engine import boot
from lanes.engine.plan import Plan
from lanes.errors import LanesError
from lanes.interrupts import Interrupts
from lanes.plan import Options, Stage, engine_plan
from lanes.processes import ProcessTree
from lanes.results import StageResults
from lanes.watchdog import Watchdog

TICK_SECONDS = 0.1
ABORT_SECONDS = 2.0
"""How long teardowns may take once a service or the replay server has died."""
_TERMINAL_OPTIONS = ("--pdb", "--trace", "--capture=no", "--capture=tee-sys")


def run_stage(
    run: Run, stage: Stage, options: Options, interrupts: Interrupts, results: StageResults
) -> None:
    """Where pytest is one process and a test kills it, start again with the tests that are left."""
    arguments = [*run.lane.settings.args, *options.pytest_arguments]
    while True:
        folder = run.scratch / f"pytest-{os.urandom(4).hex()}"
        folder.mkdir()
        for name, value in {**run.inputs, "finished": results.finished}.items():
            if value:
                (folder / f"{name}.json").write_bytes(msgspec.json.encode(value))
        plan = engine_plan(run, stage, options, folder)
        _supervise(run, plan, arguments, interrupts, results)
        if interrupts.count or not results.blame_running_test() or not results.missing():
            return


def _supervise(
    run: Run, plan: Plan, arguments: Sequence[str], interrupts: Interrupts, results: StageResults
) -> None:
    is_attached = _wants_terminal(run, plan, arguments)
    results.follow(Path(plan.folder))
    watchdog = Watchdog(plan.folder)
    # At a debugger's prompt, Ctrl-C is the debugger's.
    is_debugging = is_attached and not {"--pdb", "--trace"}.isdisjoint(arguments)
    with interrupts.deferred(ignoring=signal.SIGINT if is_debugging else None):
        tree = _start(run, [plan.as_argument(), *arguments], results.stage, is_attached)
        with tree:
            try:
                _wait(run, tree, watchdog, interrupts, results, is_attached)
            except LanesError:
                tree.interrupt()
                if tree.wait(ABORT_SECONDS) is None:
                    tree.kill()
                raise
            finally:
                tree.wait(0)
                results.read()
    results.status = tree.returncode
    run.report.notes += [f"Ended a process that the tests left running: {c}" for c in tree.leaked]
    results.check_interpreter()


def environment_of(run: Run, stage: Stage) -> dict[str, str]:
    skips_long = "long" not in stage.in_root and "short" in stage.in_root
    return {**run.environment, _SKIP_LONG_VARIABLE: "1" if skips_long else "0"}


def _start(run: Run, arguments: list[str], stage: Stage, is_attached: bool) -> ProcessTree:
    environment = environment_of(run, stage)
    if run.warm_start and not is_attached and (tree := run.warm_start(arguments, environment)):
        return tree
    return start_interpreter(run, arguments, environment, is_attached)


def start_interpreter(
    run: Run, arguments: list[str], environment: Mapping[str, str], is_attached: bool = False
) -> ProcessTree:
    with open(run.pytest_output, "wb") if run.pytest_output else contextlib.nullcontext() as output:
        try:
            return ProcessTree(
                [run.python, "-c", boot.COMMAND, *arguments],
                cwd=run.project.path,
                env=environment,
                stdin=None if is_attached or not os.isatty(0) else subprocess.DEVNULL,
                output=output.fileno() if output else None,
                foreground=is_attached,
            )
        except OSError as error:
            raise requirements.unusable(run.python, error.strerror or str(error)) from None


def _wait(
    run: Run,
    tree: ProcessTree,
    watchdog: Watchdog,
    interrupts: Interrupts,
    results: StageResults,
    is_attached: bool,
) -> None:
    handled = 0
    while tree.wait(TICK_SECONDS) is None:
        if interrupts.count > max(handled, 1):
            tree.kill()
        elif interrupts.count > handled:
            print("\nlanes: running teardowns; interrupt again to kill", file=sys.stderr)
            if is_attached:  # it has most likely heard the key press itself
                time.sleep(TICK_SECONDS)
                results.read()
            if not (is_attached and results.was_interrupted):
                tree.interrupt()
        handled = interrupts.count
        watchdog.check()
        results.read()
        if not handled:
            for check in run.checks:
                check()


def _wants_terminal(run: Run, plan: Plan, arguments: Sequence[str]) -> bool:
    """Otherwise pytest gets a process group of its own, and hears of Ctrl-C only from us."""
    if not os.isatty(0):
        return False
    from lanes.pytest_settings import read_pytest_settings

    words = [
        *read_pytest_settings(run.project).addopts,
        *run.environment.get("PYTEST_ADDOPTS", "").split(),
        *arguments,
    ]
    is_serial = plan.workers == 0 or "-n0" in words
    short_flags = (word for word in words if word[:1] == "-" and not word[1:].strip("vqxls"))
    return (
        is_serial
        or any("s" in word for word in short_flags)
        or any(word in _TERMINAL_OPTIONS or word == "--capture" for word in words)
    )
