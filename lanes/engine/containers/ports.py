"""A loopback port, inside the seal, that leads to a port of a container."""

from __future__ import annotations

import contextlib
import os
import socket
import threading

from lanes.engine.containers.api import DIALER_VARIABLE, ContainerError


def dial(container: str, port: int) -> socket.socket | None:
    """None while nothing listens there."""
    with socket.socket(socket.AF_UNIX) as dialer:
        dialer.connect(os.environ[DIALER_VARIABLE])
        dialer.sendall(f"{container} {port}\n".encode())
        answer, descriptors, _, _ = socket.recv_fds(dialer, 4096, 1)
    if descriptors:
        connection = socket.socket(fileno=descriptors[0])
        connection.setblocking(True)
        connection.set_inheritable(False)
        return connection
    if answer == b"refused":
        return None
    raise ContainerError(f"port {port} of the container: {answer.decode(errors='replace')}.")


class Forward:
    def __init__(self, container: str, port: int) -> None:
        self._target = container, port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setblocking(True)
        self._is_open = True
        self.port: int = self._listener.getsockname()[1]
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        self._is_open = False
        # Closing a socket does not wake the thread that waits on it; a connection does.
        socket.create_connection(("127.0.0.1", self.port)).close()
        self._acceptor.join()
        self._listener.close()

    def _accept(self) -> None:
        while (client := self._listener.accept()[0]) and self._is_open:
            threading.Thread(target=self._carry, args=(client,), daemon=True).start()
        client.close()

    def _carry(self, client: socket.socket) -> None:
        with client, contextlib.suppress(OSError, ContainerError):
            client.setblocking(True)
            if server := dial(*self._target):
                with server:
                    upward = threading.Thread(target=_pump, args=(client, server), daemon=True)
                    upward.start()
                    _pump(server, client)
                    upward.join()


def _pump(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
