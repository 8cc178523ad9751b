import pytest

from tests.functional.internal.support.plain_pytest import run_pytest

MARKED = """
    import pytest
    @pytest.mark.mine
    @pytest.mark.functionallong
    @pytest.mark.local_inference
    @pytest.mark.external_probe
    def test_it(): pass
"""


def snapshot(project):
    files = (path for path in project.path.rglob("*") if path.is_file())
    return {str(path.relative_to(project.path)): path.read_bytes() for path in files}


def is_kept_in(old, new):
    rest = iter(new)
    return all(byte in rest for byte in old)


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": "# why\n[tool.pytest.ini_options]\nmarkers = [\n  'mine', # ours\n]"},
        {"pyproject.toml": b"[tool.pytest]\r\nmarkers = ['mine']\r\n[tool.x]\r\ny = 1 # z\r\n"},
        {"pyproject.toml": "[tool.pytest.ini_options]\nmarkers = 'mine'", "exact": ""},
        {"pytest.toml": "[pytest]\nmarkers = ['mine']"},
        {"pytest.ini": "[pytest]\n# why\nmarkers = mine"},
        {"tox.ini": "[tox]\n[pytest]\nmarkers =\n\tmine: ours\n[testenv]\nmarkers = no"},
        {
            "setup.cfg": "[tool:pytest]\n",
            "conftest.py": "def pytest_configure(config): config.addinivalue_line('markers', 'mine')",
        },
    ],
)
def test_plain_pytest_knows_the_markers_and_a_second_run_changes_nothing(project, files):
    before = snapshot(project.write({**files, "a_test.py": MARKED}))
    project.lanes("init").expect(0, "created noxfile.py")
    after = snapshot(project)
    if "exact" not in files:  # a string of markers has to change its quotes
        assert all(is_kept_in(content, after[name]) for name, content in before.items())
    project.lanes("init").expect(0, "Nothing to add.")
    assert snapshot(project) == after
    plain = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    run_pytest(project, "--strict-markers", env=plain).expect(0, "1 passed")


def test_the_users_sessions_and_targets_are_kept(project):
    noxfile = "import nox\n@nox.session(name='functional')\ndef mine(session): pass\n"
    project.write({"noxfile.py": noxfile, "Makefile": b"# caf\xe9\nall test-functional: x\n\techo"})
    project.lanes("init").expect(0, "now needs Lanes beside nox")
    assert project.read("noxfile.py").startswith(noxfile)
    makefile = (project.path / "Makefile").read_bytes()
    assert makefile.startswith(b"# caf\xe9\nall test-functional: x\n\techo\n\n")
    assert b"\nlanes_test-functional:\n\tnox -s lanes_functional --" in makefile


def test_a_parent_folders_pytest_settings_are_not_hidden(project):
    project.write({"pytest.ini": "[pytest]\npython_files = check_*", "app/pyproject.toml": ""})
    project.write({"app/check_it.py": "def test_it(): pass"})
    project.lanes("init", cwd="app").expect(0, "no marker was declared")
    run_pytest(project, cwd="app").expect(0, "1 passed")


def test_a_broken_noxfile_stops_init_before_it_writes(project):
    before = snapshot(project.write({"noxfile.py": "def ("}))
    project.lanes("init").expect(2, "noxfile.py", "line 1")
    assert snapshot(project) == before
