"""What the supervisor asks of one pytest invocation, and the files that the two exchange."""

from __future__ import annotations

import binascii
import json
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

OPTION = "--lanes-plan"
SEVERITY = ("passed", "xpassed", "xfailed", "skipped", "error", "failed")
"""Of a test's several reports, the one latest in this list gives its outcome."""


class Plan(NamedTuple):
    lane: str
    project: str
    folder: str
    """Scratch space for this invocation. Remote workers do not have it."""
    root: str | None
    paths: Sequence[str]
    """The lane never reaches outside these. Empty means pytest's own choice, plus the root."""
    closed: Sequence[str]
    in_root: Sequence[str]
    outside_root: Sequence[str]
    long_marker: str
    markers: str
    typed: Sequence[str]
    """pytest's arguments from the command line, as opposed to those from settings."""
    skip_inference: str
    """The reason to skip inference tests with; empty once opted in."""
    timeout: float
    slow_threshold: float
    workers: int
    workers_are_chosen: bool
    """True where the user set the count, so that a `-n` in addopts does not override it."""
    scheduler: str
    allows_remote: bool
    plugins: Sequence[str]
    shard: Sequence[int] | None
    """Its number, from 1, and how many there are."""

    def as_argument(self) -> str:
        """An argument reaches every xdist worker, remote ones too. Hex keeps it one word."""
        return f"{OPTION}={json.dumps(self).encode().hex()}"

    @classmethod
    def parse(cls, value: str) -> Plan:
        return cls(*json.loads(binascii.unhexlify(value)))

    @property
    def is_local(self) -> bool:
        return os.path.isdir(self.folder)

    def relative(self, path: str | os.PathLike[str]) -> str:
        text = os.fspath(path)
        if text.startswith(f"{self.project}/"):
            return text[len(self.project) + 1 :]
        return os.path.relpath(text, self.project)

    def file(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def read_input(self, name: str) -> Any:
        """Input that is too large for an argument. None where the supervisor gave none."""
        try:
            with open(self.file(f"{name}.json"), "rb") as file:
                return json.load(file)
        except FileNotFoundError:
            return None


class EventLog:
    """JSON lines for the supervisor. Every local process appends to the same file.

    It is unbuffered, so a crash loses nothing, and stays usable while a test fakes `os` or `json`.
    """

    NAME = "events.jsonl"

    def __init__(self, plan: Plan) -> None:
        path = plan.file(self.NAME) if plan.is_local else os.devnull
        self._file = open(path, "ab", buffering=0)  # noqa: SIM115 - see close
        self._encode = json.JSONEncoder(separators=(",", ":"), default=str).encode

    def add(self, kind: str, *values: object) -> None:
        self._file.write(f"{self._encode((kind, *values))}\n".encode())

    def close(self) -> None:
        self._file.close()
