import os
import re
import shutil
import signal
import sys

import pytest

from tests.functional.internal.support.projects import finish, wait_until
from tests.functional.internal.support.wheels import REPOSITORY, make_environment, uv

pytestmark = pytest.mark.functionallong

RUNNERS = {"nox": ["nox", "-s", "functional"], "tox": ["tox", "-e", "functional"]}
INSTALLING = "lanes: uv "
FLIT = "[build-system]\nrequires = ['flit_core']\nbuild-backend = 'flit_core.buildapi'\n"
NEEDS_OLD_SIX = "import six\ndef test_it(): assert six.__version__ == '1.16.0'"


def package(*lines, name="app"):
    return "\n".join([f"{FLIT}[project]\nname = '{name}'\nversion = '1'\ndescription = ''", *lines])


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_lanes_runs_the_demo_elsewhere(project, source, origin, tmp_path):
    if origin == "git":
        requirement = f"nox-lanes[tox] @ git+{source.path.as_uri()}"
        folder = make_environment(project, tmp_path / "venv", requirement, "tox-uv")
        project.env["PATH"] = f"{folder}:{project.env['PATH']}"
    ignored = shutil.ignore_patterns(".*", "__pycache__")
    shutil.copytree(REPOSITORY / "examples/demo", project.path, dirs_exist_ok=True, ignore=ignored)
    project.run("nox").expect(0, "lint: success", "functional: success", "unit: success")
    project.run("nox", "-s", "functional_long").expect(0, "4 passed")
    project.run("tox", "-e", "lint,functional", "--", "-k", "basket", "--shard", "1/1").expect(0)
    assert len(project.outcomes()) == 2
    added = {p.name.partition("-")[0] for p in project.path.glob(".nox/unit/lib/*/*/*.dist-info")}
    assert {"pytest", "pytest_xdist"} <= added and added.isdisjoint({"nox_lanes", "msgspec"})


@pytest.mark.parametrize("runner", RUNNERS)
def test_an_environment_is_reused_until_its_inputs_change(project, runner):
    with_six = package("[dependency-groups]\ntest = ['six']\n[tool.lanes]")
    project.write(
        {
            "pyproject.toml": with_six,
            "src/app.py": "",
            "a_test.py": "import app, six\ndef test_it(): pass",
        }
    )
    project.run(*RUNNERS[runner]).expect(0, INSTALLING)
    project.write({"pyproject.toml": with_six + "\nworkers = 1 # a comment", "src/app.py": "x = 1"})
    assert INSTALLING not in project.run(*RUNNERS[runner]).expect(0).output
    project.write({"pyproject.toml": package("[tool.lanes]")})
    project.run(*RUNNERS[runner]).expect(1, "No module named 'six'")


def test_asking_for_another_python_rebuilds_the_environment(project):
    project.write({"a_test.py": "def test_it(): pass"}).run(*RUNNERS["nox"]).expect(0)
    again = "\nlanes.nox.register(python='{}.{}')".format(*sys.version_info)
    project.write({"noxfile.py": project.read("noxfile.py") + again})
    project.run(*RUNNERS["nox"]).expect(0, "Creating virtual environment", INSTALLING)
    assert INSTALLING not in project.run(*RUNNERS["nox"]).expect(0).output
    assert "lanes_" not in project.run("nox", "-l").expect(0).output


def test_a_uv_lock_is_honoured_and_a_stale_one_refused(project):
    project.write({"src/app.py": "", "a_test.py": NEEDS_OLD_SIX})
    project.write({"pyproject.toml": package("dependencies = ['six']")})
    uv(project, "lock", "--upgrade-package", "six==1.16.0")
    project.run(*RUNNERS["nox"]).expect(0)
    project.write({"pyproject.toml": package("dependencies = ['six', 'iniconfig']")})
    project.run(*RUNNERS["nox"]).expect(1, "could not build the tests' environment")


def test_a_poetry_project_gets_its_groups_at_their_locked_versions(project):
    project.write(
        {
            "pyproject.toml": """
                [build-system]
                requires = ["poetry-core"]
                build-backend = "poetry.core.masonry.api"
                [tool.poetry]
                name = "app"
                version = "1"
                [tool.poetry.group.dev.dependencies]
                six = { version = "^1.10", python = ">=3.8" }
            """,
            "poetry.lock": "[[package]]\nname = 'six'\nversion = '1.16.0'",
            "src/app/__init__.py": "",
            "a_test.py": f"import app\n{NEEDS_OLD_SIX}",
        }
    )
    project.run(*RUNNERS["nox"]).expect(0)


def test_included_requirement_files_and_copied_packages_are_inputs(project):
    project.write(
        {
            "requirements-dev.txt": b"\xef\xbb\xbf-r pins/base.txt\r\n./vendor\r\n",
            "pins/base.txt": "six",
            "vendor/pyproject.toml": package(name="vendored"),
            "vendor/vendored.py": "VALUE = 1",
            "a_test.py": NEEDS_OLD_SIX,
            "b_test.py": "import vendored\ndef test_it(): assert vendored.VALUE == 2",
        }
    )
    project.run(*RUNNERS["nox"]).expect(1, "2 failed")
    project.write({"pins/base.txt": "six==1.16.0"}).run(*RUNNERS["nox"]).expect(1, "1 failed")
    project.write({"vendor/vendored.py": "VALUE = 2"}).run(*RUNNERS["nox"]).expect(0)


def test_the_users_own_sessions_keep_their_names(project):
    version = "{}.{}".format(*sys.version_info)
    project.write(
        {
            "noxfile.py": f"""
                import lanes.nox, nox
                @nox.session(python=False)
                def lint(session): print("the user's lint")
                lanes.nox.register(python=["{version}"])
                @nox.session(python=False)
                def functional(session): print("the user's functional")
            """,
            "tox.ini": "[testenv]\ncommands = python -c 0\npass_env = HOME\n[testenv:lint]",
            "pyproject.toml": "[tool.lanes.lane.long_tests]\nopt-in = 'MINE'",
            "a_test.py": "import pytest\n@pytest.mark.local_inference\ndef test_it(): pass",
        }
    )
    project.run("nox", "-l").expect(0, "* lanes_lint", f"* lanes_functional-{version}")
    project.run("nox", "-s", "lint", "functional").expect(0, "user's lint", "user's functional")
    project.run("tox", "list").expect(0, "lanes_lint")
    project.run("tox", "-e", "long_tests", env={"MINE": "1"}).expect(0, "1 passed")
    project.write({"pyproject.toml": "[tool.lanes]\nwrokers = 1"})
    project.run("nox", "-s", "lint").expect(0)
    result = project.run("nox", "-s", "lanes_lint").expect(1, "Did you mean 'workers'?")
    assert "Traceback" not in result.output
    project.run("tox", "-e", "lint", "--skip-pkg-install").expect(0)
    project.run("tox", "-e", "functional").expect(1, "Did you mean 'workers'?")


@pytest.mark.parametrize(
    ("configuration", "words"),
    [
        (None, []),
        (None, ["-e", "py{}{}-functional".format(*sys.version_info)]),
        ("[tox]\nenv_list = functional", []),
        ("[testenv:functional]\nset_env = A = 1", ["-e", "functional"]),
    ],
)
def test_a_lanes_name_under_tox_never_passes_without_its_tests(project, configuration, words):
    project.write({"pyproject.toml": "[tool.lanes]", "a_test.py": "def test_it(): 1/0"})
    project.write({"tox.ini": configuration} if configuration else {})
    result = project.run("tox", *words)
    assert result.code and "1 failed" in result.output


def test_tox_leaves_the_base_environments_folder_and_commands_alone(project):
    base = "[testenv]\nenv_dir = {tox_root}/mine\ncommands_pre = false\ncommands_post = false"
    project.write({"tox.ini": base, "mine/kept": "", "pyproject.toml": "[tool.lanes]"})
    project.write({"a_test.py": "def test_it(): pass"}).run(*RUNNERS["tox"]).expect(0, "1 passed")
    assert [path.name for path in (project.path / "mine").iterdir()] == ["kept"]


def test_the_workflows_command_gains_the_unit_lane(project):
    project.write({"tests/functional/a/a_test.py": "def test_it(): pass"})
    project.run("lanes", "init").expect(0)
    command = re.search(r"run: (nox .*) -- --network", project.read(".github/workflows/lanes.yml"))
    project.write({"tests/b_test.py": "def test_it(): 1/0"})
    project.run(*command[1].split()).expect(1, "functional: success", "unit: failed")


def test_a_pytest_that_is_too_old_is_traced_to_the_project(project):
    project.write({"requirements.txt": "./old", "old/pyproject.toml": package(name="pytest")})
    project.write({"old/pytest.py": ""})
    project.run(*RUNNERS["nox"]).expect(1, "the project's dependencies bring pytest 1")


@pytest.mark.parametrize("runner", RUNNERS)
def test_ctrl_c_lets_teardowns_finish(project, runner):
    project.write(
        {
            "pyproject.toml": "[tool.lanes]",
            "a_test.py": """
                import pathlib, time, pytest
                @pytest.fixture
                def slow_teardown():
                    yield
                    time.sleep(1.5)
                    pathlib.Path("torn").touch()
                def test_it(slow_teardown):
                    pathlib.Path("waiting").touch()
                    time.sleep(600)
            """,
        }
    )
    process = project.start(*RUNNERS[runner], start_new_session=True)
    wait_until((project.path / "waiting").exists)
    os.killpg(process.pid, signal.SIGINT)
    assert finish(process).code
    assert (project.path / "torn").exists()
    assert project.report()["exit_code"] == 130


def test_init_then_make_runs_the_lane(project):
    (project.path / "noxfile.py").unlink()
    project.write(
        {"Makefile": "lint:\n\t@echo mine", "a_test.py": "def test_a(): pass\ndef test_b(): 1/0"}
    )
    project.run("lanes", "init").expect(0)
    project.run("make", "lint", "lanes_lint", "test-functional", "ARGS=-k test_a").expect(
        0, "mine", "1 passed"
    )
