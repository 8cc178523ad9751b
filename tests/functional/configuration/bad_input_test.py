import sys

import pytest


@pytest.mark.parametrize(
    ("toml", "messages"),
    [
        (
            "[tool.lanes]\nworker = 2\ntimeout = 'long'\n[tool.lanes.lane.a]\npath = []",
            [
                "tool.lanes.worker: unknown key. Did you mean 'workers'?",
                "tool.lanes.timeout: Expected `float | null`, got `str`",
                "tool.lanes.lane.a.path: unknown key. Did you mean 'paths'?",
            ],
        ),
        ("[tool.lanes]\nworkers = '2'", ["Give a number without quotes or 'auto'."]),
        ("[tool]\nlanes = false", ["tool.lanes: Expected `object`"]),
        ("[tool.lanes]\n\nworkers = = 2", ["invalid TOML", "line 3"]),
        ("[tool.lanes]\nroot = 'tests/tpyo'", ["tool.lanes.root: 'tests/tpyo' is not a folder"]),
        ("[tool.lanes]\nlegacy = '../x'", ["tool.lanes.legacy: '../x' is outside the project"]),
        ("[tool.lanes.lane.functional]\npaths = ['tpyo']", ["functional.paths: 'tpyo' does not"]),
        ("[tool.lanes.lane.'../x']", ["tool.lanes.lane"]),
        (b"\xef\xbb\xbf[tool.lanes]", ["line 1: TOML forbids a byte-order mark"]),
        (b"[tool.lanes]\n# caf\xe9", ["line 2: not UTF-8"]),
        ("a = " + "[" * 5000, ["pyproject.toml"]),
    ],
)
def test_a_wrong_configuration_names_the_place_and_the_cause(project, toml, messages):
    result = project.write({"pyproject.toml": toml}).lanes("run").expect(2, *messages)
    assert "Traceback" not in result.output


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        (["run", "functonal"], 2, "unknown lane 'functonal'. Did you mean 'functional'?"),
        (["lsit"], 2, "unknown command 'lsit'. Did you mean 'list'?"),
        (["run", "unit"], 2, "this project has no 'unit' lane"),
        (["run", "-k", "x"], 2, "Arguments to pass on go after --"),
        (["run", "--shard", "0/2"], 2, "is not I/N with I from 1 to N"),
        (["run", "--python", "absent"], 3, "--python absent: no such interpreter"),
        (["run", "--", "--no-such-option"], 2, "unrecognized arguments: --no-such-option"),
        (["run", "--", "-m", "and"], 2, "Wrong expression passed to '-m'"),
        (["run", "--report-dir", "a_test.py/x"], 2, "cannot write reports to"),
    ],
)
def test_wrong_usage_is_explained(project, words, code, message):
    project.write({"a_test.py": "def test_it(): pass"})
    assert "Traceback" not in project.lanes(*words).expect(code, message).output


def test_windows_line_ends_read_the_same(project):
    project.write({"pyproject.toml": b"[tool.lanes.lane.smoke]\r\ndescription = 'Quick'\r\n"})
    project.lanes("list", "smoke").expect(0, "smoke: Quick\n")


def test_a_wrong_threshold_is_refused_before_any_test_runs(project):
    variables = {"COVERAGE_SLOW_SPEC_THRESHOLD": "soon"}
    project.lanes("run", env=variables).expect(2, "COVERAGE_SLOW_SPEC_THRESHOLD is 'soon'")


@pytest.mark.parametrize("words", [(), ("--changed",)])
def test_an_interpreter_without_pytest_is_exit_3_with_the_remedy(project, words):
    project.write({"tox.ini": ""})
    project.run(sys.executable, "-m", "venv", "--without-pip", "bare").expect(0)
    result = project.lanes("run", "--python", "bare", *words)
    result.expect(3, "No module named 'pytest'", "pytest-xdist>=")


def test_an_unknown_xdist_is_refused(project):
    project.write({"newer/sitecustomize.py": "import xdist\nxdist.__version__ = '4.0'"})
    project.write({"pyproject.toml": "[tool.lanes.lane.functional]\nenv = {PYTHONPATH = 'newer'}"})
    project.lanes("run", "--network", "open").expect(3, "it has pytest-xdist 4.0")
