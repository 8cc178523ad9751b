"""Starting a run's services side by side, and stopping them in the opposite order."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator

from lanes.context import Run
from lanes.services.evidence import Witness
from lanes.services.needs import address_variable
from lanes.services.ports import HOST, claimed_port
from lanes.services.readiness import pause
from lanes.services.service import Service


@contextlib.contextmanager
def running_fleet(run: Run, names: list[str], witness: Witness) -> Iterator[None]:
    with contextlib.ExitStack() as cleanup:
        ports = {name: cleanup.enter_context(claimed_port()) for name in names}
        for name, port in ports.items():
            run.environment[address_variable(run, name)] = f"{HOST}:{port}"
        services = [Service(run, name, port, witness) for name, port in ports.items()]
        try:
            _start(services, cleanup)
            run.checks += [service.assert_alive for service in services]
            yield
        finally:
            _stop([service for service in services if service.is_started])
        for service in services:  # one may have died since the last check
            service.assert_alive()


def _start(services: list[Service], cleanup: contextlib.ExitStack) -> None:
    unready = {service.name for service in services}
    began = time.monotonic()
    while unready:
        for service in services:
            if not service.is_started and unready.isdisjoint(service.settings.needs):
                service.start(cleanup)
                began = time.monotonic()
            if service.is_started:
                service.poll()
            if service.is_ready:
                unready.discard(service.name)
        if unready:
            pause(time.monotonic() - began)


def _stop(running: list[Service]) -> None:
    while running:
        needed = {name for service in running for name in service.settings.needs}
        wave = [service for service in running if service.name not in needed]
        for service in wave:
            service.tree.stop()
        for service in wave:
            service.wait()
        running = [service for service in running if service.name in needed]
