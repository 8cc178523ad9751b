"""Running any command in the foreground, inside a run's network."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Sequence
from pathlib import Path

from lanes.context import Run
from lanes.errors import UsageError
from lanes.interrupts import ECHO_SECONDS
from lanes.processes import ProcessTree


def owns_terminal() -> bool:
    """Ask before sealing: a PID namespace cannot name the process groups outside it."""
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def run_command(run: Run, command: Sequence[str], *, hears_ctrl_c: bool) -> int:
    """Its exit code, as a shell gives it."""
    signals: list[int] = []
    before = {
        number: signal.signal(number, lambda number, _: signals.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    obeyed, last_interrupt = 0, -ECHO_SECONDS
    try:
        with _start(run, command) as tree:
            while (status := tree.wait(0.1)) is None:
                for check in run.checks:
                    check()
                while obeyed < len(signals):
                    obeyed += 1
                    if signals[obeyed - 1] == signal.SIGTERM:
                        tree.stop()
                    # In a seal, a signal to our process group arrives twice.
                    elif not hears_ctrl_c and time.monotonic() - last_interrupt > ECHO_SECONDS:
                        last_interrupt = time.monotonic()
                        tree.interrupt()
    finally:
        for number, handler in before.items():
            # The echo of a signal may come after the command has ended, and must not hide its code.
            signal.signal(number, signal.SIG_IGN if number in signals else handler)
    return status if status >= 0 else 128 - status


def _start(run: Run, command: Sequence[str]) -> ProcessTree:
    try:
        return ProcessTree(command, cwd=Path.cwd(), env=run.environment, foreground=True)
    except OSError as error:
        raise UsageError(f"cannot run {command[0]!r}: {error.strerror}. Check its path.") from None
