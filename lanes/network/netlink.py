"""The few things that the seal asks of Linux's network stack, without needing `ip` or `ss`."""

from __future__ import annotations

import os
import socket
import struct
from collections.abc import Iterator
from typing import NamedTuple

_AF_NETLINK, _ROUTE, _SOCK_DIAG = 16, 0, 4
_ERROR, _DONE, _NEW_LINK, _NEW_ADDRESS, _SOCKETS_BY_FAMILY = 2, 3, 16, 20, 20
_REQUEST, _ACK, _DUMP, _CREATE_OR_REPLACE = 0x1, 0x4, 0x300, 0x500
_HEADER = struct.Struct("=IHHII")
_LOOPBACK_INDEX, _UP, _LOCAL_ADDRESS, _NO_DUPLICATE_CHECK = 1, 0x1, 2, 0x2
LISTENING = 1 << 10
NOT_LISTENING = 0xFFF & ~LISTENING


class SocketEntry(NamedTuple):
    address: str
    port: int
    inode: int


def open_socket_table() -> socket.socket:
    """It goes on showing this network namespace, wherever its holder goes."""
    return socket.socket(_AF_NETLINK, socket.SOCK_RAW, _SOCK_DIAG)


def list_sockets(
    table: socket.socket, protocol: int, states: int, port: int = 0
) -> Iterator[SocketEntry]:
    """Sockets in one of `states`, on the local `port` if that is not 0."""
    for family, size in ((socket.AF_INET, 4), (socket.AF_INET6, 16)):
        request = struct.pack("=BBxxI", family, protocol, states) + struct.pack("!H46x", port)
        for reply in _ask(table, _SOCKETS_BY_FAMILY, _DUMP, request):
            yield SocketEntry(
                socket.inet_ntop(family, reply[8 : 8 + size]),
                *struct.unpack_from("!H", reply, 4),
                *struct.unpack_from("=I", reply, 68),
            )


def raise_loopback(addresses: list[str]) -> None:
    """Bring `lo` up, and give it these addresses besides its own."""
    with socket.socket(_AF_NETLINK, socket.SOCK_RAW, _ROUTE) as routes:
        _ask(routes, _NEW_LINK, _ACK, struct.pack("=4xiII", _LOOPBACK_INDEX, _UP, _UP))
        for address in addresses:
            family = socket.AF_INET6 if ":" in address else socket.AF_INET
            packed = socket.inet_pton(family, address)
            request = struct.pack(
                "=BBBxIHH",
                *(family, 8 * len(packed), _NO_DUPLICATE_CHECK, _LOOPBACK_INDEX),
                *(4 + len(packed), _LOCAL_ADDRESS),
            )
            _ask(routes, _NEW_ADDRESS, _ACK | _CREATE_OR_REPLACE, request + packed)


def _ask(channel: socket.socket, kind: int, flags: int, request: bytes) -> list[bytes]:
    channel.send(_HEADER.pack(_HEADER.size + len(request), kind, flags | _REQUEST, 0, 0) + request)
    replies: list[bytes] = []
    while True:
        data, start = channel.recv(1 << 16), 0
        while start < len(data):
            size, reply_kind, *_ = _HEADER.unpack_from(data, start)
            body = data[start + _HEADER.size : start + size]
            if reply_kind in (_ERROR, _DONE):
                if code := -struct.unpack_from("=i", body)[0]:
                    raise OSError(code, f"netlink: {os.strerror(code)}")
                return replies
            replies.append(body)
            start += (size + 3) & ~3
