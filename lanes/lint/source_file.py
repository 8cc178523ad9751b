"""A file as the rules see it, and what they say about it."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from lanes.lint.facts import Facts, Test

Place = Literal["root", "support", "legacy", "outside"]


class SourceFile(Struct):
    path: str
    place: Place
    package: str | None
    is_test: bool
    """Whether a lane collects it, going by its name and folder."""
    facts: Facts
    may_be_ignored: bool = False
    """Whether `collect_ignore` or `--ignore` might hide it from pytest."""

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def test_at(self, line: int) -> Test | None:
        return next((test for test in self.facts.tests if test.line <= line <= test.end_line), None)

    def is_silenced(self, rule: str, line: int) -> bool:
        return any(
            ignore.reason and rule in ignore.rules and line in (ignore.line, ignore.silenced_line)
            for ignore in self.facts.ignores
        )


class Finding(Struct, frozen=True):
    rule: str
    path: str
    line: int
    message: str
    """What is wrong, and what to do."""
    severity: str = ""
    """Filled in from the configuration."""
