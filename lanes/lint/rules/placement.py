"""Every test is where a lane finds it, under a name of its own, in a package for a behaviour."""

from __future__ import annotations

from collections.abc import Iterator

from lanes.discovery import is_test_file
from lanes.engine.paths import is_long_file
from lanes.lint.source_file import Finding, SourceFile
from lanes.lint.survey import Survey

TRANSPORTS = ("cli", "api", "replay", "watcher")


def check(survey: Survey) -> Iterator[Finding]:
    yield from _stray_tests(survey)
    yield from _duplicate_modules(survey)
    yield from _transport_packages(survey)


def _stray_tests(survey: Survey) -> Iterator[Finding]:
    imported: set[tuple[str, str]] | None = None
    for file in survey.in_places("root", "support", "outside"):
        if file.is_test and (file.package or file.place == "outside"):
            continue
        tests = [test for test in file.facts.tests if test.is_evident or file.is_test]
        if not tests or not (problem := _why_stray(survey, file)):
            continue
        imported = _imported_names(survey) if imported is None else imported
        for test in tests:
            # Tests that a test file imports or inherits run there.
            name = test.name.partition("::")[0]
            is_used = name in file.facts.used_names or not imported.isdisjoint(
                [(file.path, name), (file.path, "*")]
            )
            if file.is_test or not is_used:
                yield Finding("stray-test", file.path, test.line, f"{test.name} {problem}")
                break


def _why_stray(survey: Survey, file: SourceFile) -> str | None:
    to_package = f"Move it to a behaviour package in {survey.settings.root}."
    if file.place == "support":
        return f"is in support, which no lane runs. {to_package}"
    if file.is_test:
        return f"is directly in the root. {to_package}"
    if file.may_be_ignored or any(c.facts.has_collector for c in survey.conftests_above(file.path)):
        return None
    if file.place == "outside" and (file.facts.is_script or is_long_file(file.path)):
        return None
    if is_test_file(survey.pytest, file.path):
        return f"never runs: norecursedirs hides {file.package!r}. Rename the package."
    return (
        f"never runs: {file.name} does not match python_files"
        f" ({' '.join(survey.pytest.python_files)}). Move the test to a file that does."
    )


def _imported_names(survey: Survey) -> set[tuple[str, str]]:
    """Each (path, name) that some file imports. The name is "*" for a whole module."""
    return {
        (target[0].path, target[1].partition(".")[0] or "*")
        for file in survey.files.values()
        for entry in file.facts.imports
        for _, target in survey.modules.trail(file, entry.name)
        if target
    }


def _duplicate_modules(survey: Survey) -> Iterator[Finding]:
    if not names_can_collide(survey):
        return
    owners: dict[str, str] = {}
    for file in survey.files.values():
        if file.is_test and not file.may_be_ignored and file.name != "__init__.py":
            name = survey.modules.name_of(file.path)
            if (owner := owners.setdefault(name, file.path)) != file.path:
                yield Finding(
                    "duplicate-module",
                    file.path,
                    1,
                    f"pytest imports both this file and {owner} as {name!r}. Rename one, add"
                    " __init__.py files to their folders, or use --import-mode=importlib.",
                )


def names_can_collide(survey: Survey) -> bool:
    return (
        survey.pytest.import_mode != "importlib" and not survey.pytest.consider_namespace_packages
    )


def _transport_packages(survey: Survey) -> Iterator[Finding]:
    reported = set()
    for file in survey.in_places("root"):
        if file.package in TRANSPORTS and file.package not in reported:
            reported.add(file.package)
            yield Finding(
                "transport-package",
                file.path,
                1,
                f"{file.package!r} names a way in, not a behaviour. Move each test to the package"
                f" of its behaviour, in a file named {file.package}_*.",
            )
