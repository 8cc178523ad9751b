"""Shared memory through which a pytest process tells the supervisor how long it may take.

The supervisor keeps the clock, so a limit holds while a test blocks in C or fakes the time.
"""

from __future__ import annotations

import mmap
import os
import signal
import struct

SUFFIX = ".pulse"
TIMEOUT_PREFIX = "Timeout: "
# One that tests are unlikely to use: SIGALRM stays theirs and pytest-timeout's.
SIGNAL: int = getattr(signal, "SIGRTMAX", signal.SIGUSR2 + 3) - 3

_BEAT = struct.Struct("qd")
_EXPIRED = struct.Struct("q")


class Pulse:
    """A numbered beat with its limit in seconds, and the number of the last beat that expired."""

    def __init__(self, folder: str, pid: int) -> None:
        descriptor = os.open(f"{folder}/{pid}{SUFFIX}", os.O_RDWR | os.O_CREAT)
        try:
            os.ftruncate(descriptor, _BEAT.size + _EXPIRED.size)
            self._memory = mmap.mmap(descriptor, 0)
        finally:
            os.close(descriptor)
        self._count = 0

    def beat(self, limit: float) -> None:
        """Start the clock again. A limit of 0 stops it."""
        self._count += 1
        self._memory[: _BEAT.size] = _BEAT.pack(self._count, limit)

    def read(self) -> tuple[int, float]:
        count, limit = _BEAT.unpack_from(self._memory)
        return count, limit

    def expire(self, count: int) -> None:
        self._memory[_BEAT.size :] = _EXPIRED.pack(count)

    @property
    def is_expired(self) -> bool:
        return bool(0 < _EXPIRED.unpack_from(self._memory, _BEAT.size)[0] == self.read()[0])


def stack_file(folder: str, pid: int) -> str:
    """Where a process leaves its stack when a limit expires."""
    return f"{folder}/{pid}.stack"


def explain_death(folder: str, pid: int, status: int | None) -> str:
    """Why a process ended in the middle of its work. The first line stands alone."""
    try:
        with open(stack_file(folder, pid), encoding="utf-8", errors="replace") as file:
            if stack := file.read():
                return stack.rstrip()
    except FileNotFoundError:
        pass
    if status is None:
        return "the pytest process died"
    if status >= 0:
        return f"the pytest process exited with code {status}"
    return f"the pytest process was killed by signal {-status} ({signal.strsignal(-status)})"
