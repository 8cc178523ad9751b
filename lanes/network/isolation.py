"""Setting up a seal or a proxy for one run, and reading what it refused."""

from __future__ import annotations

import os
import socket
from pathlib import Path

from lanes.context import Run
from lanes.engine.network import journal
from lanes.errors import PreconditionError
from lanes.files import write_atomically
from lanes.network import environment, namespaces, seal, trust
from lanes.network.host import HostPorts
from lanes.network.plan import Endpoint, Plan, endpoint_of, parse_endpoint
from lanes.network.refusals import Ledger
from lanes.network.supervision import Door, ServerProcess
from lanes.network.tripwire import Tripwire
from lanes.report.model import Refusal
from lanes.resources.step import prepared_set

REMEDY = (
    "On Ubuntu 24.04 and later, run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`;"
    " in Docker, start the container with --privileged; or accept a weaker guard with"
    ' network = "proxy".'
)


class Isolation:
    def __init__(self, run: Run, *, recording: Path | None) -> None:
        self.failure = ""
        """Why the refusals may be incomplete."""
        self._run = run
        self.folder = run.scratch / "network"
        self.folder.mkdir()
        if recording and (ready := prepared_set(run)):  # origins need the real secrets
            run.environment |= {
                name: os.environ[name] for name in ready.placeholders if name in os.environ
            }
        self._plan = Plan(_allowed(run), _origins(run), recording=recording)
        self._ledger = Ledger(self.folder, self._plan)
        self._authority = trust.load_authority()
        self._host = HostPorts()
        self._host_ports = self._host.now()
        self._tripwire: Tripwire | None = None
        self._server = ServerProcess(self._serve)

    def begin(self) -> None:
        run, plan = self._run, self._plan
        doors = [] if run.network == "proxy" else self._enter_seal()
        sealed = bool(doors)
        run.report.network = "sealed" if sealed else "proxy"
        environment.remove_proxies(run.environment)
        if not sealed or plan.recording:  # a recording cannot know in advance which ports to open
            proxy = socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN)
            doors.append(Door("replay", proxy))
            for_loopback = not sealed and bool(plan.recording or plan.local_ports(plan.origins))
            address = f"127.0.0.1:{proxy.getsockname()[1]}"
            direct = [] if for_loopback else ["localhost", "127.0.0.1", "::1", socket.gethostname()]
            environment.add_proxy(run.environment, address, direct)
        self._watch(self._host_ports)
        environment.add_guard(run.environment, self.folder, plan, sealed=sealed)
        reaches_out = bool(plan.allowed)
        trust.add_trust(run.environment, self._authority, self.folder, reaches_out=reaches_out)
        # Else huggingface_hub precedes a download with requests that no test made.
        run.environment.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        self._server.open(doors)
        run.checks.append(self._check)

    def drain(self, *, refresh: bool = True) -> list[Refusal]:
        try:
            self._server.settle()
        except PreconditionError as error:
            self.failure = str(error)
        if self._tripwire:
            self._ledger.answers += self._tripwire.answers()
            if refresh and self._host.is_quick:
                self._watch(self._host.now())
        return self._ledger.drain()

    def close(self) -> None:
        if self._check in self._run.checks:
            self._run.checks.remove(self._check)
        self._server.stop(is_our_child=not self._tripwire)
        self._host.close()
        if self._tripwire:
            self._tripwire.close()

    def _enter_seal(self) -> list[Door]:
        host_setting = seal.read_host_setting()

        def furnish() -> list[Door]:
            doors = seal.furnish(self._plan, self.folder, self._host_ports, host_setting)
            self._tripwire = Tripwire()
            return doors

        try:
            return namespaces.enter(furnish, [self._server.channel])
        except namespaces.CannotSeal as reason:
            if self._run.network == "sealed":
                raise PreconditionError(f"cannot seal the network: {reason}. {REMEDY}") from None
            self._run.report.network_reason = str(reason)
            return []

    def _check(self) -> None:
        self._server.check()
        if self._tripwire:
            self._ledger.answers += self._tripwire.answers()
        elif self._host.is_quick and (gone := self._host_ports - self._host.now()):
            self._watch(self._host_ports - gone)  # a test's server may get such a port next

    def _watch(self, host_ports: set[int]) -> None:
        self._host_ports, plan = host_ports, self._plan
        watched = host_ports - plan.local_ports(plan.allowed)
        if self._tripwire:
            watched -= plan.local_ports(plan.origins)
            self._tripwire.watch(watched)
        write_atomically(self.folder / journal.HOST_PORTS, " ".join(map(str, watched)).encode())

    def _serve(self, channel: socket.socket, doors: list[Door]) -> None:
        from lanes.network.server import serve

        self._host.close()  # shared with the supervisor
        serve(self._run, self._plan, self._authority, self.folder, channel, doors)


def _origins(run: Run) -> set[Endpoint]:
    if not (ready := prepared_set(run)):
        return set()
    urls = [
        *(response.key.url for response in ready.responses),
        *(file.url for file in ready.files),
    ]
    return set(map(endpoint_of, {"/".join(url.split("/", 3)[:3]) for url in urls}))


def _allowed(run: Run) -> list[Endpoint]:
    endpoints = {text: parse_endpoint(text) for text in run.allow}
    own = run.lane.settings.allow is not None
    key = f"tool.lanes.lane.{run.lane.name}.allow" if own else "tool.lanes.allow"
    for index, text in enumerate(run.allow):
        if not endpoints[text]:  # not shown, since a URL put here may hold a password
            raise run.project.error(
                f"{key}[{index}]",
                'not "host:port". Write it like "localhost:5432" or "[::1]:5432", with no scheme.',
            )
    return [endpoint for endpoint in endpoints.values() if endpoint]
