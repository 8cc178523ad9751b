"""Timing whole commands, and printing the tables."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

# Every contender gets what a developer's shell would give it.
VARIABLES = {
    name: value
    for name, value in os.environ.items()
    if name not in ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED", "CI", "VIRTUAL_ENV")
    and not name.startswith(("MAKE", "MFLAGS", "TOX_"))
}
# Others' suites get no network from any contender. A lane seals itself inside this.
OFFLINE = ("unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up; exec "$@"', "sh")


class Sample(NamedTuple):
    wall: float
    cpu: float
    peak_bytes: int
    status: int
    output: str


def measure(
    command: Sequence[object], cwd: Path, *, memory: bool = False, env: dict[str, str] | None = None
) -> Sample:
    """Sampling memory slows the command, so never use the time of such a run."""
    with tempfile.TemporaryFile() as output:
        start, peak = time.perf_counter(), 0
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=cwd,
            env=VARIABLES | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        while not (ended := os.wait4(process.pid, os.WNOHANG * memory))[0]:
            peak = max(peak, _proportional_size(process.pid))
            time.sleep(0.03)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(ended[1])
        output.seek(0)
        text = output.read().decode(errors="replace")
    return Sample(wall, ended[2].ru_utime + ended[2].ru_stime, peak, process.returncode, text)


def _proportional_size(pid: int) -> int:
    """Of a process tree. Pages that processes share count once."""
    total = 0
    with contextlib.suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in (root, *root.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total


def go_offline() -> None:
    """Start this benchmark again in a network namespace of its own, once all is downloaded."""
    if not os.environ.get("BENCHMARK_IS_OFFLINE"):
        sys.stdout.flush()
        variables = {**os.environ, "BENCHMARK_IS_OFFLINE": "1", "UV_OFFLINE": "1"}
        command = [word for word in OFFLINE if os.geteuid() or word != "--map-root-user"]
        os.execvpe(command[0], [*command, sys.executable, *sys.orig_argv[1:]], variables)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (headings, ["---"] * len(headings), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)


def write_files(folder: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        path = folder / name
        if not path.exists() or path.read_text() != text:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
    return folder


def trivial_suite(files: int, tests: int) -> dict[str, str]:
    body = "".join(f"def test_{n}():\n    assert {n} + 1\n" for n in range(tests))
    return {f"tests/functional/p{n % 20}/f{n}_test.py": body for n in range(files)}
