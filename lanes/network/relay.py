"""Carrying bytes, untouched, between a test and an allowed address."""

from __future__ import annotations

import contextlib
import socket
import threading

from lanes.engine.network.guard import is_loopback
from lanes.network.plan import Endpoint

CONNECT_TIMEOUT = 30


def dial(target: Endpoint) -> socket.socket:
    try:
        upstream = socket.create_connection(target, CONNECT_TIMEOUT)
    except ConnectionRefusedError:
        if not is_loopback(target.host) or target.host == "localhost":
            raise
        upstream = socket.create_connection(("localhost", target.port), CONNECT_TIMEOUT)
    upstream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return upstream


def splice(client: socket.socket, upstream: socket.socket) -> None:
    """Return once the client has said all. Answers go on, since a run need not wait for those."""
    client.settimeout(None)
    upstream.settimeout(None)
    threading.Thread(
        target=_pump_and_close, args=(upstream.dup(), client.dup()), daemon=True
    ).start()
    _pump(client, upstream)


def _pump_and_close(source: socket.socket, sink: socket.socket) -> None:
    with source, sink:
        _pump(source, sink)


def _pump(source: socket.socket, sink: socket.socket) -> None:
    try:
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        for end in (source, sink):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
