"""The lanes of a project: the built-in ones, the user's, and the settings in force for each."""

from __future__ import annotations

import os
import re
from typing import Literal, NamedTuple

import msgspec

from lanes.config import LaneSettings, NetworkMode, Project, Workers
from lanes.errors import UsageError, suggest

DEFAULT_LANE = "functional"
DEFAULT_OPT_IN = "LANES_RUN_LONG_TESTS"
SHORT_TIMEOUT, LONG_TIMEOUT = 300.0, 1800.0

Tier = Literal["short", "long", "local_inference", "external_probe"]
"""What a test's strongest marker makes it."""


class _Kind(NamedTuple):
    description: str
    in_root: tuple[Tier, ...]
    outside_root: tuple[Tier, ...]


BUILT_IN = {
    "functional": _Kind("Run the short tests", ("short",), ()),
    "functional_long": _Kind("Run the short and the long tests", ("short", "long"), ("long",)),
    "long_tests": _Kind(
        "Run the local-inference tests, once opted in", ("local_inference",), ("local_inference",)
    ),
    "unit": _Kind("Run the short tests outside the behaviour root", (), ("short",)),
    "external_probe": _Kind(
        "Run the probes of outside services, with the network open",
        ("external_probe",),
        ("external_probe",),
    ),
}


class Lane(msgspec.Struct, frozen=True):
    name: str
    description: str
    in_root: tuple[Tier, ...]
    """The tiers it runs under the root; everywhere, in a project that has no root."""
    outside_root: tuple[Tier, ...]
    timeout: float
    workers: Workers
    network: NetworkMode
    allow: tuple[str, ...]
    resources: str | None
    """None where no set is named, so that the default set need not exist."""
    scheduler: str
    opt_in: str | None
    settings: LaneSettings

    @property
    def is_opted_in(self) -> bool:
        return self.opt_in is None or os.environ.get(self.opt_in) == "1"


def all_lanes(project: Project) -> dict[str, Lane]:
    """Every lane that the project has. `unit` is one only where it has something to run."""
    from lanes.discovery import has_tests_outside_root

    names = dict.fromkeys([*BUILT_IN, *project.settings.lane])
    if not has_tests_outside_root(project):
        del names["unit"]
    return {name: get_lane(project, name) for name in names}


def get_lane(project: Project, name: str) -> Lane:
    top = project.settings
    if name not in BUILT_IN and name not in top.lane:
        raise UsageError(f"unknown lane {name!r}. {suggest(name, all_lanes(project))}")
    if name == "unit" and not project.has_root:
        raise UsageError(
            f"this project has no 'unit' lane: without {top.root}, 'functional' runs every"
            " short test."
        )
    own = top.lane.get(name, LaneSettings())
    kind = BUILT_IN.get(name) or _user_kind(name, own, top.long_marker)
    is_long = not {"long", "local_inference"}.isdisjoint(kind.in_root)
    timeouts = (own.timeout, top.timeout, LONG_TIMEOUT if is_long else SHORT_TIMEOUT)
    workers: tuple[Workers | None, ...] = (own.workers, top.workers, 2)
    return Lane(
        name=name,
        description=own.description or kind.description,
        in_root=kind.in_root,
        outside_root=kind.outside_root,
        timeout=next(seconds for seconds in timeouts if seconds is not None),
        workers=next(count for count in workers if count is not None),
        network=own.network or ("open" if name == "external_probe" else top.network or "auto"),
        allow=own.allow if own.allow is not None else top.allow or (),
        resources=own.resources or top.resources,
        scheduler=own.scheduler or top.scheduler or "lanes",
        opt_in=own.opt_in or (DEFAULT_OPT_IN if "local_inference" in kind.in_root else None),
        settings=own,
    )


def _user_kind(name: str, own: LaneSettings, long_marker: str) -> _Kind:
    wanted = re.findall(r"\w+", re.sub(r"\bnot\s+(\w+|\([^)]*\))", "", own.markers))
    tiers: list[Tier] = ["short"]
    if own.long or long_marker in wanted:
        tiers.append("long")
    if "local_inference" in wanted:
        tiers.append("local_inference")
    return _Kind(f"Run the {name} lane", tuple(tiers), tuple(tiers))
