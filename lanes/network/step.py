"""This package's step of a run."""

import contextlib
from collections.abc import Iterator

from lanes.context import Run


@contextlib.contextmanager
def isolated_network(run: Run) -> Iterator[None]:
    yield
