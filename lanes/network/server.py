"""The replay server's main loop. Each connection has a thread, so none can stall another."""

from __future__ import annotations

import contextlib
import functools
import resource
import selectors
import socket
import struct
import threading
import time
from collections.abc import Callable
from pathlib import Path

from lanes.context import Run
from lanes.engine.network import journal
from lanes.network import relay, resolver
from lanes.network.catalogue import Catalogue
from lanes.network.certificates import Terminator
from lanes.network.conversation import Conversation, Site
from lanes.network.host import HostPorts
from lanes.network.owners import Owners
from lanes.network.plan import Endpoint, Plan
from lanes.network.secrecy import Secrecy
from lanes.network.supervision import SETTLE, Door
from lanes.network.trust import Authority
from lanes.resources.sets import ONLINE_VARIABLE
from lanes.resources.step import prepared_set

SETTLE_SECONDS = 2.0
_POLL_SECONDS = 0.1


def serve(
    run: Run,
    plan: Plan,
    authority: Authority,
    folder: Path,
    supervisor: socket.socket,
    doors: list[Door],
) -> None:
    """Return when the supervisor is done or gone."""
    command = f"{ONLINE_VARIABLE}=1 lanes resources record {run.lane.name}"
    if run.resource_set not in (None, run.lane.resources):
        command += f" --set {run.resource_set}"
    catalogue = Catalogue(prepared_set(run), Secrecy(run.environment), command)
    record = None
    if plan.recording:
        from lanes.network.recorder import Recorder

        record = Recorder(catalogue, plan.recording).answer
    table = next((door.socket for door in doors if door.role == "table"), None)
    terminator = Terminator(authority, folder)
    site = Site(plan, catalogue, terminator, Owners(table), folder, bool(table), record)
    _Server(site, doors).serve(supervisor)


class _Server:
    def __init__(self, site: Site, doors: list[Door]) -> None:
        self._site = site
        self._selector = selectors.DefaultSelector()
        self._conversations: set[threading.Thread] = set()
        self._shut: list[Door] = []
        """Relays to ports where the host does not listen yet."""
        for door in doors:
            door.socket.setblocking(False)
            if door.role == "relay" and not door.socket.getsockopt(
                socket.SOL_SOCKET, socket.SO_ACCEPTCONN
            ):
                self._shut.append(door)
            elif door.role != "table":
                self._selector.register(door.socket, selectors.EVENT_READ, door)

    def serve(self, supervisor: socket.socket) -> None:
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 1 << 16), most_files))
        host = HostPorts()
        self._selector.register(supervisor, selectors.EVENT_READ)
        while True:
            ready = self._selector.select(_POLL_SECONDS if self._shut else None)
            if self._shut:
                self._open_relays(host.now())
            doors = [key.data for key, _ in ready if key.data]
            for door in doors:
                self._admit(door)
            if len(doors) < len(ready):
                if not supervisor.recv(1):
                    return
                self._settle()
                supervisor.send(SETTLE)

    def _settle(self) -> None:
        """A client may have sent its request and left without waiting for the answer."""
        deadline = time.monotonic() + SETTLE_SECONDS
        while time.monotonic() < deadline and (
            doors := [key.data for key, _ in self._selector.select(0) if key.data]
        ):
            for door in doors:
                self._admit(door)
        for thread in self._conversations.copy():
            thread.join(max(0.0, deadline - time.monotonic()))

    def _open_relays(self, host_ports: set[int]) -> None:
        for door in [door for door in self._shut if door.socket.getsockname()[1] in host_ports]:
            self._shut.remove(door)
            with contextlib.suppress(OSError):  # a test's own server has taken the port
                door.socket.listen(socket.SOMAXCONN)
                self._selector.register(door.socket, selectors.EVENT_READ, door)

    def _admit(self, door: Door) -> None:
        try:
            if door.role == "resolver":
                self._resolve(door.socket)
                return
            client, peer = door.socket.accept()
            work: Callable[[socket.socket], None]
            if door.target:
                work = functools.partial(_relay, door.target)
            else:
                work = lambda client: Conversation(self._site, client, peer[1]).hold()  # noqa: E731
            thread = threading.Thread(target=self._attend, args=(client, work), daemon=True)
            thread.start()
            self._conversations.add(thread)
            if not thread.is_alive():
                self._conversations.discard(thread)
        except (BlockingIOError, ConnectionError):
            pass
        except (OSError, RuntimeError):  # out of files or threads, until some connection ends
            time.sleep(_POLL_SECONDS)

    def _attend(self, client: socket.socket, work: Callable[[socket.socket], None]) -> None:
        try:
            with client, contextlib.suppress(OSError):
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                work(client)
        finally:
            self._conversations.discard(threading.current_thread())

    def _resolve(self, door: socket.socket) -> None:
        packet, peer = door.recvfrom(4096)

        def report(name: str) -> None:
            self._site.report(
                journal.QUERY, name, self._site.owners.of(peer[1], socket.IPPROTO_UDP)
            )

        if reply := resolver.answer(packet, self._site.plan, report):
            door.sendto(reply, peer)


def _relay(target: Endpoint, client: socket.socket) -> None:
    try:
        upstream = relay.dial(target)
    except OSError:  # a reset is the nearest thing to the failure that the test would have met
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        return
    with upstream:
        relay.splice(client, upstream)
