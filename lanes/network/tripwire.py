"""Sees failed connections, in any language, to the host's loopback ports and to other hosts' names.

It reads the kernel's own answers to connection requests. Listening on those ports instead would
take them from the tests, and turn a refused connection into an accepted one.
"""

from __future__ import annotations

import contextlib
import ctypes
import socket
import struct
import time
from pathlib import Path
from typing import NamedTuple

from lanes.engine.network.guard import STAND_IN_PREFIX

_ATTACH_FILTER, _TIMESTAMP_NS = 26, 35
_RST_ACK, _SYN_ACK = 0x14, 0x12
_MAX_FILTERED_PORTS = 200  # a jump spans at most 255 instructions


class Answer(NamedTuple):
    moment: int
    stand_in: str
    """Empty for this machine's own addresses."""
    port: int
    accepted: bool


class Tripwire:
    def __init__(self) -> None:
        self._ports: set[int] = set()
        self._taps = [socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_TCP)]
        with contextlib.suppress(OSError):  # a kernel without IPv6
            self._taps.append(socket.socket(socket.AF_INET6, socket.SOCK_RAW, socket.IPPROTO_TCP))
        for tap in self._taps:
            tap.setblocking(False)
            tap.setsockopt(socket.SOL_SOCKET, _TIMESTAMP_NS, 1)
            tap.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)

    def watch(self, ports: set[int]) -> None:
        self._ports = ports
        for tap in self._taps:
            program = _filter(tap.family, sorted(ports))
            code = ctypes.create_string_buffer(program)
            header = struct.pack("HP", len(program) // 8, ctypes.addressof(code))
            tap.setsockopt(socket.SOL_SOCKET, _ATTACH_FILTER, header)
        # A test that asks for any free port must not get one of these by chance.
        with contextlib.suppress(OSError):
            reserved = Path("/proc/sys/net/ipv4/ip_local_reserved_ports")
            reserved.write_text(",".join(map(str, ports)) + "\n")

    def answers(self) -> list[Answer]:
        """Those given since the last call."""
        found = []
        clock_gap = time.time_ns() - time.monotonic_ns()
        for tap in self._taps:
            with contextlib.suppress(BlockingIOError):
                while True:
                    packet, (stamp, *_), _, (source, *_) = tap.recvmsg(128, 64)
                    seconds, nanoseconds = struct.unpack("ll", stamp[2])
                    start = 4 * (packet[0] & 0xF) if tap.family == socket.AF_INET else 0
                    port, sequence, flags = struct.unpack_from("!H2xI5xB", packet, start)
                    accepted = flags & _SYN_ACK == _SYN_ACK
                    stand_in = source if source.startswith(STAND_IN_PREFIX) else ""
                    if (stand_in or port in self._ports) and (accepted or sequence == 0):
                        found.append(
                            Answer(
                                seconds * 10**9 + nanoseconds - clock_gap, stand_in, port, accepted
                            )
                        )
        return found

    def close(self) -> None:
        for tap in self._taps:
            tap.close()


def _filter(family: int, ports: list[int]) -> bytes:
    """Classic BPF for RST+ACK and SYN+ACK from these ports, and RST+ACK from stand-ins."""
    keep, drop = (0x06, 0, 0, 128), (0x06, 0, 0, 0)
    tests = [(0x15, len(ports) - index, 0, port) for index, port in enumerate(ports)]
    program = [
        (0xB1, 0, 0, 0) if family == socket.AF_INET else (0x01, 0, 0, 0),  # X = where TCP starts
        (0x50, 0, 0, 13),  # A = flags
        (0x54, 0, 0, _RST_ACK | _SYN_ACK),
        (0x15, 5, 0, _SYN_ACK),
        (0x15, 1 if family == socket.AF_INET else 4, 0, _RST_ACK),
        drop,
        (0x28, 0, 0, 12),  # A = the first half of the IPv4 source address
        (0x15, 0, 1, int.from_bytes(socket.inet_aton(f"{STAND_IN_PREFIX}0.0")[:2], "big")),
        keep,
        (0x48, 0, 0, 0),  # A = source port
        *([*tests, drop] if len(ports) <= _MAX_FILTERED_PORTS else []),
        keep,
    ]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in program)
