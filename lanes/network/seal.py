"""What a seal holds: loopback, name files, and the sockets that the replay server listens on."""

from __future__ import annotations

import contextlib
import errno
import re
import socket
from pathlib import Path

from lanes.engine.network.guard import DNS_PORT, numeric
from lanes.network import namespaces, netlink
from lanes.network.plan import REPLAY_ADDRESS, Endpoint, Plan
from lanes.network.supervision import Door

RESOLVER_SOCKETS = (
    "/var/run/nscd/socket",
    "/run/systemd/resolve/io.systemd.Resolve",
    "/run/avahi-daemon/socket",
)
_FIRST_UNPRIVILEGED_PORT = Path("/proc/sys/net/ipv4/ip_unprivileged_port_start")


def read_host_setting() -> str:
    """Containers let any user bind low ports, which a new namespace would forget."""
    try:
        return _FIRST_UNPRIVILEGED_PORT.read_text()
    except OSError:
        return ""


def furnish(plan: Plan, folder: Path, host_ports: set[int], host_setting: str) -> list[Door]:
    """Run inside new namespaces, with every capability there."""
    hosts = {host for host, _ in plan.allowed | plan.origins if not plan.is_local(host)}
    netlink.raise_loopback([host for host in hosts if numeric(host)])
    with contextlib.suppress(OSError):
        _FIRST_UNPRIVILEGED_PORT.write_text(host_setting)
    _cover_name_files(plan, folder, [host for host in hosts if not numeric(host)])

    # Without a resolv.conf to cover, resolvers ask 127.0.0.1.
    resolver = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    resolver.bind((REPLAY_ADDRESS if Path("/etc/resolv.conf").exists() else "127.0.0.1", DNS_PORT))
    doors = [Door("resolver", resolver), Door("table", netlink.open_socket_table())]

    targets: dict[Endpoint, Endpoint | None] = {}
    for address in (REPLAY_ADDRESS, *plan.stand_ins.values()):
        targets.update({Endpoint(address, port): None for port in plan.replay_ports()})
    recordable = [Endpoint("localhost", port) for port in host_ports if plan.recording]
    for endpoint in (*plan.origins, *recordable, *sorted(plan.allowed)):
        for address in plan.addresses_of(endpoint.host):
            targets[Endpoint(address, endpoint.port)] = (
                endpoint if endpoint in plan.allowed else None
            )
    for local, target in targets.items():
        if listener := _bind(local):
            # While the host's server is down, a connection must be refused as it would be there.
            if not (target and plan.is_local(target.host)) or target.port in host_ports:
                listener.listen(socket.SOMAXCONN)
            doors.append(Door("relay" if target else "replay", listener, target))
    return doors


def _bind(local: Endpoint) -> socket.socket | None:
    try:
        listener = socket.socket(socket.AF_INET6 if ":" in local.host else socket.AF_INET)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(local)
    except OSError as error:
        if local.host == "::1" and error.errno in (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL):
            return None
        raise OSError(f"cannot listen on {local} in the seal: {error.strerror}") from None
    return listener


def _cover_name_files(plan: Plan, folder: Path, names: list[str]) -> None:
    lines = [*plan.hosts_lines, *(f"{plan.addresses_of(name)[0]} {name}" for name in names)]
    files = {
        "hosts": "\n".join(lines) + "\n",
        "resolv.conf": f"nameserver {REPLAY_ADDRESS}\nsearch .\n",
    }
    with contextlib.suppress(OSError):
        sources = Path("/etc/nsswitch.conf").read_text(errors="replace")
        files["nsswitch.conf"] = re.sub(r"(?m)^\s*hosts:.*", "hosts: files dns", sources)
    for name, text in files.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o644)  # for tests that change their user
        namespaces.cover(f"/etc/{name}", folder / name)
    for path in RESOLVER_SOCKETS:
        namespaces.cover(path, Path("/dev/null"))
