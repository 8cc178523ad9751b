import json
import shutil
import socket
import sys

import pytest

from tests.functional.internal.support.projects import Project, finish

SUITE = {
    "app.py": "".join(f"def f{n}():\n    return {n}\n" for n in range(4)),
    "words_test.py": """
        import pytest
        @pytest.mark.parametrize("n", range(8))
        def test_counted(n): pass
        @pytest.mark.parametrize("place, word", enumerate(set("abcd")))
        def test_named(place, word): open("../pairs.txt", "a").write(word)
        @pytest.mark.parametrize("pair", {(letter,) for letter in "uvwxyz"})
        def test_numbered(pair): open("../pairs.txt", "a").write(pair[0])
    """,
    "clock_test.py": """
        import time, pytest
        @pytest.mark.parametrize("now", [time.time_ns()])
        def test_clock(now): pass
    """,
    **{f"f{n}_test.py": f"import app\ndef test_it(): app.f{n}()" for n in range(4)},
}


@pytest.fixture(scope="module")
def matrix(tmp_path_factory):
    """Three shards, each run in a checkout of its own with another hash seed."""
    folder = tmp_path_factory.mktemp("matrix")
    for index in (1, 2, 3):
        machine = Project(folder / f"machine{index}").write(SUITE)
        arguments = ["--shard", f"{index}/3", "--report-dir", f"../{index}", "--", "--cov=app"]
        machine.lanes("run", *arguments, env={"PYTHONHASHSEED": str(index)}).expect(0)
    return folder


def merge(project, *folders):
    return project.lanes("merge", *folders, "--report-dir", "all")


def test_shards_join_into_one_whole_run_with_its_coverage(matrix, project):
    merge(project.write(SUITE), matrix / "1", matrix / "2", matrix / "3").expect(0, "23 passed")
    assert sorted((matrix / "pairs.txt").read_text()) == list("abcduvwxyz")
    sizes = [len(json.loads((matrix / n / "report.json").read_text())["tests"]) for n in "123"]
    assert sorted(sizes) == [7, 8, 8]
    project.run(sys.executable, "-m", "coverage", "report", "--data-file=all/coverage.dat").expect(
        0, "app.py       8      0   100%"
    )


def test_merge_fails_on_a_missing_or_repeated_shard(matrix, project):
    merge(project, matrix / "1", matrix / "2", matrix / "2").expect(
        1, "Missing shard 3/3", "Shard 2/3 is repeated"
    )
    assert json.loads(project.read("all/report.json"))["exit_code"] == 1
    merge(project, "absent").expect(2, "absent/report.json: No such file")


def test_merge_fails_on_another_plan_or_a_lost_test(matrix, project):
    project.write({**SUITE, "new_test.py": "def test_new(): pass"})
    project.lanes("run", "--shard", "3/3", "--report-dir", "3", "--", "--cov=app").expect(0)
    merge(project, matrix / "1", matrix / "2", "3").expect(1, "3 is from another plan")
    shutil.copytree(matrix / "3", project.path / "3", dirs_exist_ok=True)
    report = json.loads(project.read("3/report.json"))
    project.write({"3/report.json": json.dumps(report | {"tests": report["tests"][1:]})})
    merge(project, matrix / "1", matrix / "2", "3").expect(1, "ran 22 tests, but the lane has 23")


def test_a_timings_file_balances_the_shards_however_it_was_saved(project):
    project.write({f"f{n}_test.py": "def test_it(): pass" for n in range(4)})
    rows = ["seconds\tkind\tname"] + [
        f"{9 if n == 2 else 1}\ttest\tf{n}_test.py::test_it" for n in range(4)
    ]
    project.write({"t.tsv": ("\ufeff" + "\r\n".join(rows) + "\r\n\r\n").encode()})
    project.lanes("run", "--shard", "1/2", "--timings", "t.tsv").expect(0)
    assert list(project.outcomes()) == ["f2_test.py::test_it"]
    project.write({"t.tsv": "seconds\tkind\tname\n1,5\ttest\tx"})
    project.lanes("run", "--shard", "1/2", "--timings", "t.tsv").expect(2, "t.tsv: line 2", "'1,5'")


def test_an_empty_shard_passes_but_an_empty_lane_does_not(project):
    project.write({"a_test.py": "def test_it(): pass"})
    project.lanes("run", "--shard", "2/2").expect(0)
    project.lanes("run", "--shard", "1/1", "--", "-k", "tpyo").expect(5)


def test_a_lane_runs_on_a_remote_worker_only_when_it_is_open(project):
    test = """
        import os
        def test_it(pytestconfig):
            assert os.environ["WHERE"] == "remote"
            assert not pytestconfig.pluginmanager.has_plugin("lanes-limits")  # not ours to kill
    """
    project.write({"a_test.py": test})
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = [sys.executable, "-u", "-m", "execnet.script.socketserver", address]
    server = project.start(*command, env={"WHERE": "remote"})
    try:
        assert "Entering Accept loop" in server.stdout.readline()
        remote = ["--", "-d", "--tx", f"socket={address}//chdir={project.path}"]
        project.lanes("run", *remote).expect(2, "outside this lane's seal")
        project.lanes("run", "--network", "open", *remote).expect(0)
    finally:
        server.kill()
        finish(server)
    assert project.outcomes() == {"a_test.py::test_it": "passed"}
