import shutil

import pytest

from tests.functional.internal.support.projects import Project
from tests.functional.internal.support.wheels import REPOSITORY, make_environment, use_wheels, uv


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """A git repository that holds this working tree's package."""
    copy = Project(tmp_path_factory.mktemp("source"))
    shutil.copytree(
        REPOSITORY / "lanes", copy.path / "lanes", ignore=shutil.ignore_patterns("*.pyc")
    )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, copy.path)
    commit = ["-c", "user.name=test", "-c", "user.email=test@example.test", "commit", "-m", "test"]
    for command in (["init"], ["add", "."], commit):
        copy.run("git", *command).expect(0)
    return use_wheels(copy)


@pytest.fixture(scope="session")
def tools(source, tmp_path_factory):
    """The `bin` folder of a clean environment with Lanes installed from a built wheel."""
    folder = tmp_path_factory.mktemp("tools")
    uv(source, "build", "--wheel", "--out-dir", folder)
    return make_environment(
        source, folder / "venv", f"nox-lanes[tox] @ {next(folder.glob('*.whl')).as_uri()}"
    )


@pytest.fixture
def project(project, tools):
    project.env["PATH"] = f"{tools}:{project.env['PATH']}"
    return use_wheels(project).write({"noxfile.py": "import lanes.nox\nlanes.nox.register()"})
