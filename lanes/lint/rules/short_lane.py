"""Tests in the short lanes stay small and quick."""

from __future__ import annotations

from collections.abc import Iterator

from lanes.history import load_history
from lanes.lint.source_file import Finding
from lanes.lint.survey import Survey
from lanes.report.slow import slow_threshold


def check(survey: Survey) -> Iterator[Finding]:
    yield from _umbrella_tests(survey)
    yield from _slow_tests(survey)


def _umbrella_tests(survey: Survey) -> Iterator[Finding]:
    for file in survey.files.values():
        for line in file.facts.folder_loops:
            if (test := file.test_at(line)) and survey.is_short(file, test):
                yield Finding(
                    "umbrella-test",
                    file.path,
                    line,
                    f"{test.name} loops over a whole fixture folder. Parametrize it, so that each"
                    " case is scheduled and reported alone, or move it to a long file.",
                )


def _slow_tests(survey: Survey) -> Iterator[Finding]:
    threshold = slow_threshold()
    slowest: dict[tuple[str, str], float] = {}
    for lane in ("functional", "unit"):
        for path, history in load_history(survey.project.state, lane).items():
            for nodeid, seconds in history.seconds_by_nodeid.items():
                if seconds > threshold:
                    key = (path, nodeid.partition("::")[2].partition("[")[0])
                    slowest[key] = max(seconds, slowest.get(key, 0))
    for (path, name), seconds in slowest.items():
        file = survey.files.get(path)
        for test in file.facts.tests if file else ():
            if file and test.name == name and survey.is_short(file, test):
                yield Finding(
                    "slow-in-short",
                    path,
                    test.line,
                    f"{name} took {seconds:.1f} s, over the threshold of {threshold:g} s. Make it"
                    " faster, or move it to a long file.",
                )
