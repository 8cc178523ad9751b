"""How each thing that a test can depend on stands now."""

from __future__ import annotations

import contextlib
import functools
import os
import stat
from collections.abc import Collection, Iterable

from lanes.context import Run
from lanes.discovery import walk
from lanes.engine.impact import facts
from lanes.engine.impact.facts import digest_of, is_by_product
from lanes.engine.impact.places import is_installed
from lanes.impact.digests import Digests

_SHELL_VARIABLES = ("_", "OLDPWD", "PWD", "SHLVL")
_CERTIFICATES = (".pem", ".crt", ".cer", ".key", ".0")


class World:
    """It looks at each thing once, so it stands for one moment."""

    def __init__(self, run: Run, digests: Digests, outputs: Collection[str], services: str) -> None:
        """`outputs` are files that tests only write. `services` is what they were started from."""
        self._run, self._digests, self._outputs, self._services = run, digests, outputs, services
        self._project = str(run.project.path)
        # What a run adds to these, such as ports and scratch paths, follows from its circumstances.
        self.variables = {**os.environ, **run.lane.settings.env}
        if "TOX_ENV_NAME" in os.environ:  # tox picks a new one each time, as we would
            self.variables.pop("PYTHONHASHSEED", None)
        self.values: dict[tuple[str, str], str] = {}
        self._times: dict[str, int] = {}
        self._trees: dict[str, list[str]] = {}
        self._offers: dict[str, dict[str, str]] = {}

    def path(self, name: str) -> str:
        return name if name.startswith("/") else f"{self._project}/{name}"

    def value(self, kind: str, name: str) -> str:
        if kind in (facts.MODULE, facts.FUNCTION):
            kind = facts.FILE
        value = self.values.get((kind, name))
        if value is None:
            value = self.values[kind, name] = getattr(self, f"_{kind}")(name)
        return value

    def is_unchanged_since(self, moment: int, before: World, kind: str, name: str) -> bool:
        """Whether tests that ran between `before` and now saw what `value` gives."""
        if kind in (facts.MODULE, facts.FUNCTION):
            kind = facts.FILE
        value = self.value(kind, name)
        if kind == facts.FILE:
            is_same = before.values.get((kind, name), value) == value
            return is_same and self._times.get(name, moment) < moment
        if kind in (facts.TREE, facts.NATIVE):
            files = self._files_of(kind, name)
            return files == self.without_outputs(before._files_of(kind, name)) and all(
                self._times.get(file, 0) < moment for file in files
            )
        if kind == facts.PACKAGES:
            return all(self._times.get(file, 0) < moment for file in self._records_in(name))
        return True

    def excuse_touch(self, name: str, changed_at: int, digest: str) -> None:
        if self.value(facts.FILE, name) == digest:
            self._times[name] = min(self._times[name], changed_at)

    def _file(self, name: str) -> str:
        path = self.path(name)
        with contextlib.suppress(OSError, ValueError):
            status = os.stat(path)
            if stat.S_ISREG(status.st_mode):
                digest = self._digests.of(path, status)
                status = os.stat(path)  # again, so that no edit falls in between
                # uv shares installed files between environments, and each new link sets ctime.
                self._times[name] = status.st_mtime_ns if is_installed(path) else status.st_ctime_ns
                return digest
        return facts.ABSENT

    def _entry(self, name: str) -> str:
        return facts.entry_at(self.path(name))

    def _listing(self, name: str) -> str:
        return facts.listing_of(self.path(name))

    def _importable(self, name: str) -> str:
        folder, _, module = self.path(name).rpartition("/")
        if folder not in self._offers:
            self._offers[folder] = facts.importables_in(folder, facts.names_in(folder))
        return self._offers[folder].get(module, "")

    def _variable(self, name: str) -> str:
        return digest_of((self.variables.get(name), self._services * (name in self._addresses)))

    @functools.cached_property
    def _addresses(self) -> set[str]:
        if not self._services:
            return set()
        from lanes.services.needs import address_variable

        return {address_variable(self._run, name) for name in self._run.project.settings.service}

    def _environment(self, _: str) -> str:
        return digest_of(sorted(v for v in self.variables.items() if v[0] not in _SHELL_VARIABLES))

    def _service(self, _: str) -> str:
        return self._services

    def _packages(self, folder: str) -> str:
        names = facts.names_in(self.path(folder))
        return digest_of((names, self._contents(self._records_in(folder))))

    def _records_in(self, folder: str) -> list[str]:
        return [
            f"{folder}/{name}{'/RECORD' * name.endswith('.dist-info')}"
            for name in facts.names_in(self.path(folder))
            if name.endswith((".dist-info", ".pth"))
        ]

    def _tree(self, folder: str) -> str:
        files = self._files_of(facts.TREE, folder)
        return digest_of((self._contents(files), [self._entry(file) for file in files]))

    def _native(self, library: str) -> str:
        files = self._files_of(facts.NATIVE, library)
        if library and files and files is self._data_files:  # one digest serves many libraries
            return self.value(facts.NATIVE, "")
        return self._contents(files)

    def _contents(self, files: Iterable[str]) -> str:
        return digest_of([(file, self.value(facts.FILE, file)) for file in files])

    def _files_of(self, kind: str, name: str) -> list[str]:
        if kind == facts.TREE:
            return self.files_below(name)
        if name == "_ssl":
            return [file for file in self.files_below(".") if file.endswith(_CERTIFICATES)]
        if name.endswith(".so") and not self._digests.may_open_files(self.path(name)):
            return []
        return self._data_files

    @functools.cached_property
    def _data_files(self) -> list[str]:
        return [file for file in self.files_below(".") if not file.endswith(".py")]

    def files_below(self, folder: str) -> list[str]:
        if folder not in self._trees:
            project = self._run.project
            skipped = (".cache/test-resources", os.path.relpath(self._run.report_dir, project.path))
            found = walk(
                project,
                [os.path.relpath(self.path(folder), project.path)],
                lambda path: path not in skipped and not is_by_product(path),
            )
            self._trees[folder] = self.without_outputs(f for f in found if not is_by_product(f))
        return self._trees[folder]

    def without_outputs(self, files: Iterable[str]) -> list[str]:
        return [file for file in files if file not in self._outputs and file not in self._logs]

    @functools.cached_property
    def _logs(self) -> set[str]:
        """Where our own output goes."""
        logs = {"coverage/timings.tsv"}
        for stream in (1, 2):
            with contextlib.suppress(OSError):
                logs.add(os.readlink(f"/proc/self/fd/{stream}").removeprefix(f"{self._project}/"))
        return logs
