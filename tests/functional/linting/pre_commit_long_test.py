import os
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.functionallong

HOOKS = Path(__file__).parents[3] / ".pre-commit-hooks.yaml"
GIT = ("git", "-c", "user.name=t", "-c", "user.email=t@example.test")


def test_the_hook_stops_a_commit_and_fixes_it(lint, tmp_path):
    project, hooks = lint.project, tmp_path / "hooks"
    hooks.mkdir()
    (hooks / HOOKS.name).write_bytes(HOOKS.read_bytes())
    for words in (["init"], ["add", "."], ["commit", "-m", "Hooks"], ["tag", "v1.0"]):
        project.run(*GIT, *words, cwd=hooks).expect(0)
    project.env["PRE_COMMIT_HOME"] = str(tmp_path / "home")
    project.env["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    # "system" uses the installed command, since the tests cannot download an environment.
    hook = "{id: lanes-lint, language: system, args: [--fix]}"
    project.write(
        {".pre-commit-config.yaml": f"repos: [{{repo: {hooks}, rev: v1.0, hooks: [{hook}]}}]"}
    )
    lint.write({"a/x_test.py": "import lanes\ndef test_it(): lanes.skip_long_functional('slow')\n"})
    project.run("git", "init").expect(0)
    project.run(sys.executable, "-m", "pre_commit", "install").expect(0)
    project.run("git", "add", ".").expect(0)

    project.run(*GIT, "commit", "-m", "Add a test").expect(1, "Fixed: renamed")
    project.run(*GIT, "commit", "-am", "Add a test").expect(0, "Passed")

    assert project.run("git", "ls-files", "tests").stdout == "tests/functional/a/x_long_test.py\n"
