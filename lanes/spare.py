"""An interpreter that imports pytest, and perhaps more, before it is known what it will run."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence

from lanes.context import Run
from lanes.engine import boot
from lanes.files import write_atomically
from lanes.invocation import start_interpreter
from lanes.processes import ProcessTree


class Spare:
    """Each one serves a single round, so no round can see what an earlier one left."""

    def __init__(self, run: Run, environment: Mapping[str, str]) -> None:
        self._run, self._environment = run, environment
        self._folder = run.scratch / "spare"
        self._folder.mkdir()
        self._tree: ProcessTree | None = None
        self._bell: int | None = None
        self._modules: Sequence[str] | None = None

    def prepare(self, modules: Sequence[str] = ()) -> None:
        if self._tree and self._tree.wait(0) is None and modules == self._modules:
            return
        self.close()
        if modules != self._modules:  # otherwise keep the list from which spares have struck some
            write_atomically(self._folder / boot.WARM_MODULES, json.dumps(modules).encode())
        self._modules = modules
        os.mkfifo(self._folder / boot.WARM_BELL)
        self._bell = os.open(self._folder / boot.WARM_BELL, os.O_RDWR)
        self._tree = start_interpreter(self._run, [boot.WARM, str(self._folder)], self._environment)

    def take(self, arguments: list[str], environment: Mapping[str, str]) -> ProcessTree | None:
        tree = self._tree
        if self._bell is None or not tree or tree.wait(0) is not None:
            return None
        if environment != self._environment:
            return None
        write_atomically(self._folder / boot.WARM_ARGUMENTS, json.dumps(arguments).encode())
        os.write(self._bell, b"!")
        self._tree = None
        return tree

    def close(self) -> None:
        if self._tree:
            self._tree.kill()
            self._tree.wait()
        if self._bell is not None:
            os.close(self._bell)
            (self._folder / boot.WARM_BELL).unlink()
        self._tree = self._bell = None
