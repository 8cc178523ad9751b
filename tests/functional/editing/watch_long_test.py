import psutil
import pytest

from tests.functional.editing.loop import TESTS, changed, replace, write_shop
from tests.functional.editing.watching import IDLE, SERVICE, watching
from tests.functional.internal.support.projects import wait_until

pytestmark = pytest.mark.functionallong

STAMP = "import os\nIMPORTED_BY = os.getpid()\nMODE = os.environ.get('MODE')\n"


def install(project, files):
    project.write({f"../site-packages/{name}": text for name, text in files.items()})
    project.env["PYTHONPATH"] = str(project.path.parent / "site-packages")


def test_services_stay_up_and_their_stale_code_vouches_for_nothing(project):
    with watching(write_shop(project).write(SERVICE)) as watch:
        watch.until(IDLE)
        watch.save("answer.py", "yes", "no")
        watch.until(IDLE)
        assert project.read("../starts") == "up\n"
    assert changed(project, code=1) == {"api"}


def test_third_party_code_is_warm_and_project_code_is_not(project):
    test = """
        import os, library, reaches_in, own
        def test_warm():
            assert own.IMPORTED_BY == os.getpid()
            assert (library.IMPORTED_BY != os.getpid()) == False
    """
    install(project, {"library.py": STAMP, "reaches_in.py": "import own"})
    project.env["PYTHONPATH"] += f":{project.path}"
    with watching(project.write({"own.py": STAMP, f"{TESTS}/warm_test.py": test})) as watch:
        assert "passed (1 passed" in watch.until(IDLE)
        watch.save(f"{TESTS}/warm_test.py", "== False", "== True")
        assert "passed (1 passed" in watch.until(IDLE)


def test_a_package_that_the_project_configures_first_is_not_imported_early(project):
    install(project, {"library.py": STAMP})
    test = "import library\ndef test_mode(): assert library.MODE == 'set'"
    conftest = "import os; os.environ['MODE'] = 'set'"
    with watching(project.write({"conftest.py": conftest, f"{TESTS}/a_test.py": test})) as watch:
        watch.until(IDLE)
        watch.save(f"{TESTS}/a_test.py", "== 'set'", "in ['set']")
        assert "passed (1 passed" in watch.until(IDLE)


def test_it_restarts_for_dependencies_and_configuration(project):
    install(project, {"library.py": "VALUE = 1"})
    test = "import library\ndef test_value(): assert library.VALUE == 1"
    with watching(project.write({f"{TESTS}/a_test.py": test})) as watch:
        watch.until(IDLE)
        replace(project, "../site-packages/library.py", "1", "2")
        watch.until("is restarting")
        assert "FAILED (1 failed" in watch.until(IDLE)
        project.write({"pyproject.toml": "[tool.lanes]\nworkerz = 1"})
        assert "workerz" in watch.until("waiting for that to be corrected")
        project.write({"pyproject.toml": "[tool.lanes]\nworkers = 0"})
        assert "collected 1 item" in watch.until(IDLE)

        descendants = watch.descendants()
        watch.process.kill()
        wait_until(lambda: not any(map(is_alive, descendants)))


def test_a_test_that_writes_into_the_project_does_not_keep_it_running(project):
    test = "import os\ndef test_log(): os.system('date +%N >> log.txt')"
    with watching(write_shop(project).write({f"{TESTS}/log_test.py": test})) as watch:
        for _ in range(3):
            watch.until(IDLE)
        watch.save("shop.py", "return 10", "return 11")
        assert watch.until("lanes: functional,").count("lanes: saved shop.py") == 1


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
