import csv
import io
import json
import shlex
import sys
import xml.etree.ElementTree as ElementTree

import pytest

from tests.functional.reporting.hostile import HOSTILE_SUITE, HOSTILE_TEXT

REPORTS = ".lanes/reports/functional"


def read_tsv(text):
    return list(csv.DictReader(io.StringIO(text), delimiter="\t"))


def test_names_and_output_stay_text_in_every_report(project):
    variables = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(project.path / "summary.md")}
    result = project.write(HOSTILE_SUITE).lanes("run", env=variables).expect(1)
    (test,) = project.report()["tests"]
    assert HOSTILE_TEXT in test["nodeid"] and HOSTILE_TEXT in test["output"]

    (case,) = ElementTree.fromstring(project.read(f"{REPORTS}/junit.xml")).iter("testcase")
    assert case.get("name") == f"test_it[{HOSTILE_TEXT}]".replace("\x1b", "\\x1b")
    assert [child.tag for child in case] == ["failure", "system-out"]

    (row,) = read_tsv(project.read(f"{REPORTS}/timings.tsv"))
    assert (row["outcome"], row["location"]) == ("failed", "\\u003dsum_test.py:2")

    (command,) = [line for line in result.stdout.splitlines() if line.startswith("::error file")]
    assert command.startswith("::error file==sum_test.py,line=2,title==sum_test.py%3A%3Atest_it[")
    summary = project.read("summary.md")
    assert "<img" not in summary and "&lt;img" in summary
    assert all(block.startswith("<") for block in summary.strip().split("\n\n"))


def test_slow_tests_and_fixtures_are_listed_with_their_place_and_capped_by_root(project):
    slow = """
        import time, pytest
        @pytest.fixture(scope="module")
        def database():
            time.sleep(0.1)
            yield
            time.sleep(0.1)
        def test_it(database): pass
    """
    many = "import time, pytest\n@pytest.mark.parametrize('n', range(5))\ndef test_it(n): time.sleep(0.1)"
    project.write({"tests/functional/a/a_test.py": slow, "tests/functional/b/b_test.py": many})
    variables = {"COVERAGE_SLOW_SPEC_THRESHOLD": "0.1", "COVERAGE_SLOW_SPEC_LIMIT": "3"}
    project.lanes("run", env=variables).expect(
        0,
        "tests/functional/b (5 tests)",
        "setup     database  tests/functional/a/a_test.py:2",
        "teardown  database  tests/functional/a/a_test.py:2",
        "a_test.py::test_it  tests/functional/a/a_test.py:7",
    )
    assert sum(step["root"] == "tests/functional/b" for step in project.report()["slow"]) == 3


def test_the_printed_commands_repeat_a_failure(project):
    project.write(
        {
            "tests/a_test.py": """
                import os, pytest
                def test_spoils(): os.environ["SPOILED"] = "1"
                @pytest.mark.parametrize("text", ["it's $HOME"])
                def test_it(text): assert "SPOILED" not in os.environ
            """
        }
    )
    output = project.lanes("run", cwd="tests").expect(1, "before it in gw").stdout
    alone, in_sequence = [shlex.split(line) for line in output.splitlines() if "lanes run" in line]
    assert alone[0] == f"PYTHONHASHSEED={project.report()['hash_seed']}"
    project.run("env", in_sequence[0], sys.executable, "-m", *in_sequence[1:]).expect(1, "1 passed")
    project.run("env", alone[0], sys.executable, "-m", *alone[1:], cwd="tests").expect(
        0, "1 passed"
    )


@pytest.mark.parametrize("scheduler", ["lanes", "spawn"])
def test_coverage_is_what_plain_pytest_measures(project, scheduler):
    project.write(
        {
            "pyproject.toml": f"[tool.lanes]\nscheduler = '{scheduler}'",
            "conftest.py": "import app",
            "app.py": "".join(f"def f{n}():\n    return {n}\n" for n in range(5)),
            **{f"f{n}_test.py": f"import app\ndef test_it(): app.f{n}()" for n in range(4)},
        }
    )
    options = ["--cov=app", "--cov-report=json", "--cov-fail-under=95"]
    project.lanes("run", "-n", "2", "--", *options).expect(1, "No test failed")
    lines = json.loads(project.read("coverage.json"))["files"]["app.py"]["executed_lines"]
    assert lines == [1, 2, 3, 4, 5, 6, 7, 8, 9]
    assert len(read_tsv(project.read("coverage/timings.tsv"))) == 4
