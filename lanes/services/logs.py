"""The log of a service or set-up command, in the report folder."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import signal
from collections.abc import Iterator
from pathlib import Path

from lanes.errors import PreconditionError

TAIL_LINES, TAIL_BYTES = 30, 16 << 10
_CONTROLS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0e-\x1f\x7f-\x9f]")


class Log:
    """Each run writes a file of its own, so two runs with one report folder never mix lines."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._replacement() as fresh:
            self.fd = os.open(fresh, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_EXCL, 0o666)

    def __enter__(self) -> Log:
        return self

    def __exit__(self, *_: object) -> None:
        with open(self.fd, "rb") as ours, contextlib.suppress(OSError):
            if not os.fstat(self.fd).st_nlink:  # the run that ends last owns the folder
                ours.seek(0)
                with self._replacement() as fresh, fresh.open("wb") as copy:
                    shutil.copyfileobj(ours, copy)

    def failure(self, message: str) -> PreconditionError:
        if tail := read_tail(self.fd):
            return PreconditionError(f"{message} The end of {self.path}:\n{tail}")
        return PreconditionError(f"{message} It printed nothing.")

    @contextlib.contextmanager
    def _replacement(self) -> Iterator[Path]:
        fresh = self.path.with_name(f".{self.path.name}.{os.urandom(6).hex()}")
        yield fresh
        fresh.replace(self.path)


def plain_lines(output: bytes) -> list[str]:
    return _CONTROLS.sub("", output.decode(errors="replace")).splitlines()


def read_tail(fd: int) -> str:
    """The bar keeps a line from being read as a command by a CI runner."""
    end = os.pread(fd, TAIL_BYTES, max(0, os.fstat(fd).st_size - TAIL_BYTES))
    lines = plain_lines(end)[-TAIL_LINES:]
    return "\n".join(f"  | {line.replace('##[', '## [')}" for line in lines)


def describe_exit(status: int) -> str:
    if status < 0:
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"
