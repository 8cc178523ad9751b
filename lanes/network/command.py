"""Running any command in the foreground, inside a run's network."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Sequence
from pathlib import Path

from lanes.context import Run
from lanes.errors import UsageError
from lanes.processes import ProcessTree

_SAME_SIGNAL_SECONDS = 0.25


def owns_terminal() -> bool:
    """Ask before sealing: a PID namespace cannot name the process groups outside it."""
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def run_command(run: Run, command: Sequence[str], *, hears_ctrl_c: bool) -> int:
    """Its exit code, as a shell gives it."""
    try:
        tree = ProcessTree(command, cwd=Path.cwd(), env=run.environment, foreground=True)
    except OSError as error:
        raise UsageError(f"cannot run {command[0]!r}: {error.strerror}. Check its path.") from None
    last_interrupt = -_SAME_SIGNAL_SECONDS

    def interrupt(*_: object) -> None:
        nonlocal last_interrupt
        # In a seal, a signal to our process group arrives twice.
        if not hears_ctrl_c and time.monotonic() - last_interrupt > _SAME_SIGNAL_SECONDS:
            last_interrupt = time.monotonic()
            tree.interrupt()

    before = {
        signal.SIGINT: signal.signal(signal.SIGINT, interrupt),
        signal.SIGTERM: signal.signal(signal.SIGTERM, lambda *_: tree.stop()),
    }
    try:
        with tree:
            while (status := tree.wait(0.1)) is None:
                for check in run.checks:
                    check()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    return status if status >= 0 else 128 - status
