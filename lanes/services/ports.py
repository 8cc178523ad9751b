"""Choosing a loopback port that stays unused until its service binds it."""

from __future__ import annotations

import contextlib
import errno
import random
import socket
import sys
from collections.abc import Iterator

from lanes.errors import PreconditionError

HOST = "127.0.0.1"
PORTS = range(20000, 30000)
"""Below the ports that systems give to outgoing connections and to `bind(0)`."""


@contextlib.contextmanager
def claimed_port() -> Iterator[int]:
    for port in random.SystemRandom().sample(PORTS, 200):
        with socket.socket(socket.AF_UNIX) as claim:
            try:
                if sys.platform == "linux":  # tells other runs, and goes with this process
                    claim.bind(f"\0lanes-port-{port}")
                with socket.socket() as trial:
                    trial.bind((HOST, port))
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
            else:
                yield port
                return
    raise PreconditionError(f"no port from {PORTS[0]} to {PORTS[-1]} is free. Free some.")
