"""Counting Ctrl-C and SIGTERM: the first lets teardowns run, the second kills."""

from __future__ import annotations

import contextlib
import signal
import time
from collections.abc import Iterator

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
ECHO_SECONDS = 0.25
"""One key press can arrive twice: from the terminal, and passed on by nox, tox or the seal."""


class Interrupts:
    """While entered, a signal raises KeyboardInterrupt, unless it is `deferred`."""

    def __init__(self) -> None:
        self.count = 0
        self._last = -ECHO_SECONDS
        self._is_deferred = False

    def __enter__(self) -> Interrupts:
        is_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        numbers = SIGNALS[:-1] if is_nohup else SIGNALS
        self._previous = {number: signal.signal(number, self._on_signal) for number in numbers}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, signal.SIG_IGN if self.count else handler)

    def _on_signal(self, number: int, _frame: object) -> None:
        if time.monotonic() - self._last < ECHO_SECONDS or number == self._ignored:
            return
        self.count, self._last = self.count + 1, time.monotonic()
        if not self._is_deferred:
            raise KeyboardInterrupt

    _ignored: int | None = None

    @contextlib.contextmanager
    def deferred(self, ignoring: int | None = None) -> Iterator[None]:
        self._is_deferred, self._ignored = True, ignoring
        try:
            yield
        finally:
            self._is_deferred, self._ignored = False, None
