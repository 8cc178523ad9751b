"""Whatever a file holds, its reader gives a result or a clear error."""

import contextlib
import copy
import json
import random

import msgspec
import tomlkit

from lanes import adapters
from lanes.adoption.edits import plan_edits
from lanes.config import Project
from lanes.environments.inputs import digest
from lanes.environments.recipe import Wanted, install_commands
from lanes.errors import UsageError
from lanes.lane import all_lanes
from lanes.listing import list_files
from lanes.merge import merge, read_shard
from lanes.report import model, timings
from lanes.report.publish import announce

ODD = [0, -1, 1.5, 1e300, 10**18, True, "", "é", "\0", "a\0/*", "'", "../x", "x" * 300, "[", "**/"]
ODD += [[], [1], [[]], [{}], ["\0"], ["x" * 300], {}, {"a": 1}, {"a": {}}]
DEPENDENCY = {"version": "^1", "python": "^3", "extras": ["a"], "markers": "", "path": "a"}
PYPROJECT = {
    "build-system": {"requires": []},
    "project": {"name": "a", "dynamic": ["version"], "optional-dependencies": {"test": []}},
    "dependency-groups": {"test": []},
    "tool": {
        "lanes": {
            "root": "tests",
            "legacy": "b",
            "lane": {"a": {"paths": ["tests"], "markers": ""}},
        },
        "pytest": {"ini_options": {"markers": ["a"], "testpaths": ["."], "addopts": "-q"}},
        "poetry": {
            "extras": {},
            "group": {"test": {"dependencies": {"a": [DEPENDENCY], "b": "1"}}},
        },
        "setuptools": {"dynamic": {"dependencies": {"file": ["a.txt"]}}},
        "uv": {"package": True},
    },
}
LOCK = {"package": [{"name": "a", "version": "1", "source": {"type": "legacy"}, "markers": ""}]}


def places(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


def spoiled(rng, original):
    value = copy.deepcopy(original)
    holder, key = rng.choice(list(places(value)))
    holder[key] = rng.choice(ODD)
    return value


def test_a_wrong_value_anywhere_in_pyproject_or_poetrys_lock(tmp_path):
    rng = random.Random(1)
    (tmp_path / "tests").mkdir()
    readers = (
        lambda project: install_commands(project, Wanted(), tmp_path),
        lambda project: digest(project, Wanted(), tmp_path / "env"),
        lambda project: [list_files(project, lane) for lane in all_lanes(project).values()],
        plan_edits,
    )
    for number in range(200):
        pyproject = spoiled(rng, PYPROJECT) if number % 8 else PYPROJECT
        (tmp_path / "pyproject.toml").write_text(tomlkit.dumps(pyproject), encoding="utf-8")
        lock = LOCK if number % 8 else spoiled(rng, LOCK)
        (tmp_path / "poetry.lock").write_text(tomlkit.dumps(lock), encoding="utf-8")
        assert "functional" in adapters.misconfigured(tmp_path)
        for read in readers:
            try:
                read(Project(tmp_path))
            except (UsageError, OSError) as error:  # the command line prints either
                assert str(tmp_path) in str(error)


def test_timings_read_back_as_written_and_survive_damage(tmp_path):
    rng, path = random.Random(1), tmp_path / "timings.tsv"
    for _ in range(300):
        names = ["".join(rng.choices('a\t\n\r\\"u0=- é\xa0\u2028\x1f', k=4)) for _ in range(3)]
        seconds = {name: rng.randrange(10**6) / 1000 for name in names}
        tests = [model.TestResult(name, "passed", value) for name, value in seconds.items()]
        content = bytearray(timings.render(model.Report(lane="a", started=0, tests=tests)))
        path.write_bytes(content)
        assert timings.read(path) == seconds
        content[rng.randrange(len(content))] = rng.choice(b'\0\xff\t\n"-e.')
        path.write_bytes(content[: rng.randrange(len(content) * 2)])
        with contextlib.suppress(UsageError):
            assert all(0 <= value < 1e10 for value in timings.read(path).values())


def test_a_damaged_shard_never_hides_its_failure(tmp_path):
    rng = random.Random(1)
    report = model.Report(
        lane="a",
        started=1.0,
        shard=model.Shard(1, 1, size=1),
        tests=[
            model.TestResult(
                "a.py::b", "failed", 4.0, "a.py", 1, "a", "gw0", 1.0, runs=2, failures=1
            )
        ],
        services=[model.ServiceSpan("a", 0, 1, 2)],
        slow=[model.SlowStep("test", "b", 4.0, "a.py", 1, "a")],
    )
    for _ in range(300):
        content = json.dumps(spoiled(rng, json.loads(msgspec.json.encode(report))))
        (tmp_path / "report.json").write_text(content, encoding="utf-8")
        with contextlib.suppress(UsageError):
            merged = merge([(tmp_path, read_shard(tmp_path))])
            announce(merged, tmp_path / "merged", tmp_path)
            assert merged.exit_code, content
