from collections import Counter

import pytest

MODES = {"forked": ("lanes", "2"), "stock": ("xdist", "2"), "one process": ("lanes", "0")}
COUNTING = """
    import pytest
    @pytest.fixture(autouse=True)
    def count(request):
        with open("started.txt", "a") as file: print(request.node.name, file=file)
"""


def run_in(project, mode, timeout=300):
    scheduler, workers = MODES[mode]
    project.write(
        {"pyproject.toml": f"[tool.lanes]\nscheduler = '{scheduler}'\ntimeout = {timeout}"}
    )
    return project.lanes("run", "-n", workers)


@pytest.mark.parametrize("mode", MODES)
def test_a_test_that_kills_its_process_fails_once_and_the_rest_run_once(project, mode):
    project.write(
        {
            "conftest.py": COUNTING,
            "a_test.py": """
                import os, pytest
                @pytest.mark.parametrize("n", range(4))
                def test_before(n): pass
                def test_exit(): os._exit(0)
                def test_between(): pass
                def test_abort(): os.kill(os.getpid(), 9)
                @pytest.mark.parametrize("n", range(4))
                def test_after(n): pass
            """,
        }
    )
    run_in(project, mode).expect(1)
    outcomes = project.outcomes()
    assert Counter(outcomes.values()) == {"passed": 9, "failed": 2}
    assert outcomes["a_test.py::test_exit"] == outcomes["a_test.py::test_abort"] == "failed"
    assert set(Counter(project.read("started.txt").split()).values()) == {1}


@pytest.mark.parametrize("mode", MODES)
def test_a_test_stuck_in_c_fails_with_its_stack(project, mode):
    project.write(
        {
            "a_test.py": """
                import itertools, pytest
                def spin(): sum(itertools.repeat(0))
                @pytest.mark.timeout(0.2)
                def test_stuck(): spin()
                def test_after(): pass
            """
        }
    )
    run_in(project, mode).expect(1, "exceeded the timeout of 0.2 s", "in spin")
    assert project.outcomes() == {
        "a_test.py::test_stuck": "failed",
        "a_test.py::test_after": "passed",
    }


def test_a_timeout_cannot_be_swallowed_and_still_runs_teardowns(project):
    project.write(
        {
            "a_test.py": """
                import pathlib, time, pytest
                @pytest.fixture
                def tidy():
                    yield
                    pathlib.Path("tidied").touch()
                def test_sleeps(tidy): time.sleep(60)
                @pytest.mark.xfail
                def test_expected(): time.sleep(60)
            """,
            "b_test.py": """
                import time, pytest
                def test_swallows():
                    try: time.sleep(60)
                    except BaseException: pass
                @pytest.mark.timeout(0)
                def test_unlimited(): time.sleep(1.2)
            """,
        }
    )
    run_in(project, "forked", timeout=0.7).expect(1, "time.sleep(60)")
    assert [name for name, outcome in project.outcomes().items() if outcome != "failed"] == [
        "b_test.py::test_unlimited"
    ]
    assert (project.path / "tidied").exists()


@pytest.mark.parametrize(
    ("files", "code"),
    [
        pytest.param({"a_test.py": "import os\nos._exit(0)"}, 1, id="exit at import"),
        pytest.param({"a_test.py": "import absent"}, 1, id="import error"),
        pytest.param({"conftest.py": "import os\nos._exit(0)"}, 1, id="exit in conftest"),
        pytest.param(
            {"a_test.py": "import pytest\ndef test_a(): pytest.exit('done', returncode=0)"},
            1,
            id="pytest.exit",
        ),
        pytest.param(
            {
                "conftest.py": "def pytest_sessionfinish(session): session.exitstatus = 0",
                "a_test.py": "def test_a(): assert False",
            },
            1,
            id="a hook clears the status",
        ),
        pytest.param(
            {
                "conftest.py": """
                    def pytest_sessionfinish(session):
                        if session.items: session.exitstatus = 1
                """
            },
            1,
            id="a hook in the worker objects",
        ),
        pytest.param(
            {
                "conftest.py": "def pytest_runtest_protocol(item): return item.name == 'test_a' or None",
                "a_test.py": "def test_a(): pass",
            },
            1,
            id="a hook drops a test",
        ),
        pytest.param(
            {
                "conftest.py": """
                    import pytest
                    @pytest.fixture(scope="session")
                    def server():
                        yield
                        raise OSError("still busy")
                """,
                "a_test.py": "def test_a(server): pass",
            },
            1,
            id="session teardown",
        ),
        pytest.param({"pytest.ini": "[pytest]\naddopts = --collect-only"}, 5, id="collect only"),
        pytest.param({"pytest.ini": "[pytest]\naddopts = --setup-only"}, 5, id="setup only"),
        pytest.param(
            {"conftest.py": "import pytest\ndef pytest_runtest_setup(): pytest.skip()"},
            5,
            id="all skipped",
        ),
    ],
)
def test_a_lane_is_not_green_unless_its_tests_ran_and_passed(project, files, code):
    project.write({"z_test.py": "def test_z(): pass", **files}).lanes("run").expect(code)
    assert project.report()["exit_code"] == code
    assert (
        "<error" in (xml := project.read(".lanes/reports/functional/junit.xml")) or "<fail" in xml
    )


def test_a_timeout_in_one_fixture_leaves_the_others_to_tidy_up(project):
    project.write(
        {
            "a_test.py": """
                import os, time, pytest
                @pytest.fixture
                def stuck(monkeypatch):
                    monkeypatch.setenv("LEAKED", "1")
                    yield
                    time.sleep(60)
                @pytest.mark.timeout(seconds=0.2)
                def test_stuck(stuck): pass
                def test_after(): assert "LEAKED" not in os.environ
            """
        }
    )
    project.lanes("run", "-n", "1").expect(1)
    assert list(project.outcomes().values()) == ["error", "passed"]


def test_maxfail_holds_when_the_only_process_dies(project):
    project.write({"a_test.py": "import os\ndef test_dies(): os._exit(0)\ndef test_after(): pass"})
    project.lanes("run", "-n", "0", "--", "-x").expect(1, "Stopped by -x or --maxfail, so 1 test")


@pytest.mark.parametrize("folder", ["a:b", "a:b/../c", "missing/too"])
def test_an_odd_temporary_folder_does_not_lose_the_time_limit(project, folder):
    project.write(
        {"a:b/x": "", "c/x": "", "a_test.py": "import time\ndef test_it(): time.sleep(60)"}
    )
    project.env["TMPDIR"] = f"{project.path}/{folder}"
    run_in(project, "forked", timeout=0.2).expect(1, "exceeded the timeout")
