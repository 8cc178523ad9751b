"""The API that tests use. It runs in the tests' interpreter, so it imports nothing heavy.

PYTEST_DONT_REWRITE: this package is imported before pytest starts.
"""

import os

__all__ = ["skip_long_functional"]

_SKIP_LONG_VARIABLE = "LANES_SKIP_LONG"


def skip_long_functional(reason: str) -> None:
    """Skip the calling test in a short lane. Long lanes and plain pytest run it."""
    __tracebackhide__ = True
    if os.environ.get(_SKIP_LONG_VARIABLE) == "1":
        import pytest

        pytest.skip(f"long test, run by functional_long: {reason}", allow_module_level=True)
