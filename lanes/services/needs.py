"""Which runtimes, set-up commands and services a lane needs, with their names checked."""

from __future__ import annotations

import graphlib
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from lanes.context import Run
from lanes.errors import suggest


class Needs(NamedTuple):
    runtimes: list[str]
    setup: list[str]
    owned: list[str]
    """The services that this run starts, each after those that it needs."""
    outside: list[str]
    """The services whose address the user has set."""


def address_variable(run: Run, service: str) -> str:
    named = run.project.settings.service[service].address_env
    return named or f"LANES_SERVICE_{service.upper().replace('-', '_')}"


def needs_of(run: Run) -> Needs:
    """Ask before any service has its address, or it would pass for the user's own."""
    top, lane = run.project.settings, run.lane.settings
    key = f"lane.{run.lane.name}"
    runtimes = _known(run, f"{key}.runtimes", lane.runtimes, top.runtime)
    setup = _known(run, f"{key}.setup", lane.setup, top.setup)
    waiting = _known(run, f"{key}.services", lane.services, top.service)
    owned: dict[str, list[str]] = {}
    outside: list[str] = []
    variables: dict[str, str] = {}
    for name in waiting:  # which grows as needs are found
        key, variable = f"service.{name}", address_variable(run, name)
        if name in owned or name in outside:
            continue
        if variables.setdefault(variable, name) != name:
            raise run.project.error(
                f"tool.lanes.{key}.address-env",
                f"{variables[variable]!r} uses {variable} too. Give each service its own.",
            )
        _check_readiness_table(run, name)
        if run.environment.get(variable):
            outside.append(name)
            continue
        service = top.service[name]
        owned[name] = _known(run, f"{key}.needs", service.needs, top.service)
        waiting += owned[name]
        runtimes += _known(run, f"{key}.runtimes", service.runtimes, top.runtime)
        setup += _known(run, f"{key}.setup", service.setup, top.setup)
    try:
        order = [name for name in graphlib.TopologicalSorter(owned).static_order() if name in owned]
    except graphlib.CycleError as error:
        circle = error.args[1][::-1]
        raise run.project.error(
            f"tool.lanes.service.{circle[0]}.needs",
            f"{' needs '.join(circle)}, so none can start. Remove one of these needs.",
        ) from None
    return Needs(list(dict.fromkeys(runtimes)), list(dict.fromkeys(setup)), order, outside)


def _known(run: Run, key: str, names: Iterable[str], defined: Mapping[str, object]) -> list[str]:
    for name in names:
        if name not in defined:
            raise run.project.error(
                f"tool.lanes.{key}", f"no table defines {name!r}. {suggest(name, defined)}"
            )
    return list(names)


def _check_readiness_table(run: Run, name: str) -> None:
    ready, key = run.project.settings.service[name].ready, f"tool.lanes.service.{name}.ready"
    if sum(map(bool, (ready.http, ready.tcp, ready.log, ready.command))) != 1:
        raise run.project.error(key, "give exactly one of http, tcp, log and command.")
    try:
        re.compile(ready.log or "")
    except (re.error, RecursionError, OverflowError) as error:
        raise run.project.error(
            f"{key}.log", f"not a regular expression: {error}. Correct it."
        ) from None
