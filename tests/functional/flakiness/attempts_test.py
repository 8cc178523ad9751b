import pytest

SUITE = {
    "conftest.py": """
        import pathlib, pytest
        @pytest.fixture
        def attempt(request):
            with open(request.node.name, "a") as file: file.write(".")
            return len(pathlib.Path(request.node.name).read_text())
    """,
    "steady_test.py": "def test_steady(attempt): pass",
    "flaky_test.py": """
        import os
        def test_flaky(attempt): assert attempt % 2 == 0, "odd"
        def test_crashes(attempt): attempt > 1 or os._exit(1)
    """,
}


def results(project):
    return {test["nodeid"].partition("::")[2]: test for test in project.report()["tests"]}


def test_a_pass_on_retry_is_flaky_in_every_report(project):
    project.write(SUITE).lanes("run", "--retries", "3").expect(0, "2 flaky", "Flaky (failed, then")
    flaky = results(project)["test_flaky"]
    assert (flaky["outcome"], flaky["flaky"], flaky["runs"]) == ("passed", True, 2)
    assert "odd" in flaky["message"]
    assert project.read("test_steady") == "."
    assert project.read(".lanes/reports/functional/junit.xml").count("<flakyFailure") == 2
    assert project.read(".lanes/reports/functional/timings.tsv").count("\tflaky\t") == 2


@pytest.mark.parametrize("on_retry", ["pytest.fail()", "pytest.skip()"])
def test_only_a_pass_clears_a_failure(project, on_retry):
    source = f"import pytest\ndef test_it(attempt):\n    assert attempt > 1\n    {on_retry}"
    project.write({"conftest.py": SUITE["conftest.py"], "a_test.py": source})
    project.lanes("run", "--retries", "2").expect(1)
    assert project.outcomes() == {"a_test.py::test_it": "failed"}
    assert project.read("test_it") == "..."


def test_repeating_gives_each_tests_failure_rate(project):
    project.write(SUITE).lanes("run", "--repeat", "4").expect(
        1, "50%  2/4  flaky_test.py::test_flaky"
    )
    rates = {name: (t.get("failures", 0), t["runs"]) for name, t in results(project).items()}
    assert rates == {"test_steady": (0, 4), "test_flaky": (2, 4), "test_crashes": (1, 4)}


def test_a_retry_goes_on_to_what_maxfail_had_stopped(project):
    project.write(SUITE).lanes("run", "-n", "1", "--retries", "1", "--", "-x").expect(0, "2 flaky")
    assert len(project.outcomes()) == 3


@pytest.mark.parametrize(
    "fault",
    [
        "@pytest.fixture(scope='session', autouse=True)\ndef wide(request):\n    yield\n    assert len(request.session.items) < 2",
        "def pytest_sessionfinish(session):\n    if len(session.items) > 1: session.exitstatus = 1",
    ],
)
def test_a_retry_does_not_clear_what_is_wrong_with_the_session(project, fault):
    project.write(SUITE).write({"conftest.py": project.read("conftest.py") + fault})
    project.write({"flaky_test.py": "def test_flaky(attempt): assert attempt > 1"})
    project.lanes("run", "-n", "1", "--retries", "1").expect(1)
