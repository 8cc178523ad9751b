"""Where a run's tests may connect: allowed addresses, replayed origins and this machine."""

from __future__ import annotations

import contextlib
import re
import socket
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from lanes.engine.network.guard import STAND_IN_PREFIX, canonical, is_loopback, join, numeric

REPLAY_ADDRESS = f"{STAND_IN_PREFIX}0.1"
"""What every name resolves to in a seal, unless it is allowed or this machine's own."""
WEB_PORTS = {"http": 80, "https": 443}


class Endpoint(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return join(self.host, self.port)


def parse_endpoint(text: str) -> Endpoint | None:
    match = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]{1,253})):([0-9]{1,5})", text.strip())
    if not match or not 0 < int(match[3]) < 65536 or (match[1] and not numeric(match[1])):
        return None
    return Endpoint(canonical(match[1] or match[2]), int(match[3]))


def endpoint_of(url: str) -> Endpoint:
    """Raise ValueError unless it is a web URL."""
    parts = urlsplit(url)
    if parts.scheme not in WEB_PORTS or not parts.hostname:
        raise ValueError(url)
    return Endpoint(canonical(parts.hostname), parts.port or WEB_PORTS[parts.scheme])


class Plan:
    def __init__(
        self, allowed: Iterable[Endpoint], origins: Iterable[Endpoint], *, recording: Path | None
    ) -> None:
        self.allowed = set(allowed)
        self.origins = set(origins) - self.allowed
        self.recording = recording
        """The folder for what is fetched, in a run that records."""
        self.own_names = {canonical(socket.gethostname())}
        self.hosts_lines: list[str] = []
        """The lines of /etc/hosts that still hold inside a seal."""
        elsewhere = {endpoint.host for endpoint in self.allowed | self.origins}
        self._read_hosts({host for host in elsewhere if not is_loopback(host)} - self.own_names)
        names = sorted({host for host, _ in self.allowed if self._is_foreign_name(host)})
        self.stand_ins = {
            name: f"{STAND_IN_PREFIX}{1 + index // 250}.{1 + index % 250}"
            for index, name in enumerate(names)
        }
        """An address for each allowed name, so that a connection tells which one is meant."""

    def is_local(self, host: str) -> bool:
        return is_loopback(host) or host in self.own_names

    def is_allowed(self, endpoint: Endpoint) -> bool:
        if self.is_local(endpoint.host):
            return endpoint.port in self.local_ports(self.allowed)
        return endpoint in self.allowed

    def is_known(self, host: str) -> bool:
        return self.is_local(host) or any(host == known for known, _ in self.allowed | self.origins)

    def local_ports(self, endpoints: Iterable[Endpoint]) -> set[int]:
        return {port for host, port in endpoints if self.is_local(host)}

    def replay_ports(self) -> set[int]:
        named = {port for host, port in self.origins if self._is_foreign_name(host)}
        return {*WEB_PORTS.values(), *named}

    def addresses_of(self, host: str) -> list[str]:
        """Where a client in the seal connects when it is given `host`."""
        if self.is_local(host):
            other = [host] if host.startswith("127.") and numeric(host) else []
            return list(dict.fromkeys([*other, "127.0.0.1", "::1"]))
        return [numeric(host) or self.stand_ins.get(host, REPLAY_ADDRESS)]

    def names_by_address(self) -> dict[str, str]:
        """The name that each stand-in address means, where it can mean only one."""
        names = {address: name for name, address in self.stand_ins.items()}
        replayed = {host for host, _ in self.origins if self._is_foreign_name(host)}
        if len(replayed := replayed - self.stand_ins.keys()) == 1:
            names[REPLAY_ADDRESS] = replayed.pop()
        return names

    def _is_foreign_name(self, host: str) -> bool:
        return not self.is_local(host) and not numeric(host)

    def _read_hosts(self, redirected: set[str]) -> None:
        hostname = next(iter(self.own_names))
        with contextlib.suppress(OSError):
            for line in Path("/etc/hosts").read_text(errors="replace").lower().splitlines():
                address, *names = line.partition("#")[0].split() or ["0.0.0.0"]
                if address in ("0.0.0.0", "::"):  # a block list
                    continue
                if hostname in names and not is_loopback(address):
                    address = "127.0.0.1"
                names = [name for name in names if name not in redirected]
                if names and is_loopback(address) and not address.startswith(STAND_IN_PREFIX):
                    self.own_names.update(names)
                    self.hosts_lines.append(" ".join([address, *names]))
        if not any(hostname in line.split() for line in self.hosts_lines):
            self.hosts_lines.append(f"127.0.0.1 {hostname}")
