"""Reports, and outside a seal also blocks, what Python's sockets try beyond this machine.

It wraps functions, since an audit hook would slow every test and fires only after a name has
been looked up. Every interpreter loads it, so it imports nothing but `_socket`.
"""

from __future__ import annotations

import _socket
import errno
import os
import sys

from . import journal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

STAND_IN_PREFIX = "127.77."
"""In a seal, other hosts' names resolve to addresses that start with this."""
DNS_PORT = 53
__tracebackhide__ = True
_OTHER_WEB_PORTS = (
    *("3000", "5000", "8000", "8001", "8008", "8080", "8081", "8088", "8443", "8888"),
    *("9090", "9200", "9443", "11434"),
)
"""Led to the replay server by us, since listening there would take them from the tests."""
_INTERNET = (_socket.AF_INET, _socket.AF_INET6)
_NO_ROUTE = (errno.ENETUNREACH, errno.EHOSTUNREACH, errno.EADDRNOTAVAIL)
_LOOKUPS = ("getaddrinfo", "gethostbyname", "gethostbyname_ex", "gethostbyaddr", "getnameinfo")


def numeric(host: str) -> str | None:
    """The usual spelling of an IP address, or None for a name."""
    try:
        if ":" not in host:
            return _socket.inet_ntoa(_socket.inet_aton(host))
        packed = _socket.inet_pton(_socket.AF_INET6, host.partition("%")[0])
    except (OSError, ValueError):
        return None
    if packed.startswith(b"\0" * 10 + b"\xff\xff"):
        return _socket.inet_ntoa(packed[12:])
    return _socket.inet_ntop(_socket.AF_INET6, packed)


def canonical(host: str) -> str:
    try:
        name = host if host.isascii() else host.encode("idna").decode()
    except UnicodeError:
        name = host
    return numeric(name) or name.lower().rstrip(".")


def is_loopback(host: str) -> bool:
    """For a canonical name or address."""
    if host in ("", "::", "::1", "0.0.0.0", "localhost") or host.endswith(".localhost"):
        return True
    return host.startswith("127.") and numeric(host) is not None


def join(host: str, port: object) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class Guard:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.worker = os.environ.get(journal.WORKER_VARIABLE, "")
        policy = journal.read(f"{folder}/{journal.POLICY}").decode().split("\n")
        self.sealed = policy[0].startswith("sealed")
        self.resolves_any = policy[0] == "sealed recording"
        self.own, self.resolvable, self.allowed, self.replay_ports = (
            set(line.split()) for line in policy[1:5]
        )
        self.known_as: dict[str, list[str]] = {}
        """The names that each address was given for, the latest first."""

    def look_up(self, function: Callable[..., Any], arguments: Any, options: Any) -> Any:
        kind = function.__name__
        asked = arguments[0] if arguments else options.get("host")
        host = _host(asked[0] if kind == "getnameinfo" and isinstance(asked, tuple) else asked)
        if host is not None and self.leaves_machine(kind, host, arguments, options):
            port = arguments[1] if kind == "getaddrinfo" and len(arguments) > 1 else None
            self.report(journal.LOOKUP, host, str(port) if str(port).isdigit() and port else "")
            # In a seal, a web client goes on to the replay server, whose refusal says more.
            if not self.sealed or str(port) not in (*self.replay_ports, *_OTHER_WEB_PORTS):
                error = _socket.herror if kind == "gethostbyaddr" else _socket.gaierror
                raise error(_socket.EAI_NONAME, f"Lanes refused to look up {host}")
        result = function(*arguments, **options)
        if host is not None and kind != "getnameinfo":
            self.remember(host, kind, result)
        return result

    def leaves_machine(self, kind: str, host: str, arguments: Any, options: Any) -> bool:
        if self.resolves_any or is_loopback(host) or host in self.own or host in self.resolvable:
            return False
        if kind == "getnameinfo":
            flags = arguments[1] if len(arguments) > 1 else _socket.NI_NUMERICHOST
            return host not in self.known_as and not flags & _socket.NI_NUMERICHOST
        if kind == "gethostbyaddr":
            return host not in self.known_as
        flags = arguments[5] if len(arguments) > 5 else options.get("flags", 0)
        return not flags & _socket.AI_NUMERICHOST and numeric(host) is None

    def remember(self, host: str, kind: str, result: Any) -> None:
        if kind == "getaddrinfo":
            found = [entry[4][0] for entry in result]
        else:
            found = [result] if kind == "gethostbyname" else [result[0], *result[1], *result[2]]
        for other in map(canonical, filter(_host, found)):
            if host in self.own:
                self.own.add(other)
            elif not numeric(host) and not is_loopback(host):
                others = (name for name in self.known_as.get(other, ()) if name != host)
                self.known_as[other] = [host, *others]

    def reach(self, kind: str, sock: Any, method: Any, arguments: Any, address: Any) -> Any:
        """Call a socket's method that sends to `address`."""
        is_pair = isinstance(address, tuple) and len(address) > 1 and isinstance(address[1], int)
        host = _host(address[0]) if is_pair and sock.family in _INTERNET else None
        if host is None:
            return method(sock, *arguments)
        port, is_stream = address[1], sock.type == _socket.SOCK_STREAM
        names = [*self.known_as.get(host, ()), host]
        target = f"{'tcp' if is_stream else 'udp'}://{join(names[0], port)}"
        if is_stream and any(join(name, port) in self.allowed for name in names):
            return method(sock, *arguments)
        if self.sealed and host.startswith(STAND_IN_PREFIX) and numeric(host):
            # Without a name, the seal itself sees whether anything answers there.
            is_served = str(port) in self.replay_ports if is_stream else port == DNS_PORT
            if len(names) == 1 or is_served:
                return method(sock, *arguments)
            if is_stream and kind == journal.CONNECT and str(port) in _OTHER_WEB_PORTS:
                return method(sock, (address[0], 80, *address[2:]))
            code = errno.ECONNREFUSED
        elif is_loopback(host) or host in self.own:
            if not (is_stream and self.host_listens_on(port)):
                return method(sock, *arguments)
            if self.sealed:  # the seal itself sees whether a server of the tests answers
                self.report(journal.DIAL, str(port))
                return method(sock, *arguments)
            code = errno.ECONNREFUSED
        elif self.sealed and (numeric(host) or str(port) in self.replay_ports):
            return self.watch(kind, target, sock, method, arguments)
        else:
            code = errno.ENETUNREACH
        self.report(kind, target)
        if method.__name__ == "connect_ex":
            return code
        raise OSError(code, f"Lanes refused {target}")

    def watch(self, kind: str, target: str, sock: Any, method: Any, arguments: Any) -> Any:
        """Leave the verdict to the kernel, so that a test may build networks of its own."""
        try:
            result = method(sock, *arguments)
        except OSError as error:
            if error.errno in _NO_ROUTE:
                self.report(kind, target)
            raise
        if method.__name__ == "connect_ex" and result in _NO_ROUTE:
            self.report(kind, target)
        return result

    def host_listens_on(self, port: int) -> bool:
        try:
            return b"%d" % port in journal.read(f"{self.folder}/{journal.HOST_PORTS}").split()
        except OSError:  # this process has changed its user
            return False

    def report(self, kind: str, target: str, detail: str = "") -> None:
        worker = os.environ.get(journal.WORKER_VARIABLE, self.worker)
        try:  # noqa: SIM105 - contextlib is slow to import
            journal.append(
                f"{self.folder}/{journal.EVENTS}",
                kind,
                target,
                f"{journal.own_pids()} {worker}",
                detail,
            )
        except OSError:
            pass


def _host(value: object) -> str | None:
    if isinstance(value, (bytes, bytearray)):
        value = value.decode("latin-1")
    if not isinstance(value, str):
        return None
    return "255.255.255.255" if value == "<broadcast>" else canonical(value)


def install(folder: str) -> None:
    guard = Guard(folder)
    real: Any = _socket.socket

    def guarded_lookup(function: Callable[..., Any]) -> Callable[..., Any]:
        def look_up(*arguments: Any, **options: Any) -> Any:
            return guard.look_up(function, arguments, options)

        look_up.__name__, look_up.__doc__ = function.__name__, function.__doc__
        return look_up

    def guarded_method(kind: str, method: Any, least: int) -> Callable[..., Any]:
        def reach(self: Any, *arguments: Any) -> Any:
            address = arguments[-1] if len(arguments) >= least else None
            return guard.reach(kind, self, method, arguments, address)

        reach.__name__, reach.__doc__ = method.__name__, method.__doc__
        return reach

    methods = {
        "connect": guarded_method(journal.CONNECT, real.connect, 1),
        "connect_ex": guarded_method(journal.CONNECT, real.connect_ex, 1),
        "sendto": guarded_method(journal.SEND, real.sendto, 2),
        "sendmsg": guarded_method(journal.SEND, real.sendmsg, 4),
    }
    replacements: dict[str, Any] = {
        name: guarded_lookup(getattr(_socket, name)) for name in _LOOKUPS
    }
    early = sys.modules.get("socket")
    if early:  # a .pth file has imported it
        for name, method in methods.items():
            setattr(early.socket, name, method)
        vars(early).update({name: replacements[name] for name in _LOOKUPS[1:]})
    else:
        members = {**methods, "__slots__": (), "__module__": "_socket", "__doc__": real.__doc__}
        replacements["socket"] = replacements["SocketType"] = type("socket", (real,), members)
    vars(_socket).update(replacements)
