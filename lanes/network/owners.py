"""Finding the process at the other end of a connection, so that its test can be named."""

from __future__ import annotations

import contextlib
import os
import re
import socket
import sys
import threading
from pathlib import Path

import psutil

from lanes.network import netlink


class Owners:
    def __init__(self, table: socket.socket | None) -> None:
        """`table` shows the tests' network namespace, where that is not ours."""
        self._table = table
        self._supervisor = psutil.Process(os.getppid())
        self._lock = threading.Lock()

    def of(self, port: int, protocol: int = socket.IPPROTO_TCP) -> str:
        """The ids of the process that uses this local port and of its ancestors, or ""."""
        with self._lock, contextlib.suppress(OSError, psutil.Error):
            if owner := self._find(port, protocol):
                line = [owner]
                while (parent := line[-1].parent()) and parent != self._supervisor:
                    line.append(parent)
                return " ".join(map(_own_pid, line))
        return ""

    def _find(self, port: int, protocol: int) -> psutil.Process | None:
        links = set()
        if sys.platform == "linux":  # psutil would read our own namespace's table
            self._table = self._table or netlink.open_socket_table()
            found = netlink.list_sockets(self._table, protocol, netlink.NOT_LISTENING, port)
            links = {f"socket:[{entry.inode}]" for entry in found}
        kind = "tcp" if protocol == socket.IPPROTO_TCP else "udp"
        for process in self._supervisor.children(recursive=True):
            with contextlib.suppress(OSError, psutil.Error):
                if sys.platform == "linux":
                    if not links.isdisjoint(_open_files(process.pid)):
                        return process
                elif any(c.laddr and c.laddr.port == port for c in process.net_connections(kind)):
                    return process
        return None


def _open_files(pid: int) -> list[str]:
    targets = []
    for name in os.listdir(f"/proc/{pid}/fd"):
        with contextlib.suppress(OSError):
            targets.append(os.readlink(f"/proc/{pid}/fd/{name}"))
    return targets


def _own_pid(process: psutil.Process) -> str:
    """The id as the process itself knows it, inside its PID namespace."""
    if sys.platform == "linux":
        status = Path(f"/proc/{process.pid}/status").read_bytes()
        if match := re.search(rb"(?m)^NSpid:.*\t(\d+)$", status):
            return match[1].decode()
    return str(process.pid)
