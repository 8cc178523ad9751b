"""Starting watch afresh when what it rests on changes. A sealed process cannot restart itself."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from lanes.errors import Exit
from lanes.interrupts import Interrupts
from lanes.processes import ProcessTree
from lanes.watch.sensor import sensing

RESTART = 75
SESSION_VARIABLE = "LANES_WATCH_SESSION"


def keep_restarting(project: Path) -> int:
    """Run this same command as a session. Only a fault in the first one ends the watch."""
    has_restarted = False
    with Interrupts() as interrupts:
        while True:
            before = _configuration(project)
            status = _session(interrupts)
            if interrupts.count:
                return Exit.INTERRUPTED
            if status == RESTART:
                has_restarted = True
            elif has_restarted and status in (Exit.USAGE, Exit.PRECONDITION):
                with sensing(project) as sensor:
                    print("lanes: waiting for that to be corrected", flush=True)
                    while _configuration(project) == before and not sensor.saves(None):
                        pass
            else:
                return status if status >= 0 else Exit.FAILED


def _session(interrupts: Interrupts) -> int:
    command = [sys.executable, *sys.orig_argv[1:]]
    environment = {**os.environ, SESSION_VARIABLE: "1"}
    with (
        interrupts.deferred(),
        ProcessTree(command, cwd=Path.cwd(), env=environment, foreground=True) as tree,
    ):
        passed_on = 0
        while (status := tree.wait(0.1)) is None:
            if interrupts.count > passed_on:
                passed_on = interrupts.count
                tree.interrupt()
    return status


def _configuration(project: Path) -> bytes:
    file = project / "pyproject.toml"
    return file.read_bytes() if file.is_file() else b""
