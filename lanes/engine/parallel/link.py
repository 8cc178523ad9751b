"""What a worker and the controller share: a journal, a pipe of orders, a bell and a cursor.

A worker appends its reports to the journal, where they survive its crash, and rings the bell only
when it needs an answer. So the controller sleeps between batches, and no worker needs a thread.
Functions are kept on instances, out of reach of tests that patch modules.
"""

from __future__ import annotations

import fcntl
import marshal
import mmap
import os
import struct
from collections.abc import Iterator
from typing import Any

_LENGTH = struct.Struct("Q")
_CURSOR = struct.Struct("qq")


def frame(value: Any) -> bytes:
    try:
        body = marshal.dumps(value)
    except ValueError:  # a test attached an object of its own to a report
        body = marshal.dumps(_plain(value))
    return _LENGTH.pack(len(body)) + body


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    return value if type(value) in (type(None), bool, int, float, bytes) else "".join(str(value))


class FrameReader:
    def __init__(self, source: int | str) -> None:
        self._file = open(source, "rb", buffering=0)  # noqa: SIM115 - see close
        self._pending = bytearray()

    def available(self) -> Iterator[Any]:
        """Each whole frame that a file has gained."""
        self._pending += self._file.readall()
        return self._frames()

    def wait(self) -> Any:
        """A pipe's next frame, or None once its writer has gone."""
        while (value := next(self._frames(), None)) is None:
            if not (data := self._file.read(1 << 16)):
                return None
            self._pending += data
        return value

    def _frames(self) -> Iterator[Any]:
        pending = self._pending
        while len(pending) >= _LENGTH.size:
            end = _LENGTH.size + _LENGTH.unpack_from(pending)[0]
            if len(pending) < end:
                return
            value = marshal.loads(pending[_LENGTH.size : end])
            del pending[:end]
            yield value

    def close(self) -> None:
        self._file.close()


class Cursor:
    """How many tests of its queue a worker has taken, and how many it may take.

    Lowering the limit takes tests back from a worker that is busy, or stuck.
    """

    def __init__(self, path: str) -> None:
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT)
        os.ftruncate(self._descriptor, _CURSOR.size)
        self._memory = mmap.mmap(self._descriptor, 0)
        self._lock = fcntl.lockf

    def take(self) -> int | None:
        """The position of the worker's next test, if it has one."""
        self._lock(self._descriptor, fcntl.LOCK_EX)
        try:
            taken, limit = _CURSOR.unpack_from(self._memory)
            if taken >= limit:
                return None
            _CURSOR.pack_into(self._memory, 0, taken + 1, limit)
            return int(taken)
        finally:
            self._lock(self._descriptor, fcntl.LOCK_UN)

    def set_limit(self, limit: int) -> bool:
        """False, with nothing changed, if the worker has already gone past it."""
        self._lock(self._descriptor, fcntl.LOCK_EX)
        try:
            if (taken := self._read()[0]) > limit:
                return False
            _CURSOR.pack_into(self._memory, 0, taken, limit)
            return True
        finally:
            self._lock(self._descriptor, fcntl.LOCK_UN)

    @property
    def taken(self) -> int:
        self._lock(self._descriptor, fcntl.LOCK_SH)
        try:
            return self._read()[0]
        finally:
            self._lock(self._descriptor, fcntl.LOCK_UN)

    def _read(self) -> tuple[int, int]:
        taken, limit = _CURSOR.unpack_from(self._memory)
        return taken, limit
