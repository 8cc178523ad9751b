"""Carrying warnings from the workers, so that the summary reads as plain pytest's does."""

from __future__ import annotations

import functools
import sys
import warnings
from collections import Counter

Packed = tuple[str, str, str, str, int, bool]


def pack_warning(warning: warnings.WarningMessage) -> Packed:
    category = warning.category
    place = (str(warning.filename), warning.lineno)
    has_source = warning.source is not None
    return (str(warning.message), category.__module__, category.__name__, *place, has_source)


def unpack_warning(packed: Packed) -> warnings.WarningMessage:
    text, module, name, filename, line, has_source = packed
    category = _category(module, name)
    source = object() if has_source else None
    return warnings.WarningMessage(category(text), category, filename, line, source=source)


@functools.cache
def _category(module: str, name: str) -> type[Warning]:
    """A stand-in for a project's class, which only a worker may be able to import."""
    if module in ("builtins", "pytest") and (known := getattr(sys.modules[module], name, None)):
        return known  # type: ignore[no-any-return]
    return type(name, (Warning,), {"__module__": module})


class Repeats:
    """Several processes may import a file, but its warnings and errors are to count once."""

    def __init__(self) -> None:
        self._by_source: Counter[tuple[object, object]] = Counter()
        self._shown: Counter[object] = Counter()

    def is_new(self, source: object, message: object) -> bool:
        self._by_source[source, message] += 1
        if self._by_source[source, message] <= self._shown[message]:
            return False
        self._shown[message] += 1
        return True
