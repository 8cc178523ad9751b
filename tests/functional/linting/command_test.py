import json
import os

import pytest

MARKED = "import pytest\npytestmark = pytest.mark.functionallong"


def test_text_from_a_subfolder(lint):
    lint.write({"a/x_long_test.py": "", "cli/y_test.py": ""})
    result = lint.project.lanes("lint", cwd="tests/functional").expect(1)
    first, second, summary = result.stdout.splitlines()
    assert first == (
        "a/x_long_test.py:1: error [long-marker] this long file has no module marker."
        " Add `pytestmark = pytest.mark.functionallong`."
    )
    assert second.startswith("cli/y_test.py:1: advice [transport-package] ")
    assert summary == "Checked 2 files: 1 error, 1 advice."


def test_odd_file_names_stay_text(lint):
    lint.write({"a/x,1%\n::error::_long_test.py": "", os.fsdecode(b"cli/\xff_test.py"): ""})
    error, warning = lint.project.lanes("lint", "--format", "github").expect(1).stdout.splitlines()
    assert error.startswith(
        "::error file=tests/functional/a/x%2C1%25%0A%3A%3Aerror%3A%3A_long_test.py,line=1,"
        "title=long-marker::this long file"
    )
    assert warning.startswith("::warning file=tests/functional/cli/")
    assert len(lint.project.lanes("lint").stdout.splitlines()) == 3


def test_json_stays_json_with_fix(lint):
    lint.write({"cli/x_long_test.py": ""})
    result = lint.project.lanes("lint", "--fix", "--format", "json").expect(0, "Fixed: added")
    (finding,) = json.loads(result.stdout)
    assert list(finding) == ["rule", "severity", "path", "line", "message"]


def test_a_mistyped_rule_gets_the_nearest(project):
    project.write({"pyproject.toml": "[tool.lanes.lint]\nlong-nam = 'off'"})
    project.lanes("lint").expect(2, "tool.lanes.lint.long-nam", "Did you mean 'long-name'?")


@pytest.mark.parametrize(
    ("code", "found"),
    [
        (f"{MARKED}  # lanes: ignore[long-name] moving soon", []),
        (MARKED.replace("\n", "\n# lanes: ignore[mixed-file, long-name] soon\n"), []),
        (f"{MARKED}  # lanes: ignore[mixed-file] another rule", ["long-name"]),
        (f"{MARKED}  # lanes: ignore[long-name]", ["bad-ignore", "long-name"]),
        (f"{MARKED}  # lanes: ignore[longname] why", ["bad-ignore", "long-name"]),
        (f"{MARKED}; '# lanes: ignore[long-name] a string'", ["long-name"]),
    ],
)
def test_silencing(lint, code, found):
    assert [one["rule"] for one in lint.write({"a/x_test.py": code}).findings()] == found


@pytest.mark.parametrize(
    "content",
    [
        f"\ufeff# é\n{MARKED}".encode(),
        f"# é\n{MARKED}\n".replace("\n", "\r\n").encode(),
        f"# é\n{MARKED}\n".replace("\n", "\r").encode(),
        f"# coding: latin-1, café\n{MARKED}  # é".encode("latin-1"),
    ],
)
def test_files_read_as_python_reads_them(lint, content):
    assert lint.write({"a/x_test.py": content}).found() == ["long-name a/x_test.py:3"]


@pytest.mark.parametrize(
    "content",
    [b"def (", b"x = '\xe9'", b"\0", b"# coding: none", b"# coding: hex", b"x = " + b"-" * 9000],
    ids=range(6),
)
def test_an_unreadable_file_is_one_finding(lint, content):
    lint.write({"a/bad_long_test.py": content, "a/x_test.py": MARKED})
    assert lint.found(fix=True) == ["syntax-error a/bad_long_test.py:1"]
    assert lint.read("a/x_long_test.py") == MARKED


def test_links_and_pipes_end(lint):
    lint.write({"b/x_test.py": MARKED, "a/__init__.py": ""})
    package = lint.project.path / "tests/functional/a"
    for name, target in {"up": "../..", "self.py": "self.py", "twin": "../b", "here": "."}.items():
        (package / name).symlink_to(target)
    os.mkfifo(package / "pipe.py")
    assert lint.found() == ["long-name b/x_test.py:2"]


def test_the_cache_is_never_stale(lint):
    marks = lint.project.path / "tests/functional/a/marks.py"
    lint.write(
        {
            "a/marks.py": "from pytest import mark\nslow = mark.functionallong",
            "a/x_test.py": "from .marks import slow\n@slow\ndef check_it(): ...",
        }
    )
    assert lint.found() == []
    lint.project.write({"pytest.ini": "[pytest]\npython_functions = check_"})
    assert lint.found() == ["long-name a/x_test.py:2"]
    before = marks.stat()
    marks.write_text(marks.read_text().replace("long", "lone"))
    os.utime(marks, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert lint.found() == []
    (lint.project.path / ".lanes/lint/facts").write_bytes(b"\x81damaged")
    assert lint.found() == []


def test_slow_in_short_reads_a_real_run(lint):
    code = "import time\ndef test_quick(): ...\nclass TestIt:\n def test_slow(_): time.sleep(0.6)"
    lint.write({"a/x_test.py": code})
    lint.project.lanes("run", "--network", "open").expect(0)
    result = lint.project.lanes("lint", env={"COVERAGE_SLOW_SPEC_THRESHOLD": "0.5"})
    result.expect(0, "x_test.py:4: advice [slow-in-short] TestIt::test_slow took")
