"""Filling an environment, and keeping the stamp that says what it was filled from."""

from __future__ import annotations

import os
import shlex
import subprocess
from collections.abc import Callable
from pathlib import Path

from lanes.config import Project
from lanes.environments import inputs
from lanes.environments.recipe import Wanted, install_commands
from lanes.errors import LanesError, PreconditionError
from lanes.requirements import BOUNDS

STAMP = "lanes-inputs.txt"


class Environment:
    def __init__(self, project: Project, folder: Path, wanted: Wanted, base: str = "") -> None:
        """`base` names the Python that was asked for, where the caller does not track that."""
        self._base = base
        self._project, self._folder, self._wanted = project, folder.absolute(), wanted
        self.python = self._folder / "bin" / "python"

    def is_current(self) -> bool:
        try:
            stamp = (self._folder / STAMP).read_bytes().partition(b"\n")[0]
            return self.python.exists() and stamp.decode() == self._digest()
        except (OSError, UnicodeDecodeError, LanesError):  # an update reports it
            return False

    def update(self, clear: Callable[[], None] = lambda: None) -> None:
        """Install whatever changed. Only `clear` also takes out what is no longer asked for."""
        if self.is_current():
            return
        from filelock import FileLock

        with FileLock(self._folder.with_name(f".{self._folder.name}.lock")):
            if self.is_current():  # another run has just built it
                return
            # uv would otherwise reuse its build of a folder whose source has changed.
            local = [m for m in inputs.installed(self._folder) if inputs.local_origin(m)]
            rebuild = [f"--reinstall-package={m.name.partition('-')[0]}" for m in local]
            (self._folder / STAMP).unlink(missing_ok=True)
            clear()
            for command in install_commands(self._project, self._wanted, self._folder):
                self._uv(*command, *rebuild, "--python", str(self.python))
            self._add_pytest()
            (self._folder / STAMP).write_text(f"{self._digest()}\n", encoding="utf-8")

    def _add_pytest(self) -> None:
        """A version that the project chose is kept, or refused: it is never overruled."""
        from packaging.specifiers import SpecifierSet

        stems = (m.stem.partition("-") for m in inputs.installed(self._folder))
        have = {name.replace("_", "-").lower(): version for name, _, version in stems}
        for name, bounds in BOUNDS.items():
            if name in have and not SpecifierSet(bounds).contains(have[name], prereleases=True):
                raise PreconditionError(
                    f"the project's dependencies bring {name} {have[name]}, but Lanes needs"
                    f" {name}{bounds}. Allow such a version where the project declares or locks it,"
                    " or list what the tests need in [tool.lanes] install."
                )
        if not have.keys() >= BOUNDS.keys():
            wanted = [n + (f"=={have[n]}" if n in have else bounds) for n, bounds in BOUNDS.items()]
            self._uv("pip", "install", *wanted, "--python", str(self.python))

    def _digest(self) -> str:
        return f"{inputs.digest(self._project, self._wanted, self._folder)} {self._base!a}"

    def _uv(self, *arguments: str) -> None:
        from uv import find_uv_bin

        shown = shlex.join(["uv", *arguments])
        print(f"lanes: {shown}", flush=True)
        variables = {**os.environ, "UV_PROJECT_ENVIRONMENT": str(self._folder)}
        variables.pop("VIRTUAL_ENV", None)
        command = [find_uv_bin(), "--quiet", *arguments]
        if subprocess.run(command, cwd=self._project.path, env=variables).returncode:
            raise PreconditionError(
                f"could not build the tests' environment: `{shown}` failed, as shown above. Mend"
                " the project's dependencies, or say what to install with [tool.lanes] install."
                " If the project is not meant to be installed, set [tool.uv] package = false."
            )
