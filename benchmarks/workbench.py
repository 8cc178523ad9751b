"""A copy of a real suite to edit, and the three ways of running it that are compared."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from benchmarks.suites import REPOSITORY, Suite, find_python

TESTMON = "pytest-testmon==2.4.2"
STATE = (".lanes", ".testmondata", ".testmondata-wal", ".testmondata-shm", ".hypothesis")
_LEFT_OUT = {
    # testmon crashes on this test's template, whose name has no dot.
    "jinja2": [
        "--deselect=tests/test_loader.py::TestLoaders::test_filesystem_loader_overlapping_names"
    ],
}
_FAILURES_PLUGIN = """\
def pytest_runtest_logreport(report):
    if report.failed:
        with open({path!r}, "a", encoding="utf-8") as file:
            print(ascii(report.nodeid), file=file)

pytest_collectreport = pytest_runtest_logreport
"""


class Outcome(NamedTuple):
    status: int
    seconds: float
    failed: frozenset[str]
    output: str


def environment_of(suite: Suite) -> Path:
    if not (python := find_python("3.12")):
        raise SystemExit("This needs Python 3.12. Install it, as by `uv python install 3.12`.")
    return suite.environment(TESTMON, python=python, label="-edit")


class Workbench:
    def __init__(self, suite: Suite, folder: Path) -> None:
        self.suite, self.path = suite, folder / suite.name
        self.python = str(environment_of(suite))
        self.arguments = [*suite.arguments, "-q", "--tb=no", "-p", "failures"]
        self.arguments += _LEFT_OUT.get(suite.name, ())
        ignored = shutil.ignore_patterns(*STATE, "__pycache__", ".pytest_cache")
        shutil.copytree(suite.fetch(), self.path, ignore=ignored)
        self._failures, self._saved = folder / "failures.txt", folder / "saved"
        (folder / "plugins").mkdir()
        plugin = _FAILURES_PLUGIN.format(path=str(self._failures))
        (folder / "plugins" / "failures.py").write_text(plugin)
        self.sources = self.path / "src" if (self.path / "src").is_dir() else self.path
        # The copy comes before the installed original.
        search = os.pathsep.join(map(str, (self.sources, folder / "plugins")))
        self.variables = {**os.environ, "PYTHONPATH": search, "PYTHONHASHSEED": "1"}
        self.variables.pop("PYTHONDONTWRITEBYTECODE", None)

    def lanes_command(self, *words: str) -> list[str]:
        # The supervisor must not import the suite's jinja2 or click, which PYTHONPATH leads to.
        start = f"import sys; sys.path[:3] = [{str(REPOSITORY)!r}]; import lanes.__main__"
        arguments = [*self.arguments, "-p", "no:pytest-testmon"]
        return [sys.executable, "-c", start, *words, "--python", self.python, "--", *arguments]

    def pytest_command(self, *words: str) -> list[str]:
        return [str(Path(self.python).with_name("pytest")), *self.arguments, *words]

    def run(
        self, command: list[str], variables: Mapping[str, str] = {}, timeout: float = 900
    ) -> Outcome:
        self._failures.write_text("")
        start = time.perf_counter()
        with self.start(command, variables) as process:
            try:
                output = process.communicate(timeout=timeout)[0]
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        seconds = time.perf_counter() - start
        failed = frozenset(self._failures.read_text().splitlines())
        return Outcome(process.returncode, seconds, failed, output)

    def start(self, command: list[str], variables: Mapping[str, str] = {}) -> subprocess.Popen[str]:
        return subprocess.Popen(
            command,
            cwd=self.path,
            env={**self.variables, **variables},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            preexec_fn=os.setpgrp,  # a new session would escape `nice`
        )

    def save_state(self) -> None:
        _copy_state(self.path, self._saved)

    def restore_state(self) -> None:
        _copy_state(self._saved, self.path)

    def write(self, name: str, content: bytes | None) -> None:
        """Change a file, or remove it. Python's own cache would miss an edit within a second."""
        path = self.path / name
        for cached in path.parent.glob(f"__pycache__/{path.stem}.*"):
            cached.unlink()
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

    @contextlib.contextmanager
    def edited(self, name: str, content: bytes | None) -> Iterator[None]:
        before = (self.path / name).read_bytes() if (self.path / name).exists() else None
        self.write(name, content)
        try:
            yield
        finally:
            self.write(name, before)


def _copy_state(source: Path, target: Path) -> None:
    target.mkdir(exist_ok=True)
    for name in STATE:
        shutil.rmtree(target / name, ignore_errors=True)
        (target / name).unlink(missing_ok=True)
        if (source / name).exists():
            (shutil.copytree if (source / name).is_dir() else shutil.copy)(
                source / name, target / name
            )


@contextlib.contextmanager
def workbench(suite: Suite) -> Iterator[Workbench]:
    # Outside this repository, whose configuration pytest would otherwise find.
    with tempfile.TemporaryDirectory(prefix="edit-loop-") as folder:
        yield Workbench(suite, Path(folder))
