import signal

from tests.functional.editing.loop import TESTS, write_shop
from tests.functional.editing.watching import IDLE, watching


def test_a_save_runs_the_affected_tests_and_then_the_rest(project):
    (scratch := project.path.parent / "scratch").mkdir()
    with watching(write_shop(project), env={"TMPDIR": str(scratch)}) as watch:
        assert "passed (3 passed" in watch.until(IDLE)
        watch.save("shop.py", "return 1\n", "return 2\n")
        assert "FAILED (1 failed;" in watch.until("running the other 2 tests")
        assert "FAILED (2 passed, 1 failed;" in watch.until(IDLE)
        watch.save("shop.py", "return 2\n", "return (\n")
        assert "SyntaxError" in watch.until(IDLE)
        watch.save("shop.py", "return (\n", "return 1\n")
        watch.until(IDLE)
        assert project.report()["exit_code"] == 0
        project.write({"tests/functional/more/new_test.py": "def test_new(): assert 0"})
        watch.until("FAILED (1 failed;")

        descendants = watch.descendants()
        watch.process.send_signal(signal.SIGINT)
        assert watch.process.wait(60) == 130
    assert [process for process in descendants if process.is_running()] == []
    assert list(scratch.glob("lanes-*")) == []


def test_the_rest_yields_to_the_next_save(project):
    test = """
        import posix, time
        def test_slow():
            if posix.access("../be-slow", 0):  # beneath the tracer
                time.sleep(600)
    """
    with watching(write_shop(project).write({f"{TESTS}/slow_test.py": test})) as watch:
        watch.until(IDLE)
        project.write({"../be-slow": ""})
        watch.save("shop.py", "return 1\n", "return 1 + 0\n")
        watch.until("running the other 3 tests")
        watch.save("shop.py", "return 10\n", "return 11\n")
        watch.until("FAILED (1 failed;")


def test_what_pytest_and_coverage_leave_is_no_save(project):
    with watching(write_shop(project)) as watch:
        watch.until(IDLE)
        project.write({"pytest-cache-files-x1/README.md": "", ".coverage.host.1": ""})
        watch.save("shop.py", "return 1\n", "return 2 - 1\n")
        assert "lanes: saved shop.py\n" in watch.until("lanes: functional,")
