"""A file that moves to another worker, or that another worker collects, behaves as in one process."""

from collections import Counter

import pytest

SLOW_CASES = (
    "import time, pytest\n@pytest.mark.parametrize('n', range(4))\ndef test_it(n): time.sleep(0.2)"
)
PAUSE = "import time\ntime.sleep(0.1)\n"


def test_a_worker_runs_its_files_in_pytests_order(project):
    project.write(
        {
            "a_test.py": "import os\ndef test_it(): assert 'LEAKED' not in os.environ",
            "b_test.py": "import os, time\ndef test_it(): os.environ['LEAKED'] = '1'; time.sleep(0.1)",
        }
    )
    for _ in range(2):
        project.lanes("run", "-n", "1").expect(0)


def test_set_parameters_of_a_wide_fixture_each_run_once(project):
    project.write(
        {
            "a_test.py": """
                import random, time, pytest
                class Case:
                    def __init__(self, n): self.n = n
                @pytest.fixture(scope="module", params=[Case(n) for n in random.SystemRandom().sample(range(5), 5)])
                def case(request):
                    open("ran.txt", "a").write(str(request.param.n))
                def test_one(case): time.sleep(0.1)
                def test_two(case): time.sleep(0.1)
            """
        }
    )
    project.lanes("run").expect(0)
    assert sorted(project.read("ran.txt")) == list("01234")
    assert len({test["worker"] for test in project.report()["tests"]}) == 1


def test_what_a_file_sets_up_before_an_import_comes_first_in_every_worker(project):
    project.write(
        {
            "app.py": "import os\nDATABASE = os.environ.get('DATABASE', 'production')",
            "check.py": "import pytest\n@pytest.fixture\ndef from_plugin(): pass",
            "a_test.py": f"{PAUSE}import os\nos.environ['DATABASE'] = 'memory'\nimport app",
            "b_test.py": f"{PAUSE}pytest_plugins = ['check']",
            **{
                f"c{n}_test.py": f"import app\n{PAUSE}def test_it(from_plugin): assert app.DATABASE == 'memory'"
                for n in range(4)
            },
        }
    )
    project.lanes("run").expect(0, "4 passed")


@pytest.mark.parametrize("ending", [")  # noqa\n", "); x = 1\n"])
def test_a_commented_import_is_read_in_no_time(project, ending):
    opening = "from os import (\n" + "    sep,  # a comment, # with more # signs\n" * 30 + ending
    project.write({f"f{n}_test.py": f"{opening}def test_it(): pass" for n in range(2)})
    project.lanes("run", timeout=60).expect(0)


def test_a_takeover_survives_a_deleted_folder_and_sees_no_session_patch(project):
    project.write(
        {
            "a_test.py": SLOW_CASES,
            "b_test.py": "import os\ndef test_it(tmp_path): os.chdir(tmp_path); tmp_path.rmdir()",
        }
    )
    project.lanes("run").expect(0)
    project.write(
        {
            "app.py": "VALUE = 'real'",
            "conftest.py": "from fixtures import *",
            "fixtures.py": "import app, pytest\n@pytest.fixture(scope='session', autouse=True)\ndef patch(): app.VALUE = 'fake'",
            "a_test.py": f"from app import VALUE\n{SLOW_CASES}; assert VALUE == 'fake'",
        }
    )
    project.lanes("run").expect(1)
    assert Counter(project.outcomes().values()) == {"failed": 4, "passed": 1}


def test_a_failure_in_a_forked_child_is_its_exit_status(project):
    source = "import os\ndef test_it():\n    assert os.fork()\n    assert os.wait()[1] == 0"
    project.write({"a_test.py": source}).lanes("run").expect(1)
    assert project.outcomes() == {"a_test.py::test_it": "failed"}


def test_a_conftest_can_choose_the_distribution(project):
    project.write(
        {
            "conftest.py": "def pytest_configure(config):\n    if config.option.dist != 'no': config.option.dist = 'loadfile'"
        }
    )
    project.write(
        {
            "a_test.py": "import os\ndef test_dies():\n    open('ran.txt', 'a').write('x'); os._exit(1)\ndef test_after(): pass"
        }
    )
    project.lanes("run").expect(1, "2 workers [2 items]", "1 passed")
    assert project.read("ran.txt") == "x"
