"""Long tests live in long files, which carry the marker and lie under the root."""

from __future__ import annotations

from collections.abc import Iterator

from lanes.engine.paths import LONG_SUFFIX, is_long_file
from lanes.lint.source_file import Finding, SourceFile
from lanes.lint.survey import Survey

FEW_TESTS = 3


def check(survey: Survey) -> Iterator[Finding]:
    for file in survey.in_places("root", "outside"):
        if not is_long_file(file.path):
            if file.is_test:
                yield from _short_file(survey, file)
            continue
        marker = survey.settings.long_marker
        if not file.facts.unreadable and not survey.has_marker(file, None, marker):
            yield Finding(
                "long-marker",
                file.path,
                1,
                f"this long file has no module marker. Add `pytestmark = pytest.mark.{marker}`.",
            )
        if survey.project.has_root and file.place == "outside":
            yield Finding(
                "long-location",
                file.path,
                1,
                f"this long file is outside {survey.settings.root}. Move it into a behaviour"
                " package there.",
            )


def long_path_for(path: str) -> str:
    """A `test_` prefix stays, since `python_files` may depend on it."""
    return path.removesuffix(".py").removesuffix("_test").removesuffix("_long") + LONG_SUFFIX


def _short_file(survey: Survey, file: SourceFile) -> Iterator[Finding]:
    facts, marker = file.facts, survey.settings.long_marker
    marks = [*facts.module_marks, *facts.other_marks]
    marks += (mark for test in facts.tests for mark in test.marks)
    lines = [
        mark.line
        for mark in survey.marked(file, marks, marker)
        if not file.is_silenced("long-name", mark.line)
    ]
    skipping = [test for test in facts.tests if test.skips_long]
    others = len(facts.tests) - len(skipping)
    sibling = long_path_for(file.name)
    if lines:
        yield Finding(
            "long-name",
            file.path,
            min(lines),
            f"the {marker} marker belongs only in long files. Move the long tests to {sibling},"
            " or call lanes.skip_long_functional() in a single one.",
        )
    elif skipping and not others:
        yield Finding(
            "long-name",
            file.path,
            skipping[0].line,
            f"every test here calls skip_long_functional. Rename the file to {sibling} and add"
            f" `pytestmark = pytest.mark.{marker}`.",
        )
    elif len(skipping) > others and others <= max(FEW_TESTS, len(facts.tests) // 5):
        yield Finding(
            "mixed-file",
            file.path,
            skipping[0].line,
            f"{len(skipping)} of {len(facts.tests)} tests call skip_long_functional. Split them"
            f" into {sibling}.",
        )
