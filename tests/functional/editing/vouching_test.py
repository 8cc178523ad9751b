import signal

import pytest

from tests.functional.editing.loop import ALONE, TESTS, changed, replace, write_shop
from tests.functional.internal.support.projects import finish, wait_until


def with_test(project, text):
    return write_shop(project).write({f"{TESTS}/z_test.py": text})


def test_a_filtered_run_vouches_only_for_what_it_ran(project):
    assert changed(write_shop(project), *ALONE, "--", "-k", "test_tax") == {"tax"}
    again = project.lanes("run", "--changed", *ALONE, "--", "-k", "test_tax")
    assert "test session starts" not in again.expect(0, "Left out 1 test ").output
    changed(project, *ALONE, "--", "-k", "nothing_like_it", code=5)
    one = ("--", f"{TESTS}/price_test.py::test_price", f"{TESTS}/tax_test.py")
    assert changed(project, *ALONE, *one) == {"price"}
    replace(project, "shop.py", "return 10", "return 5 + 5")
    assert changed(project, *ALONE, *one, texts=["Left out 1 test "]) == {"price"}
    assert changed(project, *ALONE) == {"rate"}


def test_an_interrupted_run_vouches_only_for_what_it_finished(project):
    test = """
        import os, time
        def test_slow():
            if os.path.exists("../hang"):
                open("../hanging", "w").close()
                time.sleep(60)
    """
    with_test(project, test).write({"../hang": ""})
    process = project.start_lanes("run", "--changed", *ALONE)
    wait_until((project.path / "../hanging").exists)
    process.send_signal(signal.SIGINT)
    finish(process).expect(130)
    (project.path / "../hang").unlink()
    assert changed(project, *ALONE) == {"slow"}


def test_a_crash_is_not_remembered(project):
    changed(with_test(project, "import os\ndef test_crash(): os._exit(1)"), code=1)
    assert changed(project, code=1) == {"crash"}


def test_a_file_edited_during_the_run_is_not_recorded_as_tested(project):
    test = """
        import os
        def test_edit(): os.system("sed -i.old s/10/11/ shop.py")
    """
    changed(with_test(project, test), *ALONE, texts=["Changed during the run"])
    assert "price" in changed(project, *ALONE, code=1)


def test_damaged_state_means_running_everything(project):
    changed(write_shop(project), *ALONE)
    (file,) = project.path.glob(".lanes/impact/functional.passes/*")
    file.write_bytes(file.read_bytes().replace(b"test_tax", b"test_tay"))
    assert changed(project, *ALONE) == {"price", "rate", "tax"}


def test_a_refused_test_is_not_remembered(project):
    test = """
        import contextlib, urllib.request
        def test_refused():
            with contextlib.suppress(OSError):
                urllib.request.urlopen("http://api.example.test/")
    """
    changed(with_test(project, test), *ALONE, code=1)
    assert changed(project, *ALONE, code=1) == {"refused"}


def test_a_flaky_pass_and_a_failure_in_a_plain_run_are_run_again(project):
    test = """
        import posix  # beneath the tracer
        def test_moody():
            if posix.access("../fail-once", 0):
                posix.unlink("../fail-once")
                assert False
    """
    with_test(project, test).write({"../fail-once": ""})
    changed(project, *ALONE, "--retries", "1")
    assert changed(project, *ALONE) == {"moody"}
    project.write({"../fail-once": ""}).lanes("run", *ALONE).expect(1)
    assert changed(project, *ALONE) == {"moody"}


@pytest.mark.parametrize("workers", [ALONE, ("-n", "1")])
def test_a_broken_session_teardown_is_not_lost_with_the_test_that_got_the_blame(project, workers):
    test = """
        import pytest
        @pytest.fixture(scope="session")
        def wide():
            yield
            raise RuntimeError("teardown")
        def test_user(wide): pass
        def test_last(): pass
    """
    changed(project.write({f"{TESTS}/z_test.py": test}), *workers, code=1)
    assert "user" in changed(project, *workers, code=1)


def test_a_failure_that_is_no_tests_comes_back(project):
    hook = "def pytest_sessionfinish(session): session.exitstatus = 1"
    write_shop(project).write({"conftest.py": hook})
    changed(project, *ALONE, code=1)
    changed(project, *ALONE, code=1)


def test_a_lane_that_comes_to_only_skip_is_not_green(project):
    test = "import pytest\ndef test_a(): pytest.skip()\ndef test_b(): pass"
    changed(project.write({f"{TESTS}/z_test.py": test}), *ALONE)
    assert changed(project, *ALONE) == set()
    replace(project, f"{TESTS}/z_test.py", "pass", "pytest.skip()")
    changed(project, *ALONE, code=5, texts=["Every test was skipped"])


@pytest.mark.parametrize(
    ("scheduler", "ending"), [("lanes", "os._exit"), ("xdist", "os._exit"), ("xdist", "sys.exit")]
)
def test_an_edit_that_kills_every_worker_on_import_does_not_pass(project, scheduler, ending):
    settings = f"[tool.lanes]\nscheduler = '{scheduler}'"
    words = ("--", "--max-worker-restart=1")
    changed(write_shop(project).write({"pyproject.toml": settings}), *words)
    replace(project, f"{TESTS}/tax_test.py", "import shop", f"import os, sys, shop\n{ending}(0)")
    for _ in range(2):
        changed(project, *words, code=1, texts=["crashed"])


def test_a_hook_that_breaks_in_a_stock_worker_does_not_pass(project):
    hook = "def pytest_collection_modifyitems(items):\n    for item in items: assert item.name"
    test = "def test_old(): pass"
    settings = "[tool.lanes]\nscheduler = 'xdist'"
    hook += " != 'test_new'"
    changed(with_test(project, test).write({"pyproject.toml": settings, "conftest.py": hook}))
    replace(project, f"{TESTS}/z_test.py", "test_old", "test_new")
    changed(project, code=1)
