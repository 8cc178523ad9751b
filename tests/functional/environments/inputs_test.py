import pytest

from lanes.config import Project
from lanes.environments.inputs import digest
from lanes.environments.recipe import Wanted, install_commands
from lanes.errors import UsageError
from tests.functional.internal.support import projects

BUILT = "[build-system]\n[project]\nname = 'a'\ndynamic = ['optional-dependencies']\n"


@pytest.mark.parametrize(
    ("files", "changed"),
    [
        ({"pyproject.toml": "[tool.lanes]\ninstall = ['-rci/a.txt']"}, "ci/a.txt"),
        ({"pyproject.toml": "[tool.lanes]\ninstall = ['--requirement=ci/a']"}, "ci/a"),
        ({"setup.py": "open('deps/base.in')"}, "deps/base.in"),
        ({"setup.py": "open(join('deps', 'base.txt'))"}, "deps/base.txt"),
        ({"setup.cfg": "[options]\ninstall_requires = file: deps.txt"}, "deps.txt"),
        ({"pyproject.toml": "[tool.hatch.metadata.hooks.x]\nfiles = ['deps.txt']"}, "deps.txt"),
        ({"requirements.txt": "-r 'a b.pip'", "a b.pip": "-c pins"}, "pins"),
        ({"pyproject.toml": "[project]\nname = 'a'"}, "src/a.py"),
        ({}, "named-by-a-variable"),
    ],
)
def test_each_file_that_decides_an_installation_is_an_input(tmp_path, monkeypatch, files, changed):
    monkeypatch.setenv("UV_CONSTRAINT", "named-by-a-variable")
    folder = projects.Project(tmp_path).write(files)

    def now():
        return digest(Project(tmp_path), Wanted(), tmp_path / "env")

    before = now()
    folder.write({"unrelated.txt": "six"})
    assert now() == before
    folder.write({changed: "six"})
    assert now() != before


@pytest.mark.parametrize(
    ("files", "word"),
    [
        ({"setup.py": "", "requirements-dev.txt": ""}, "requirements-dev.txt"),
        ({"setup.py": "", "pyproject.toml": "[dependency-groups]\ntest = []"}, "test"),
        ({"pyproject.toml": BUILT}, ".[test,tests,testing]"),
        ({"pyproject.toml": "[project]\n[tool.uv]\ndev-dependencies = ['six']"}, "dev"),
        ({"pyproject.toml": "[project]\n[tool.uv]\npackage = true"}, "-e"),
    ],
)
def test_what_the_tests_need_is_found(tmp_path, files, word):
    projects.Project(tmp_path).write(files)
    assert word in install_commands(Project(tmp_path), Wanted(), tmp_path)[0]


def test_a_mistyped_extra_is_refused(tmp_path):
    extras = "[build-system]\n[project.optional-dependencies]\nmy_sql = []"
    projects.Project(tmp_path).write({"pyproject.toml": extras})
    assert ".[My-SQL]" in install_commands(Project(tmp_path), Wanted(["My-SQL"]), tmp_path)[0]
    with pytest.raises(UsageError, match=r"no extra 'mysql'\. Did you mean 'my_sql'"):
        install_commands(Project(tmp_path), Wanted(["mysql"]), tmp_path)
