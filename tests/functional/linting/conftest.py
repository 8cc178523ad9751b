import json
import os
from types import SimpleNamespace

import pytest

from lanes.cli import lint as command


class Linted:
    """The lint of a project with a behaviour root. It runs in this process, which is quicker."""

    def __init__(self, project, capsys):
        self.project, self._capsys = project, capsys
        (project.path / "tests/functional").mkdir(parents=True)

    def write(self, files):
        """Paths start at the root."""
        self.project.write(
            {os.path.normpath(f"tests/functional/{name}"): text for name, text in files.items()}
        )
        return self

    def read(self, name):
        return self.project.read(f"tests/functional/{name}")

    def findings(self, *, fix=False):
        code = command.main(SimpleNamespace(fix=fix, format="json"))
        findings = json.loads(self._capsys.readouterr().out)
        assert code == any(finding["severity"] == "error" for finding in findings)
        return findings

    def found(self, **options):
        """Each finding as "rule path:line"."""
        return [
            f"{one['rule']} {os.path.relpath(one['path'], 'tests/functional')}:{one['line']}"
            for one in self.findings(**options)
        ]

    def snapshot(self):
        files = (self.project.path / "tests").rglob("*.py")
        return {path: path.read_bytes() for path in files}


@pytest.fixture
def lint(project, capsys, monkeypatch):
    monkeypatch.chdir(project.path)
    monkeypatch.delenv("COVERAGE_SLOW_SPEC_THRESHOLD", raising=False)
    return Linted(project, capsys)
