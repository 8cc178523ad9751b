"""The only packages that Lanes needs in the tests' environment, and the versions that it knows."""

from __future__ import annotations

import shlex
from collections.abc import Mapping

from lanes.errors import PreconditionError
from lanes.state import State

BOUNDS = {"pytest": ">=8.1,<10", "pytest-xdist": ">=3.6,<3.10"}
REQUIREMENTS = [name + bounds for name, bounds in BOUNDS.items()]


def check_versions(state: State, python: str, versions: Mapping[str, str]) -> None:
    accepted = [*REQUIREMENTS, *versions.values()]
    if state.load("versions", list[str]) == accepted:  # spares each run the import below
        return
    from packaging.specifiers import SpecifierSet

    for name, version in versions.items():
        if not SpecifierSet(BOUNDS[name]).contains(version, prereleases=True):
            raise unusable(python, f"it has {name} {version}")
    state.save("versions", accepted)


def unusable(python: str, cause: str) -> PreconditionError:
    return PreconditionError(
        f"{python} cannot run the tests: {cause}. Use Python 3.10 or later, and install"
        f" {shlex.join(REQUIREMENTS)} there."
    )
