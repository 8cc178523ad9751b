"""The files in which the processes of a run say what happened, and when.

Each is a list of lines with tab-separated fields, the first of which is the monotonic time.
"""

from __future__ import annotations

import os
import time

FOLDER_VARIABLE = "LANES_NETWORK_FOLDER"
WORKER_VARIABLE = "LANES_NETWORK_WORKER"
EVENTS, TESTS, HOST_PORTS, POLICY = "events", "tests", "host-ports", "policy"

# Kinds of event, beside the methods of refused requests.
LOOKUP, CONNECT, SEND = "LOOKUP", "CONNECT", "SEND"
QUERY = "?query"
"""The resolver was asked for an undeclared name."""
DIAL = "?dial"
"""Python is about to try a port where the host listens. It tells whose attempt that was."""


class _Real:
    """Out of the reach of tests that fake the clock, the file system or `os`."""

    def __init__(self) -> None:
        self.open, self.read, self.write, self.close = os.open, os.read, os.write, os.close
        self.getpid, self.getppid, self.now = os.getpid, os.getppid, time.monotonic_ns


_real = _Real()


def append(path: str, *fields: str, moment: int = 0) -> None:
    escaped = [field.encode("unicode_escape") for field in fields]
    descriptor = _real.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        _real.write(descriptor, b"\t".join([b"%d" % (moment or _real.now()), *escaped]) + b"\n")
    finally:
        _real.close(descriptor)


def parse(line: bytes) -> tuple[int, list[str]]:
    moment, *fields = line.rstrip(b"\n").split(b"\t")
    return int(moment), [field.decode("unicode_escape") for field in fields]


def read(path: str) -> bytes:
    descriptor = _real.open(path, os.O_RDONLY)
    try:
        return b"".join(iter(lambda: _real.read(descriptor, 1 << 16), b""))
    finally:
        _real.close(descriptor)


def own_pids() -> str:
    return f"{_real.getpid()} {_real.getppid()}"
