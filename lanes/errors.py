"""Every exit code, and the errors that are shown as a message instead of a traceback."""

from collections.abc import Iterable
from enum import IntEnum


class Exit(IntEnum):
    PASSED = 0
    FAILED = 1
    USAGE = 2
    PRECONDITION = 3
    NO_TESTS = 5
    INTERRUPTED = 130


class LanesError(Exception):
    """Its message names the place, the cause and the fix."""

    exit_code = Exit.FAILED


class UsageError(LanesError):
    """Wrong usage, configuration or manifest."""

    exit_code = Exit.USAGE


class PreconditionError(LanesError):
    """A resource, digest, runtime, service or seal is not as the lane needs it."""

    exit_code = Exit.PRECONDITION


def suggest(name: str, known: Iterable[str]) -> str:
    """The sentence that follows "unknown NAME": the nearest match, or else every choice."""
    import difflib

    choices = sorted(known)
    if nearest := difflib.get_close_matches(name, choices, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(choices)}." if choices else "None is defined."
