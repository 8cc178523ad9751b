"""Runs the examples of docs/lint.md."""

import re
from pathlib import Path

import pytest

from lanes.history import FileHistory, save_history
from lanes.lint.settings import LintSettings
from lanes.state import State

MANUAL = (Path(__file__).parents[3] / "docs/lint.md").read_text(encoding="utf-8")
SECTIONS = {
    rule: (level, code)
    for rule, level, code in re.findall(
        r"^### (\S+) \((\w+).*?```python\n(.*?)```", MANUAL, re.MULTILINE | re.DOTALL
    )
}


def write_example(lint, rule, kind):
    parts = re.split(r"^# (wrong|right): (.*)\n", SECTIONS[rule][1], flags=re.MULTILINE)[1:]
    files = {
        path: f"import lanes, pytest\n{code}"
        for its_kind, paths, code in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
        if its_kind == kind
        for path in paths.split(", ")
    }
    assert files
    lint.write(files)
    slow = "tests/functional/cart/expiry_test.py"
    history = {slow: FileHistory(seconds_by_nodeid={f"{slow}::test_expiry": 4.0})}
    save_history(State(lint.project.path), "functional", history)


def test_every_rule_is_shown_with_its_level():
    assert {rule: level for rule, (level, _) in SECTIONS.items()} == LintSettings().levels()


@pytest.mark.parametrize("rule", SECTIONS)
def test_the_wrong_example_breaks_only_its_rule(lint, rule):
    write_example(lint, rule, "wrong")
    assert [(one["rule"], one["severity"]) for one in lint.findings()] == [
        (rule, SECTIONS[rule][0])
    ]


@pytest.mark.parametrize("rule", SECTIONS)
def test_the_right_example_is_clean(lint, rule):
    write_example(lint, rule, "right")
    assert lint.findings() == []


def test_the_configuration_example_loads(lint):
    lint.project.write({"pyproject.toml": re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1]})
    write_example(lint, "lone-helper", "wrong")
    write_example(lint, "umbrella-test", "wrong")
    lint.write({"../samples/x_long_test.py": ""})
    assert [(one["rule"], one["severity"]) for one in lint.findings()] == [
        ("umbrella-test", "error")
    ]
