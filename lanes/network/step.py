"""This package's step of a run: seal it or set a proxy, serve replay, and gather refusals."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING

from lanes.context import Run
from lanes.errors import PreconditionError
from lanes.report.model import Refusal

if TYPE_CHECKING:
    from lanes.network.isolation import Isolation


recording_folder: ContextVar[Path | None] = ContextVar("recording_folder", default=None)
"""While it is set, runs fetch what their tests ask for, and keep it there."""


class Network:
    def __init__(self, isolation: Isolation | None = None) -> None:
        self._isolation = isolation

    def drain(self) -> list[Refusal]:
        """The refusals since the last call. Call it between runs of pytest, not during one."""
        return self._isolation.drain() if self._isolation else []


@contextlib.contextmanager
def isolated_network(run: Run) -> Iterator[Network]:
    """In a seal, the body and the rest of the program run in a new process."""
    if run.network == "open":
        run.report.network = "open"
        yield Network()
        return
    from lanes.network.isolation import Isolation

    run.plugins.append("lanes.engine.network.plugin")
    with contextlib.closing(Isolation(run, recording=recording_folder.get())) as isolation:
        isolation.begin()
        try:
            yield Network(isolation)
        finally:
            run.report.refused += isolation.drain(refresh=False)
        if isolation.failure:
            raise PreconditionError(isolation.failure)
