"""Hearing of saves. The library runs a thread, so it lives in a process of its own."""

from __future__ import annotations

import contextlib
import json
import os
import select
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from lanes.engine.impact.facts import is_by_product
from lanes.errors import PreconditionError
from lanes.processes import ProcessTree

QUIET_MILLISECONDS = 10
"""An editor's save is several changes in a row. It is over after this long without one."""
_EDITORS_FILES = (r"\.sw.$", r"~$", r"^\.?#", r"^4913$", r"___jb_...___$")
_NOT_SOURCES = ("node_modules", ".cache")


class Sensor:
    def __init__(self, tree: ProcessTree, news: int) -> None:
        self._tree, self._news, self._unread = tree, news, b""

    def saves(self, timeout: float | None) -> set[str]:
        """The paths that changed since the last call, waiting up to `timeout` for the first."""
        paths: set[str] = set()
        while select.select([self._news], [], [], timeout)[0]:
            if not (data := os.read(self._news, 1 << 16)):
                cause = self._unread.decode(errors="replace").strip().rpartition("\n")[2]
                raise PreconditionError(
                    f"cannot watch the project's files: {cause}. Set WATCHFILES_FORCE_POLLING=1."
                )
            *messages, self._unread = (self._unread + data).split(b"\0")
            for message in messages:
                paths.update(json.loads(message.rpartition(b"\n")[2]))
                timeout = 0
        return paths


@contextlib.contextmanager
def sensing(project: Path) -> Iterator[Sensor]:
    news, output = os.pipe()
    command = [sys.executable, "-m", __name__, str(project)]
    with ProcessTree(
        command, cwd=Path("/"), env=os.environ, stdin=subprocess.DEVNULL, output=output
    ) as tree:
        os.close(output)
        try:
            sensor = Sensor(tree, news)
            sensor.saves(None)  # its first message says that it is listening
            yield sensor
        finally:
            tree.kill()
            os.close(news)


def _folders_of(project: str) -> Iterator[str]:
    """Named one by one, since an environment alone can use up the system's watches."""
    for folder, inner, files in os.walk(project):
        if folder != project and ("pyvenv.cfg" in files or "conda-meta" in inner):
            inner.clear()
            continue
        inner[:] = [n for n in inner if not is_by_product(n) and n not in _NOT_SOURCES]
        yield folder


def _tell_of_saves(project: str) -> None:
    import watchfiles

    wanted = watchfiles.DefaultFilter(ignore_dirs=(), ignore_entity_patterns=_EDITORS_FILES)
    paths: set[str] = set()
    while True:
        folders = set(_folders_of(project))
        batches = watchfiles.watch(
            *folders,
            watch_filter=wanted,
            recursive=False,
            step=QUIET_MILLISECONDS,
            debounce=200,
            rust_timeout=50,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        with contextlib.suppress(FileNotFoundError):  # a folder went while we were looking
            for number, changes in enumerate(batches):
                paths.update(p for _, p in changes if not is_by_product(p))
                if changes and any(map(os.path.isdir, paths)):
                    break  # listen in a new folder first, so that no later save there is lost
                if paths or not number:
                    names = [os.path.relpath(path, project) for path in paths]
                    print(f"\n{json.dumps(names)}", end="\0", flush=True)
                    paths.clear()


if __name__ == "__main__":
    _tell_of_saves(sys.argv[1])
