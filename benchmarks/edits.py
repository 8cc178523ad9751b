"""The proof of `lanes run --changed`: seeded edits of real suites, each judged by a full run.

It appends one line for each edit to .cache/bench/edits.jsonl, and goes on from there when it is
started again. Delete that file after changing Lanes. It exits with 1 if any edit passed wrongly.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import random
import subprocess
from collections.abc import Iterator
from typing import Any, NamedTuple

from benchmarks import mutations
from benchmarks.measuring import go_offline
from benchmarks.suites import CACHE, REAL, Suite
from benchmarks.workbench import Workbench, environment_of, workbench

RESULTS = CACHE / "edits.jsonl"
COUNTS = {"jinja2": 160, "click": 50, "networkx": 30, "attrs": 35, "pygments": 35}
PACKAGES = {
    "jinja2": ("src/jinja2/*.py", "tests", "tests/res/templates*/**/*.*"),
    "click": ("src/click/*.py", "tests", ""),
    "networkx": ("networkx/classes/*.py", "networkx/classes/tests", ""),
    "attrs": ("src/attr/*.py", "tests", ""),
    "pygments": ("pygments/*.py", "tests", "tests/snippets/*/*.txt"),
}
"""For each suite: its sources, its tests' folder and its data files."""
SLOWEST = {
    "pygments": ["tests/examplefiles", "tests/test_basic_api.py", "tests/test_guess.py"],
    "attrs": ["tests/test_funcs.py", "tests/test_functional.py"],
}
KINDS = [*mutations.KINDS, "function body", "function body", "test body", "conftest.py"]
KINDS += ["data file", "planted", "planted"]

# The suites themselves have few tests of these kinds, so each copy is given some.
PLANTED = {
    "test_planted.py": """\
import functools, os, pathlib, subprocess, sys, threading
import pytest
HERE = pathlib.Path(__file__).parent / "planted"
sys.path.append(str(HERE))
import planted_parts as parts
cached = functools.cache(parts.remembered)
@pytest.fixture(scope="session")
def wide(): return parts.for_fixture()
@pytest.mark.parametrize("n", range(3))
def test_wide(wide, n): assert wide == 1
@pytest.mark.parametrize("n", range(3))
def test_cached(n): assert cached() == 1
@pytest.mark.parametrize("n", range(3))
def test_kept(n): assert parts.kept() == 1
def test_thread():
    found = []
    thread = threading.Thread(target=lambda: found.append(parts.threaded()))
    thread.start(); thread.join()
    assert found == [1]
def test_data(): assert (HERE / "data.txt").read_text() == "1"
def test_listing(): assert os.listdir(HERE / "folder") == ["only.txt"]
def test_absent(): assert not (HERE / "absent.txt").exists()
def test_variable(): assert os.environ.get("PLANTED") is None
def test_optional(): pytest.raises(ImportError, __import__, "planted_optional")
def test_script():
    assert subprocess.check_output([sys.executable, "-S", HERE / "run.py"]) == b"1\\n"
""",
    "planted/planted_parts.py": """\
_KEPT = {}
def for_fixture(): return 1  # fixture
def remembered(): return _inner()
def _inner(): return 1  # cache
def threaded(): return 1  # thread
def _make(): return 1  # dictionary
def kept():
    if not _KEPT:
        _KEPT["value"] = _make()
    return _KEPT["value"]
""",
    "planted/data.txt": "1",
    "planted/folder/only.txt": "",
    "planted/run.py": "print(1)",
}
_PARTS = "planted/planted_parts.py"
PLANTED_EDITS = {
    **{
        kind: (_PARTS, PLANTED[_PARTS].replace(f"1  # {mark}", "2"))
        for kind, mark in {
            "session fixture": "fixture",
            "lru_cache": "cache",
            "thread": "thread",
            "hand-written cache": "dictionary",
        }.items()
    },
    "data file": ("planted/data.txt", "2"),
    "folder listing": ("planted/folder/new.txt", ""),
    "absent file": ("planted/absent.txt", ""),
    "absent module": ("planted/planted_optional.py", ""),
    "subprocess": ("planted/run.py", "print(2)"),
    "variable": ("planted/data.txt", "1"),
}
AUTOUSE = """
import pytest as _pytest_
@_pytest_.fixture(autouse=True)
def _added(request):
    assert len(request.node.name) % {} != 0
"""


class Edit(NamedTuple):
    kind: str
    file: str
    content: bytes | None
    variables: dict[str, str] = {}  # noqa: RUF012 - never changed


def make_edit(bench: Workbench, number: int) -> Edit:
    chance = random.Random(f"{bench.suite.name} {number}")
    sources, tests, data = PACKAGES[bench.suite.name]
    kind = KINDS[number % len(KINDS)] if number < len(KINDS) else chance.choice(KINDS)
    if kind == "planted" or (kind == "data file" and not data):
        kind, (name, text) = chance.choice(list(PLANTED_EDITS.items()))
        variables = {"PLANTED": ""} if kind == "variable" else {}
        return Edit(f"{kind} (planted)", f"{tests}/{name}", text.encode(), variables)
    patterns = {
        "test body": f"{tests}/test_*.py",
        "data file": data,
        "conftest.py": "*/conftest.py",
    }
    files = [
        file for file in sorted(bench.path.glob(patterns.get(kind, sources))) if file.is_file()
    ]
    while True:
        (file,) = chance.choices(files, [file.stat().st_size + 1 for file in files])
        source, name = file.read_bytes(), str(file.relative_to(bench.path))
        if kind == "data file":
            return Edit(kind, name, chance.choice([None, source + b"x", source[:-2]]))
        if kind == "conftest.py":
            return Edit(kind, name, source + AUTOUSE.format(chance.randint(9, 60)).encode())
        style = "function body" if kind == "test body" else kind
        if content := mutations.mutated(source, style, chance):
            return Edit(kind, name, content)


def prepare(bench: Workbench) -> float:
    """Record both tools' state on the untouched suite. Returns the seconds of a full run."""
    name = bench.suite.name
    for path, text in PLANTED.items():
        bench.write(f"{PACKAGES[name][1]}/{path}", text.encode())
    bench.arguments += [f"--ignore={path}" for path in SLOWEST.get(name, ())]
    if name == "attrs":
        bench.arguments += ["--hypothesis-seed=1"]
    full = bench.run(bench.pytest_command())
    recordings = [bench.lanes_command("run", "--changed", "-n", "0")] * 2
    for outcome in (
        full,
        *map(bench.run, [bench.pytest_command("--testmon-noselect"), *recordings]),
    ):
        if outcome.status:
            raise SystemExit(f"{name} fails before any edit:\n{outcome.output[-3000:]}")
    if "Left out 0 " in outcome.output:  # or the proof would hold for want of any selection
        raise SystemExit(
            f"{name} reruns every test with nothing changed:\n{outcome.output[-3000:]}"
        )
    bench.save_state()
    return full.seconds


def judge(bench: Workbench, edit: Edit, timeout: float) -> dict[str, Any]:
    result: dict[str, Any] = {"kind": edit.kind, "file": edit.file}
    commands = {
        "lanes": bench.lanes_command("run", "--changed", "-n", "0"),
        "testmon": bench.pytest_command("--testmon-nocollect", "--testmon-forceselect"),
    }
    with bench.edited(edit.file, edit.content):
        bench.restore_state()
        full = bench.run(bench.pytest_command(), edit.variables, timeout)
        result |= {"breaks": full.status != 0, "failing": len(full.failed)}
        for tool, command in commands.items() if full.status else ():
            bench.restore_state()
            outcome = bench.run(command, edit.variables, 3 * timeout)
            passed = outcome.status in ((0,) if tool == "lanes" else (0, 5))
            missed = sorted(full.failed - outcome.failed)
            result[tool] = {"passed": passed, "missed": len(missed), "examples": missed[:3]}
    return result


def recorded() -> dict[tuple[str, int], dict[str, Any]]:
    lines = RESULTS.read_text().splitlines() if RESULTS.exists() else []
    return {(result["suite"], result["number"]): result for result in map(json.loads, lines)}


def run_suite(suite: Suite, count: int) -> None:
    name = suite.name
    numbers = [number for number in range(count) if (name, number) not in recorded()]
    if not numbers:
        return
    with workbench(suite) as bench:
        timeout = 20 + 8 * prepare(bench)
        for number in numbers:
            result = {"suite": name, "number": number, "hangs": True}
            with contextlib.suppress(subprocess.TimeoutExpired):  # the edit made an endless loop
                result |= {**judge(bench, make_edit(bench, number), timeout), "hangs": False}
            with RESULTS.open("a") as file:
                print(json.dumps(result), file=file)


def table(results: list[dict[str, Any]], by: str) -> Iterator[str]:
    yield (
        f"| {by.title()} | Edits | Break the full run | Failing tests | Wrong passes: Lanes "
        "| testmon | Failing tests missed: Lanes | testmon |"
    )
    yield "|---" * 8 + "|"
    for group in (*sorted({result[by] for result in results}), "All"):
        own = [result for result in results if group in (result[by], "All")]
        broken = [result for result in own if result["breaks"]]
        cells = [group, len(own), len(broken), sum(result["failing"] for result in broken)]
        for key in ("passed", "missed"):
            cells += [sum(result[tool][key] for result in broken) for tool in ("lanes", "testmon")]
        yield f"| {' | '.join(map(str, cells))} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(COUNTS))
    parser.add_argument("--quick", action="store_true", help="six edits of jinja2")
    parser.add_argument("--table", action="store_true", help="only print what is on record")
    arguments = parser.parse_args()
    counts = {"jinja2": 6} if arguments.quick else {} if arguments.table else COUNTS
    suites = [suite for suite in REAL if suite.name in (arguments.suites or counts)]
    for suite in suites:
        environment_of(suite)
    go_offline()
    for suite in suites:
        run_suite(suite, counts[suite.name])
    results = [result for result in recorded().values() if not result["hangs"]]
    print(*table(results, "suite"), "", *table(results, "kind"), sep="\n")
    print(f"\n{len(recorded()) - len(results)} more edits made a run hang, and are not counted.")
    return int(any(result["breaks"] and result["lanes"]["passed"] for result in results))


if __name__ == "__main__":
    raise SystemExit(main())
