"""Enforcing time limits from outside the tests' processes, where no test can block it."""

from __future__ import annotations

import contextlib
import os
import signal
import time

from lanes.engine import pulse

ANSWER_SECONDS = 1.0
"""How long a process has to handle the signal, before it is taken to be stuck in C."""


class _Watched:
    def __init__(self, folder: str, pid: int) -> None:
        self.pulse = pulse.Pulse(folder, pid)
        self.beat, self.since = 0, 0.0
        self.signalled_at: float | None = None


class Watchdog:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._watched: dict[int, _Watched] = {}
        self._last_check = time.monotonic()
        self._clock = 0.0

    def check(self) -> None:
        # A long gap means that the whole run was suspended, which is no test's fault.
        now = time.monotonic()
        self._clock += min(now - self._last_check, 1.0)
        self._last_check = now
        for name in os.listdir(self._folder):
            if name.endswith(pulse.SUFFIX):
                pid = int(name.removesuffix(pulse.SUFFIX))
                if pid not in self._watched:
                    self._watched[pid] = _Watched(self._folder, pid)
                self._check(pid, self._watched[pid])

    def _check(self, pid: int, watched: _Watched) -> None:
        beat, limit = watched.pulse.read()
        if beat != watched.beat:
            watched.beat, watched.since, watched.signalled_at = beat, self._clock, None
        elif watched.signalled_at is not None:
            if self._clock - watched.signalled_at >= ANSWER_SECONDS:
                self._signal(pid, signal.SIGKILL)
                watched.signalled_at = float("inf")
        elif limit and self._clock - watched.since >= limit:
            watched.signalled_at = float("inf")
            if _is_our_descendant(pid):  # its id may be another's by now, if it has died
                with open(pulse.stack_file(self._folder, pid), "a", encoding="utf-8") as stacks:
                    stacks.write(f"{pulse.TIMEOUT_PREFIX}exceeded the timeout of {limit:g} s\n")
                watched.pulse.expire(beat)
                self._signal(pid, pulse.SIGNAL)
                watched.signalled_at = self._clock

    @staticmethod
    def _signal(pid: int, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def _is_our_descendant(pid: int) -> bool:
    import psutil

    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        is_ours = os.getpid() in (parent.pid for parent in process.parents())
        return is_ours and process.status() != psutil.STATUS_ZOMBIE
    return False
