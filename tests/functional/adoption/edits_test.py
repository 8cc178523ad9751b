"""Files written in many ways keep their meaning under `lanes init`."""

import contextlib
import random

import iniconfig
import pytest

from lanes.adoption.edits import plan_edits
from lanes.config import Project, read_toml
from lanes.engine.markers import MARKERS, name_in
from lanes.errors import UsageError
from lanes.pytest_settings import find_configuration

TOML_LINES = [
    *("[tool]", "[tool.pytest]", "[tool.pytest.ini_options]", "[ tool . 'pytest' ]", "[tool.x]"),
    *("[[tool.y]]", "[project]", "# [tool.pytest.ini_options]", "tool = { x = 1 }", "tool.x.a = 1"),
    *("pytest = {}", "ini_options = { a = 1 }", "pytest.ini_options.addopts = '-q'", "n = nan"),
    *("markers = ['mine']", "markers = [\n 'mine' # why\n]", "markers = '''\nmine: \"é\"\n'''"),
    *(
        "markers = []",
        "ini_options.markers = ['mine']",
        "s = '''\n[tool.lanes]\n'''",
        "",
        "tool = 1",
    ),
]
INI_LINES = [
    *("[pytest]", "[pytest]", "[pytest] # ours", "[tool:pytest]", "[other]", "# markers = no", ""),
    *(
        "markers =",
        "markers = mine",
        "markers: mine",
        "markers_x = 1",
        "\tmore",
        "  more: é",
        "a = 1",
    ),
    *("; note", "  # note", "  [pytest]", "[pytest]x = 1"),
]


def adopt(folder):
    project = Project(folder)
    for edit in plan_edits(project):
        edit.write(project)
    assert plan_edits(Project(folder)) == []


def declared(folder):
    markers = find_configuration(folder, read_toml(folder / "pyproject.toml"))[1]["markers"]
    return set(map(name_in, markers.splitlines() if isinstance(markers, str) else markers))


def holds(old, new, key=None):
    if isinstance(old, dict):
        return all(name in new and holds(value, new[name], name) for name, value in old.items())
    if key == "markers":
        return all(item in new for item in (old.splitlines() if isinstance(old, str) else old))
    return repr(old) == repr(new)


def read_ini(path):
    return iniconfig.IniConfig(path).sections


@pytest.mark.parametrize("name", ["pyproject.toml", "pytest.ini", "tox.ini", "setup.cfg"])
def test_settings_survive_and_gain_the_markers(tmp_path, name):
    lines, read = (TOML_LINES, read_toml) if name.endswith("toml") else (INI_LINES, read_ini)
    rng, edited = random.Random(name), 0
    for number in range(300):
        path = tmp_path / str(number) / name
        path.parent.mkdir()
        text = "\n".join(rng.sample(lines, rng.randint(1, 5))) + rng.choice(["", "\n"])
        path.write_bytes(text.replace("\n", rng.choice(["\n", "\r\n"])).encode())
        before = None
        with contextlib.suppress(UsageError, iniconfig.ParseError):
            before = read(path)
        try:
            adopt(path.parent)
        except UsageError:
            assert list(path.parent.iterdir()) == [path], text
        else:
            edited += 1
            assert holds(before, read(path)), text
            assert declared(path.parent) >= set(map(name_in, MARKERS)), text
    assert edited > 10


@pytest.mark.parametrize(
    "files",
    [
        {"Makefile": "include make/*.mk\n", "make/a.mk": "lint:\n\t@echo mine"},
        {"Makefile": "D = make\ninclude $(D)/a.mk\n", "make/a.mk": "lint:\n\t@echo mine"},
        {"Makefile": "CHECKS = lint types\n$(CHECKS):\n\t@echo mine"},
        {"Makefile": "ifndef X\n  lint:\n\t@echo mine\nendif"},
        {"Makefile": "types \\\n\tlint:\n\t@echo mine"},
        {"Makefile": "li%:\n\t@echo mine"},
        {"GNUmakefile": ".RECIPEPREFIX = >\nlint:\n>@echo mine"},
    ],
)
def test_a_target_is_kept_however_it_is_defined(project, files):
    adopt(project.write(files).path)
    result = project.run("make", "--dry-run", "lint", "lanes_lint").expect(0)
    assert result.output.split() == ["echo", "mine", "nox", "-s", "lint", "--"]


@pytest.mark.parametrize(
    "noxfile",
    [
        '"""\nif __name__ == "__main__":\nimport lanes.nox\n"""',
        "from lanes import skip_long_functional",
        "x = 1\r\nif '__main__' == __name__:\r\n    raise SystemExit\r\n",
        "\ufeffimport nox\n\f\nif __name__ == '__main__': raise SystemExit",
    ],
)
def test_a_noxfile_registers_the_lanes_before_it_hands_over(project, noxfile):
    adopt(project.write({"noxfile.py": noxfile.encode()}).path)
    after = project.read("noxfile.py")
    compile(after.encode(), "noxfile.py", "exec")
    assert "\nlanes.nox.register()\n" in after.rpartition('"""')[2].partition("SystemExit")[0]
