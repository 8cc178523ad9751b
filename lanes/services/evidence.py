"""Recording what ran: the digests of programs and models, and the source commit."""

from __future__ import annotations

import contextlib
import os
import subprocess
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from lanes.context import Run
from lanes.discovery import walk
from lanes.report.model import Evidence
from lanes.resources.step import prepared_set
from lanes.resources.store import read_chunks, sha256_of
from lanes.services.placeholders import Placeholders

STAMP_SUFFIX = ".lanes-setup"
_DIGESTS = "digests-1"
_SETTLED_NS = 2_000_000_000  # a file that is younger could change again within one clock tick


class Witness:
    """Models are large, so a digest is kept between runs for as long as the file is untouched."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._digests = run.project.state.load(_DIGESTS, dict[bytes, tuple[str, str]]) or {}

    def __enter__(self) -> Witness:
        self.run.report.commit = self.run.report.commit or source_commit(self.run.project.path)
        return self

    def __exit__(self, *_: object) -> None:
        kept = {path: known for path, known in self._digests.items() if os.path.exists(path)}
        self.run.project.state.save(_DIGESTS, kept)

    def digest(self, path: Path) -> str:
        status = path.stat()
        mark = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        known = self._digests.get(bytes(path))
        if known and known[0] == mark:
            return known[1]
        has_settled = time.time_ns() - status.st_ctime_ns > _SETTLED_NS
        digest = sha256_of(read_chunks(path))
        if has_settled:
            self._digests[bytes(path)] = (mark, digest)
        return digest

    def files(self, path: Path) -> Iterator[Path]:
        """The file itself, or each file below the folder."""
        project = self.run.project
        start = os.path.relpath(path.resolve(), project.path.resolve())
        for name in walk(project, [start], lambda folder: not folder.endswith((".git", ".lanes"))):
            file = path / os.path.relpath(name, start)
            if file.is_file() and not name.endswith(STAMP_SUFFIX):
                yield file

    def record(self, name: str, path: Path) -> None:
        for file in self.files(path):
            entry = Evidence(name, _printable(file), self.digest(file))
            if entry not in self.run.report.evidence:
                self.run.report.evidence.append(entry)

    def record_models(self, table: str, templates: Iterable[str]) -> None:
        fill = Placeholders(self.run, table)
        for template in templates:
            path = fill.path(template)
            if not path.exists():
                raise fill.missing(f"the model {path} does not exist", "Fetch it before the run.")
            self.record(f"{table.partition('.')[2]} model", path)

    def record_resources(self) -> None:
        resources = prepared_set(self.run)
        for file in resources.files if resources else ():
            self.run.report.evidence.append(Evidence("resource", str(file.path), file.sha256))

    def record_unlisted(self, name: str, folder: Path) -> None:
        listed = {entry.path for entry in self.run.report.evidence}
        for file in self.files(folder):
            if _printable(file) not in listed:
                with contextlib.suppress(FileNotFoundError):  # another run's download in progress
                    self.run.report.evidence.append(
                        Evidence(name, _printable(file), self.digest(file))
                    )


def named_file(word: str, cwd: Path) -> Path | None:
    """The file that an argument such as "model.gguf" or "--model=model.gguf" names, if any."""
    path = cwd / (word.partition("=")[2] if word.startswith("-") else word)
    return path if os.path.isfile(path) else None


def _printable(path: Path) -> str:
    return bytes(path).decode(errors="backslashreplace")


def source_commit(folder: Path) -> str | None:
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "rev-parse", "--verify", "HEAD"]
        return subprocess.check_output(
            command, cwd=folder, text=True, stderr=subprocess.DEVNULL
        ).strip()
    return None
