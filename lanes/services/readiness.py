"""Readiness checks, as generators so that one thread can watch many services.

A check yields the reason whenever the service is not ready yet, and returns once it is.
"""

from __future__ import annotations

import http.client
import os
import re
import select
import socket
import tempfile
import time
from collections.abc import Generator, Mapping
from pathlib import Path

from lanes.services.logs import describe_exit, plain_lines, read_tail
from lanes.services.placeholders import Placeholders
from lanes.services.runtimes import find_command, start_logged
from lanes.services.settings import ReadySettings

Check = Generator[str, None, None]

CONNECT_SECONDS = 2.0
ATTEMPT_SECONDS = 30.0
"""An attempt that has hung for this long is made again."""
MAX_LINE_BYTES = 64 << 10


def start_check(
    ready: ReadySettings, fill: Placeholders, env: Mapping[str, str], cwd: Path, log: int | None
) -> Check:
    """Without a log, as for the user's own server, a log check becomes a TCP one."""
    address = (fill.values["host"], int(fill.values["port"]))
    if ready.http:
        return _answers_http(address, ready.http)
    if ready.command:
        return _succeeds(fill, find_command(fill, ready.command, env, cwd), env, cwd)
    if ready.log and log is not None:
        return _logs_line(log, re.compile(ready.log))
    return _accepts(address)


def pause(waited: float) -> None:
    """Quick services are noticed quickly, and slow ones are not flooded."""
    time.sleep(min(max(waited / 20, 0.01), 0.2))


def connection_problem(address: tuple[str, int]) -> str | None:
    try:
        socket.create_connection(address, CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        return f"connecting to port {address[1]} failed: {error}"
    return None


def _accepts(address: tuple[str, int]) -> Check:
    while problem := connection_problem(address):
        yield problem


def _answers_http(address: tuple[str, int], path: str) -> Check:
    request = f"GET {path} on port {address[1]}"
    problem = f"{request} got no answer"
    while True:
        connection = http.client.HTTPConnection(*address, timeout=CONNECT_SECONDS)
        try:
            connection.request("GET", path)
            give_up = time.monotonic() + ATTEMPT_SECONDS
            while not select.select([connection.sock], [], [], 0.005)[0]:
                if time.monotonic() > give_up:
                    raise TimeoutError("no answer")
                yield problem
            status = connection.getresponse().status
            if 200 <= status < 300:
                return
            problem = f"{request} answered {status}"
        except (OSError, http.client.HTTPException) as error:
            problem = f"{request} failed: {error!r:.200}"
        finally:
            connection.close()
        yield problem


def _succeeds(fill: Placeholders, command: list[str], env: Mapping[str, str], cwd: Path) -> Check:
    problem = "the check command did not finish"
    while True:
        with tempfile.TemporaryFile() as output:
            fd = output.fileno()
            with start_logged(fill, command, env, cwd, fd, grace=0.2) as tree:
                give_up = time.monotonic() + ATTEMPT_SECONDS
                while (status := tree.wait(0)) is None and time.monotonic() < give_up:
                    yield problem
            if status == 0:
                return
            if status is not None:
                problem = f"the check command {describe_exit(status)}\n{read_tail(fd)}".strip()
        yield problem


def _logs_line(log: int, pattern: re.Pattern[str]) -> Check:
    position, unfinished = 0, b""
    while True:
        size = os.fstat(log).st_size
        while position < size and (block := os.pread(log, 1 << 20, position)):
            position += len(block)
            text = unfinished + block
            if any(map(pattern.search, plain_lines(text))):
                return
            unfinished = text.rpartition(b"\n")[2][-MAX_LINE_BYTES:]
        yield f"no line of its log matches {pattern.pattern!r}"
