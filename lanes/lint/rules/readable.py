"""Files parse, and each comment that silences a rule names it and gives a reason."""

from __future__ import annotations

from collections.abc import Iterator

from lanes.errors import suggest
from lanes.lint.source_file import Finding, SourceFile
from lanes.lint.survey import Survey


def check(survey: Survey) -> Iterator[Finding]:
    rules = survey.settings.lint.levels()
    for file in survey.files.values():
        if (problem := file.facts.unreadable) and _must_parse(survey, file):
            yield Finding("syntax-error", file.path, problem.line, problem.text)
        for ignore in file.facts.ignores:
            if unknown := [rule for rule in ignore.rules if rule not in rules]:
                message = f"unknown rule {unknown[0]!r}. {suggest(unknown[0], rules)}"
            elif not ignore.rules or not ignore.reason:
                message = "this silences nothing. Write `# lanes: ignore[RULE] the reason`."
            else:
                continue
            yield Finding("bad-ignore", file.path, ignore.line, message)


def _must_parse(survey: Survey, file: SourceFile) -> bool:
    """Outside the root, samples that are not meant to parse may lie beside the tests."""
    return not file.may_be_ignored and (file.place != "outside" or survey.is_loaded(file))
