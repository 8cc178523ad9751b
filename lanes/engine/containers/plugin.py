"""The pytest plugin of a lane whose resource set declares images."""

from __future__ import annotations

from collections.abc import Iterator

import pytest

from lanes.engine.containers.group import Containers
from lanes.engine.containers.libraries import confine_libraries


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    group, patch = Containers(), pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    config.add_cleanup(group.remove)
    confine_libraries(group, patch)


def _containers() -> Iterator[Containers]:
    """Starts the lane's declared images on an internal network, and removes them afterwards."""
    group = Containers()
    yield group
    group.remove()


containers = pytest.fixture(_containers, name="containers")
session_containers = pytest.fixture(_containers, name="session_containers", scope="session")
