"""What counts as slow, and how much of it is reported."""

import math
import os

from lanes.errors import UsageError


def slow_threshold() -> float:
    return _number("COVERAGE_SLOW_SPEC_THRESHOLD", 3.0, "seconds")


def slow_limit() -> int:
    return int(_number("COVERAGE_SLOW_SPEC_LIMIT", 25, "entries"))


def _number(variable: str, default: float, unit: str) -> float:
    text = os.environ.get(variable, "").strip()
    try:
        value = float(text.removesuffix("s")) if text else default
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise UsageError(
            f"{variable} is {text!r}. Set it to a number of {unit}, such as {default:g}."
        )
    return value
