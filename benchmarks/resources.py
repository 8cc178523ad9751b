"""The store's memory, verification rate and warm check: `python -m benchmarks.resources`."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import print_table
from benchmarks.suites import CACHE, make_environment
from lanes.resources.store import sha256_of
from tests.functional.internal.support.origins import Origin, sha256

POOCH = "pooch==1.9.0"
RESOURCES = (sys.executable, "-m", "lanes", "resources")
# Each script times only its own work, in a new interpreter.
OUR_VERIFICATION = """
import time
from lanes.config import find_project
from lanes.resources.prepare import Inventory
from lanes.resources.sets import find_set
start = time.perf_counter()
Inventory(find_set(find_project(), "several"), rehash=True).require_whole()
print(time.perf_counter() - start)
"""
POOCH_VERIFICATION = """
import json, pooch, time
files = json.load(open("test-resources/manifests/several.json"))["files"]
registry = {file["sha256"]: file["sha256"] for file in files}
start = time.perf_counter()
store = pooch.create(".cache/test-resources/blobs/sha256", base_url="", registry=registry)
for name in registry:
    store.fetch(name)
print(time.perf_counter() - start)
"""
WARM_CHECK = """
import time
import lanes.cli.run, lanes.run
from lanes.config import find_project
from lanes.context import open_run
from lanes.lane import get_lane
from lanes.resources.step import prepared_resources
project = find_project()
with open_run(project, get_lane(project, "functional"), resource_set="large") as run:
    start = time.perf_counter()
    with prepared_resources(run):
        print(time.perf_counter() - start)
"""


def large_file(origin: Origin, seed: int, megabytes: int) -> dict[str, str]:
    def chunks() -> Iterator[bytes]:
        block = random.Random(seed).randbytes(4 << 20)  # beyond zstd's window: incompressible
        return (block for _ in range(megabytes // 4))

    def reply(exchange) -> None:
        exchange.send_response(200)
        exchange.send_header("Content-Length", str(megabytes << 20))
        exchange.end_headers()
        exchange.wfile.writelines(chunks())

    url = origin.handle(f"/large/{seed}", reply)
    return {"url": url, "sha256": sha256_of(chunks()), "destination": str(seed)}


def small_file(origin: Origin, number: int) -> dict[str, str]:
    content = random.Random(number).randbytes(1000)
    url = origin.serve(f"/small/{number}", content)
    return {"url": url, "sha256": sha256(content), "destination": f"{number % 100}/{number}"}


def declare(project: Path, name: str, files: list[dict[str, str]]) -> None:
    path = project / "test-resources" / "manifests" / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"version": 1, "target": name, "files": files}))


def peak_megabytes(project: Path, *arguments: str) -> float:
    environment = {**os.environ, "LANES_TEST_RESOURCES_ONLINE": "1"}
    with subprocess.Popen(
        [*RESOURCES, *arguments], cwd=project, env=environment, stdout=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"lanes resources {' '.join(arguments)} failed")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def round_trip(project: Path, name: str) -> float:
    """The peak memory of recording a set, and of restoring it from its bundle."""
    recording = peak_megabytes(project, "update", "--set", name)
    shutil.rmtree(project / ".cache/test-resources/blobs")
    return max(recording, peak_megabytes(project, "prepare", "--set", name))


def seconds(project: Path, python: str | Path, script: str) -> float:
    return float(subprocess.check_output([python, "-c", script], cwd=project))


@contextlib.contextmanager
def new_project() -> Iterator[Path]:
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        Path(folder, "pyproject.toml").write_text("[tool.lanes]\n")
        yield Path(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small size")
    large, several, small = (64, 32, 300) if parser.parse_args().quick else (2048, 256, 10_000)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    pooch = make_environment("pooch", sys.executable, POOCH)
    with Origin() as origin:
        with new_project() as project:
            declare(project, "large", [large_file(origin, 0, large)])
            large_memory = round_trip(project, "large")
            warm = statistics.median(seconds(project, sys.executable, WARM_CHECK) for _ in range(9))
        with new_project() as project:
            declare(project, "small", [small_file(origin, number) for number in range(small)])
            small_memory = round_trip(project, "small")
        with new_project() as project:
            declare(project, "several", [large_file(origin, seed, several) for seed in range(4)])
            peak_megabytes(project, "update", "--set", "several", "--no-bundle")
            ratio = statistics.median(
                seconds(project, pooch, POOCH_VERIFICATION)
                / seconds(project, sys.executable, OUR_VERIFICATION)
                for _ in range(5)
            )
    rows = (
        (f"Peak memory, one {large:,} MiB blob", f"{large_memory:.0f} MB", "under 150 MB"),
        (f"Peak memory, {small:,} small blobs", f"{small_memory:.0f} MB", "under 150 MB"),
        (f"Verifying four {several} MiB blobs, against {POOCH}", f"{ratio:.2f}x", "1.7x or more"),
        (f"A lane's warm check of the {large:,} MiB set", f"{warm * 1000:.1f} ms", "under 20 ms"),
    )
    print_table(("Measure", "Result", "Target"), rows)


if __name__ == "__main__":
    main()
