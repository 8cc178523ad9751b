"""A server that the user already runs: checked, let through the seal, and never stopped."""

from __future__ import annotations

import contextlib
import time

from lanes.context import Run
from lanes.errors import PreconditionError, UsageError
from lanes.network.plan import parse_endpoint
from lanes.services.needs import address_variable
from lanes.services.placeholders import Placeholders
from lanes.services.readiness import connection_problem, pause, start_check


def admit(run: Run, name: str) -> None:
    """This runs before the seal, whose forwarder would accept a connection to a dead server."""
    service, variable = run.project.settings.service[name], address_variable(run, name)
    address = run.environment[variable] = run.environment[variable].strip()
    if not (endpoint := parse_endpoint(address)):
        raise UsageError(  # the value is not shown, since a URL may hold a password
            f"{variable} is set, but is not HOST:PORT. Give the address of your {name!r} server"
            " with no scheme or path, or unset the variable."
        )
    host, port = endpoint
    problem = connection_problem((host, port))
    if not problem:
        fill = Placeholders(run, f"service.{name}", host=host, port=str(port), address=address)
        check = start_check(service.ready, fill, run.environment, run.project.path, None)
        began = time.monotonic()
        with contextlib.closing(check):
            while (problem := next(check, None)) and (
                (waited := time.monotonic() - began) < service.ready_timeout
            ):
                pause(waited)
    if problem:
        raise PreconditionError(
            f"service {name!r}: {variable} names your own server at {address}, which is not"
            f" healthy: {problem}\nStart it, or unset {variable} to have the lane start its own."
        )
    run.allow.append(address)
    run.report.notes.append(f"Service {name!r} is your own server at {address} ({variable}).")
