"""Tokens that a server issues during a recording, as after a login.

The tests get a stand-in, as they will in replay, and only the server sees the real one again.
"""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Callable
from pathlib import Path

from lanes.resources.keys import placeholder

MAX_BODY = 16 << 10
"""Larger bodies are documents, in which a "token" is more often a word."""
_FIELD = re.compile(
    rb'(?i)("(?:(?:access|refresh|id|auth|session|bearer)?[_-]?token|jwt)"\s*:\s*)'
    rb'("(?:[\w.~+/=|:-]|\\/){16,}")'
)


class IssuedTokens:
    def __init__(self) -> None:
        self._real: dict[str, str] = {}

    def withhold(self, body: Path, request_digest: str) -> None:
        """Put stand-ins into a JSON body. They are the same in each recording."""
        numbers = itertools.count()

        def stand_in(found: re.Match[bytes]) -> bytes:
            name = placeholder(f"{request_digest[:16]}-{next(numbers):03}")
            self._real[name] = json.loads(found[2])
            return b'%s"%s"' % (found[1], name.encode())

        if body.stat().st_size <= MAX_BODY:
            body.write_bytes(_FIELD.sub(stand_in, body.read_bytes()))

    def restore(self, text: str, escape: Callable[[str], str] = str) -> str:
        for name, token in self._real.copy().items():
            text = text.replace(name, escape(token))
        return text

    def all(self) -> list[str]:
        return list(self._real.values())
