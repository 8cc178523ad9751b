"""What tests, hooks and plugins can observe is what they would under pytest and xdist."""

import gc
from collections import Counter

import pytest

from tests.functional.internal.support.plain_pytest import run_pytest, tally


def files(count, body):
    return {f"f{number}_test.py": body for number in range(count)}


@pytest.mark.parametrize("scheduler", ["lanes", "spawn"])
def test_a_worker_is_an_xdist_worker(project, scheduler):
    project.write(
        {
            "pyproject.toml": f"[tool.lanes]\nscheduler = '{scheduler}'",
            "conftest.py": """
                import atexit, os, pathlib
                AT_IMPORT = os.environ.get("PYTEST_XDIST_WORKER", "controller")
                atexit.register(pathlib.Path(f"exit-{AT_IMPORT}").touch)
                unflushed = open(f"open-{AT_IMPORT}", "w")
                unflushed.write("kept")
                def pytest_configure(config):
                    if hasattr(config, "workerinput"): config.workeroutput["who"] = AT_IMPORT
                    else: os.environ["FROM_CONTROLLER"] = "yes"
                def pytest_configure_node(node): node.workerinput["gift"] = node.gateway.id
                def pytest_testnodedown(node): print("down:", node.workeroutput["who"])
            """,
            **files(
                4,
                f"""
                import gc, os, threading, conftest
                open("imports.txt", "a").write(__name__ + " ")
                def test_it(worker_id, testrun_uid, tmp_path, request):
                    assert worker_id == conftest.AT_IMPORT == request.config.workerinput["gift"]
                    assert testrun_uid == os.environ["PYTEST_XDIST_TESTRUNUID"]
                    assert os.environ["PYTEST_XDIST_WORKER_COUNT"] == "2"
                    assert os.environ["FROM_CONTROLLER"] == "yes"
                    assert tmp_path.parent.name == f"popen-{{worker_id}}"
                    assert gc.isenabled() and gc.get_threshold() == {gc.get_threshold()}
                    assert any(o is test_it for o in gc.get_objects())
                    assert threading.active_count() == 1
                """,
            ),
        }
    )
    project.lanes("run", "-n", "2").expect(0, "down: gw0", "down: gw1")
    for name in ("controller", "gw0", "gw1"):
        assert (project.path / f"exit-{name}").exists()
        assert project.read(f"open-{name}") == "kept"


def test_warnings_are_counted_as_plain_pytest_counts_them(project):
    project.write(
        {
            "conftest.py": "import warnings\nwarnings.warn('from conftest')",
            **files(
                3,
                """
                import warnings, pytest
                class Own(UserWarning):
                    def __init__(self, a, b): super().__init__(f"{a} and {b}")
                warnings.warn("at import")
                def test_it(record_property):
                    record_property("odd", object())
                    warnings.warn(Own(1, 2))
                @pytest.mark.filterwarnings("error")
                def test_error(): warnings.warn("fatal")
                """,
            ),
        }
    )
    assert tally(project.lanes("run").expect(1, "Own: 1 and 2")) == tally(run_pytest(project))


def test_maxfail_stops_and_last_failed_resumes(project):
    body = "import time, pytest\n@pytest.mark.parametrize('n', range(50))\ndef test_it(n): "
    project.write({"a_test.py": body + "assert n > 1", "b_test.py": body + "time.sleep(0.2)"})
    project.lanes("run", "--", "--maxfail=2").expect(1, "stopping after 2 failures")
    assert Counter(project.outcomes().values())["failed"] == 2
    assert len(project.outcomes()) < 50
    project.lanes("run", "--", "--lf").expect(1)
    assert set(project.outcomes()) == {"a_test.py::test_it[0]", "a_test.py::test_it[1]"}


@pytest.mark.parametrize(
    "hook",
    [
        "items[:] = items[::3]",
        "if config.getoption('--capture'): del items[3:]",
        "if config.getoption('--lf'): pass\n    else: del items[3:]",
        "items[:] = [i for i in items if 'only' in i.name] or items",
        "for n, item in enumerate(items): n % 2 and item.add_marker(pytest.mark.skip)",
        "seen = 0\n    for item in items:\n        seen += 1\n        if seen > 5: item.add_marker('skip')",
        "for item in items:\n        if 'only' in item.name: item.add_marker('skip')",
    ],
)
def test_a_hook_selects_what_it_would_from_the_whole_list(project, hook):
    project.write(files(6, "def test_a(): pass\ndef test_b(): pass"))
    project.write({"f3_test.py": "def test_only(): pass"})
    project.write(
        {
            "conftest.py": f"import pytest\ndef pytest_collection_modifyitems(config, items):\n    {hook}"
        }
    )
    project.lanes("run").expect(0)
    rows = [line.split() for line in run_pytest(project, "-v").stdout.splitlines() if "::" in line]
    assert project.outcomes() == {row[0]: row[1].lower() for row in rows}


def test_an_order_across_files_is_kept(project):
    project.write(
        {
            "conftest.py": """
                LOG = []
                def pytest_collection_modifyitems(items): items.sort(key=lambda item: item.name)
            """,
            "a_test.py": "from conftest import LOG\ndef test_2(): LOG.append(LOG.pop() + 1)",
            "b_test.py": """
                from conftest import LOG
                def test_1(): LOG.append(1)
                def test_3(): assert LOG == [2]
            """,
        }
    )
    project.lanes("run").expect(0, "One worker ran every test")


def test_a_group_shares_a_worker_and_keeps_its_ids(project):
    body = "import pytest, time\n@pytest.mark.xdist_group('db')\ndef test_it(): time.sleep(0.05)"
    project.write(files(6, "import time; time.sleep(0.03)\n" + body))
    project.lanes("run", "-n", "2").expect(0)
    tests = project.report()["tests"]
    assert [test["nodeid"] for test in tests] == [f"f{n}_test.py::test_it" for n in range(6)]
    assert len({test["worker"] for test in tests}) == 1


@pytest.mark.parametrize("conftest", ["", "def pytest_collection_finish(session): pass"])
def test_unstable_parameters_are_neither_dropped_nor_repeated(project, conftest):
    project.write(
        {
            "conftest.py": conftest,
            "clock_test.py": """
                import os, time, pytest
                @pytest.mark.parametrize("n", [time.time_ns() + n for n in range(4)])
                def test_clock(n): time.sleep(0.12)
            """,
            "set_test.py": """
                import os, random, time, pytest
                class Case:
                    def __init__(self, n): self.n = n
                cases = [Case(n) for n in random.SystemRandom().sample(range(8), 8)]
                @pytest.mark.parametrize("case", cases)
                def test_case(case):
                    time.sleep(0.15)
                    open("ran.txt", "a").write(str(case.n))
            """,
        }
    )
    project.lanes("run", "-n", "2").expect(0)
    assert len(project.outcomes()) == 12
    assert sorted(project.read("ran.txt")) == list("01234567")


def test_folders_without_packages_import_as_they_would_in_one_process(project):
    for name in "abc":
        project.write(
            {
                f"{name}/conftest.py": f"NAME = {name!r}",
                f"{name}/{name}_test.py": f"from conftest import NAME\ndef test_it(): assert NAME == {name!r}",
            }
        )
    project.write({"c/conftest.py": "NAME = 'c'\ndef pytest_collection_finish(session): pass"})
    project.lanes("run").expect(0)
    project.write({"c/conftest.py": "NAME = 'c'", "c/a_test.py": "def test_it(): pass"})
    project.lanes("run").expect(1, "import file mismatch")


def test_a_hook_that_reads_nextitem_gets_the_real_one(project):
    project.write(files(4, "def test_a(): pass\ndef test_b(): pass"))
    project.write(
        {
            "conftest.py": """
                import os
                def pytest_runtest_teardown(item, nextitem):
                    with open(os.environ["PYTEST_XDIST_WORKER"] + ".txt", "a") as file:
                        print(item.nodeid, nextitem and nextitem.nodeid, file=file)
            """
        }
    )
    project.lanes("run", "-n", "2").expect(0)
    logs = [
        [line.split() for line in f.read_text().splitlines()] for f in project.path.glob("gw?.txt")
    ]
    assert sum(map(len, logs)) == 8
    for log in logs:
        assert [row[1] for row in log] == [row[0] for row in log[1:]] + ["None"]


@pytest.mark.parametrize("arguments", [["--dist", "loadfile"], ["--tx", "2*popen", "-d"]])
def test_a_users_own_distribution_selects_stock_xdist(project, arguments):
    project.write(files(2, "def test_it(): pass"))
    project.lanes("run", "--", *arguments).expect(0, "2 workers [2 items]")


def test_a_test_finds_what_other_files_import_at_their_top(project):
    leaning = """
        import time, app
        time.sleep(0.05)
        def test_it(): assert app.hidden.VALUE + app.other.VALUE == 3 and not hasattr(app, "late")
    """
    project.write(
        {"app/__init__.py": "", "app/hidden.py": "VALUE = 1", "app/other.py": "VALUE = 2"}
    )
    project.write({"app/late.py": "", **{f"f{n}_test.py": leaning for n in range(4)}})
    opening = '"""Text.\r\nimport app.late\r\n"""\r\nimport app.hidden  # why\r\n'
    opening += "from app import (  # (note)\r\n    other,\r\n)\r\nif 0:\r\n    import app.late"
    project.write({"z_test.py": opening.encode()}).lanes("run", "-n", "2").expect(0, "4 passed")


@pytest.mark.parametrize("garbage", ["", "; [[[]] for _ in range(300_000)]; gc.collect()"])
def test_a_warning_from_the_last_sweep_still_fails_the_run(project, garbage):
    source = (
        f"import gc\ndef test_it():\n    cycle = [open(__file__)]; cycle.append(cycle){garbage}"
    )
    project.write({"pytest.ini": "[pytest]\nfilterwarnings = error", "a_test.py": source})
    project.lanes("run").expect(run_pytest(project).expect(1).code, "ResourceWarning")


def test_a_closing_hook_in_a_worker_finds_every_report(project):
    hook = """
        def pytest_sessionfinish(session):
            if hasattr(session.config, "workerinput"):
                stats = session.config.pluginmanager.get_plugin("terminalreporter").stats
                print(len(stats["passed"]), len(stats[""]), file=open("counts", "w"), flush=True)
    """
    project.write({"deep/conftest.py": hook, "deep/a_test.py": "def test_it(): pass"})
    project.lanes("run", "-n", "1").expect(0)
    assert project.read("counts") == "1 2\n"
