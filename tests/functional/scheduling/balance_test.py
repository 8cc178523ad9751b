"""Tests that can only pass side by side prove the balance, with no clock to trust."""

import itertools

MEETING = """
    import pathlib, time
    def meet(me, other):
        pathlib.Path(me).touch()
        deadline = time.monotonic() + 60
        while not pathlib.Path(other).exists():
            assert time.monotonic() < deadline, "the other test never ran beside this one"
            time.sleep(0.01)
"""


def workers_by_file(project):
    found = {}
    for test in project.report()["tests"]:
        found.setdefault(test["path"], set()).add(test["worker"])
    return found


def test_a_file_too_heavy_for_one_worker_is_shared_without_history(project):
    project.write(
        {
            "meeting.py": MEETING,
            "conftest.py": """
                import os, pytest
                @pytest.fixture(scope="session")
                def once(): open("sessions.txt", "a").write(os.environ["PYTEST_XDIST_WORKER"] + " ")
            """,
            "a_test.py": """
                from meeting import meet
                def test_one(once): meet("1", "2")
                def test_two(once): meet("2", "1")
            """,
            "b_test.py": "def test_quick(once): pass",
        }
    )
    project.lanes("run").expect(0)
    assert sorted(project.read("sessions.txt").split()) == ["gw0", "gw1"]


def test_a_file_whose_tests_share_state_stays_together(project):
    steps = "".join(
        f"def test_{n}():\n    assert len(done) == {n}\n    time.sleep(0.25)\n    done.append(1)\n"
        for n in range(4)
    )
    project.write({"a_test.py": f"import time\ndone = []\n{steps}"}).lanes("run").expect(0)
    assert len(workers_by_file(project)["a_test.py"]) == 1


def test_history_puts_failures_first_and_parts_the_two_slowest(project):
    def body(seconds, passes=True):
        return f"import time\ndef test_it():\n    time.sleep({seconds})\n    assert {passes}"

    project.write({"a_test.py": body(0), "b_test.py": body(0.3), "c_test.py": body(0.5)})
    project.write({"d_test.py": body(0, passes=False)})
    project.lanes("run", "-n", "1").expect(1)
    project.lanes("run", "-n", "1").expect(1)
    assert [test["path"][0] for test in project.report()["tests"]] == list("dabc")
    project.lanes("run").expect(1)
    assert workers_by_file(project)["b_test.py"] != workers_by_file(project)["c_test.py"]


def test_each_file_is_imported_once_and_its_tests_stay_in_order(project):
    tests = "".join(f"def test_{n}(): pass\n" for n in range(5))
    source = (
        f"import time\ntime.sleep(0.1)\nopen('imports.txt', 'a').write(__name__ + ' ')\n{tests}"
    )
    project.write({f"f{n}_test.py": source for n in range(4)}).lanes("run", "-n", "2").expect(0)
    assert sorted(project.read("imports.txt").split()) == [f"f{n}_test" for n in range(4)]
    by_path = sorted(project.report()["tests"], key=lambda test: test["path"])
    for _, own in itertools.groupby(by_path, lambda test: test["path"]):
        assert [test["nodeid"][-1] for test in own] == list("01234")


def test_a_file_that_imports_differently_later_stays_where_it_was(project):
    project.write(
        {
            "a_test.py": """
                import pathlib, time, pytest
                is_again = pathlib.Path("imported").exists()
                pathlib.Path("imported").touch()
                @pytest.mark.skipif(is_again, reason="imported late")
                @pytest.mark.parametrize("n", range(4))
                def test_it(n): time.sleep(0.25)
            """
        }
    )
    project.lanes("run").expect(0)
    assert set(project.outcomes().values()) == {"passed"}


def test_no_more_workers_start_than_the_work_can_use(project):
    counting = "import os\ndef test_it(): assert os.environ['PYTEST_XDIST_WORKER_COUNT'] == os.environ['N']"
    project.write({"tests/a/a_test.py": counting})
    for workers in "21":
        project.lanes("run", env={"N": workers}).expect(0)
    project.write({"tests/b/b_test.py": "def test_it(): pass"})
    project.lanes("run", env={"N": "2"}).expect(0)
