"""Which loopback ports the host listens on."""

from __future__ import annotations

import contextlib
import re
import socket
import subprocess
import sys

from lanes.engine.network.guard import canonical, is_loopback
from lanes.network import netlink


class HostPorts:
    """Made outside a seal, it goes on answering for the host inside one."""

    def __init__(self) -> None:
        self._table: socket.socket | None = None
        if sys.platform == "linux":
            with contextlib.suppress(OSError):
                self._table = netlink.open_socket_table()

    @property
    def is_quick(self) -> bool:
        return self._table is not None

    def now(self) -> set[int]:
        return {port for address, port in self._listeners() if is_loopback(canonical(address))}

    def close(self) -> None:
        if self._table:
            self._table.close()
            self._table = None

    def _listeners(self) -> list[tuple[str, int]]:
        if self._table:
            try:
                found = netlink.list_sockets(self._table, socket.IPPROTO_TCP, netlink.LISTENING)
                return [(entry.address, entry.port) for entry in found]
            except OSError:  # a kernel without socket diagnostics
                self.close()
        if sys.platform == "darwin":  # where psutil needs root for this
            listing = subprocess.check_output(["/usr/sbin/netstat", "-anp", "tcp"], text=True)
            rows = re.findall(r"(\S+)\.(\d+)\s+\S+\s+LISTEN", listing)
            return [(address.strip("*"), int(port)) for address, port in rows]
        import psutil

        connections = psutil.net_connections("tcp")
        return [entry.laddr for entry in connections if entry.laddr and entry.status == "LISTEN"]
