"""The replay server's process, as the supervisor sees it.

It is forked before any seal is made, so it keeps the host's network for `allow` and for
recording, and is handed sockets that listen inside. Until the first of them is used it imports
nothing, so a lane that makes no request pays only for the fork.
"""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import socket
import sys
from collections.abc import Callable
from typing import Literal, NamedTuple, NoReturn

from lanes.errors import PreconditionError
from lanes.network.plan import Endpoint

SETTLE = b"?"
"""Asks for the same byte back once every request so far has been answered."""
_DOOR, _NO_MORE_DOORS = b"+", b"."
_DOOR_BYTES = 512
_PATIENCE = 30


class Door(NamedTuple):
    role: Literal["replay", "relay", "resolver", "table"]
    socket: socket.socket
    target: Endpoint | None = None
    """Where a relay leads."""


class ServerProcess:
    def __init__(self, serve: Callable[[socket.socket, list[Door]], None]) -> None:
        self.channel, far_end = socket.socketpair()
        sys.stdout.flush()
        sys.stderr.flush()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        try:
            self._pid = os.fork()
            if not self._pid:
                self.channel.close()
                _be_server(far_end, serve, mask)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        far_end.close()
        self.channel.settimeout(_PATIENCE)

    def open(self, doors: list[Door]) -> None:
        for role, door, target in doors:
            with door:
                message = _DOOR + json.dumps([role, target]).encode().ljust(_DOOR_BYTES)
                socket.send_fds(self.channel, [message], [door.fileno()])
        self.channel.send(_NO_MORE_DOORS)

    def check(self) -> None:
        if select.select([self.channel], [], [], 0)[0]:
            raise _died()

    def settle(self) -> None:
        with contextlib.suppress(OSError):
            self.channel.send(SETTLE)
            if self.channel.recv(1) == SETTLE:
                return
        raise _died()

    def stop(self, *, is_our_child: bool) -> None:
        with self.channel, contextlib.suppress(OSError):
            self.channel.shutdown(socket.SHUT_WR)
            while self.channel.recv(1):
                pass
            if is_our_child:  # else the seal's outer process reaps
                os.waitpid(self._pid, 0)


def _died() -> PreconditionError:
    return PreconditionError(
        "the replay server died, so requests may have gone unanswered and unreported."
        " Run the lane again; if it recurs, look for what kills it, such as a lack of memory."
    )


def _be_server(
    channel: socket.socket,
    serve: Callable[[socket.socket, list[Door]], None],
    mask: set[int | signal.Signals],
) -> NoReturn:
    try:
        os.setpgid(0, 0)  # teardowns after Ctrl-C still need it
        for number in (signal.SIGINT, signal.SIGTTOU):
            signal.signal(number, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        doors = _receive_doors(channel)
        if any(door.role == "relay" for door in doors) or _await_first_use(channel, doors):
            serve(channel, doors)
    except ConnectionError:  # the supervisor is gone
        pass
    except BaseException:
        sys.excepthook(*sys.exc_info())
        sys.stderr.flush()
    finally:
        os._exit(0)


def _receive_doors(channel: socket.socket) -> list[Door]:
    doors: list[Door] = []
    while True:
        kind, descriptors, *_ = socket.recv_fds(channel, 1, 1)
        if kind != _DOOR:
            return doors
        role, target = json.loads(channel.recv(_DOOR_BYTES, socket.MSG_WAITALL))
        doors.append(Door(role, socket.socket(fileno=descriptors[0]), target and Endpoint(*target)))


def _await_first_use(channel: socket.socket, doors: list[Door]) -> bool:
    poller = select.poll()
    for source in (channel, *(door.socket for door in doors)):
        poller.register(source, select.POLLIN)
    while [descriptor for descriptor, _ in poller.poll()] == [channel.fileno()]:
        if not channel.recv(1):
            return False
        channel.send(SETTLE)
    return True
