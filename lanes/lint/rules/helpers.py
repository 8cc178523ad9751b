"""A helper lives in the one package that uses it, or in support once two do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from lanes.discovery import package_of
from lanes.engine.paths import is_below
from lanes.lint.facts import Helper
from lanes.lint.source_file import Finding, SourceFile
from lanes.lint.survey import Survey


def check(survey: Survey) -> Iterator[Finding]:
    if survey.project.has_root:
        yield from _foreign_helpers(survey)
        yield from _copied_helpers(survey)
        yield from _lone_helpers(survey)


def _foreign_helpers(survey: Survey) -> Iterator[Finding]:
    support = survey.settings.support
    for file in survey.in_places("root", "support"):
        for entry in file.facts.imports:
            target = survey.modules.target(file, entry.name)
            if not target or (source := target[0]) is file:
                continue
            package = source.package
            if source.name == "__init__.py" and is_below(support, source.folder):
                # Importing through a parent of support leads on to a folder with no __init__.py.
                package = _package_named(survey, f"{source.folder}/{target[1].partition('.')[0]}")
            if source.is_test and (source.place == "root" or source.facts.tests):
                problem = f"imports from the test module {source.path}"
                home = "a helper module of this package" if package == file.package else support
            elif package and package != file.package:
                owner = "support imports" if file.place == "support" else "imports"
                problem, home = f"{owner} from the behaviour package {package!r}", support
            else:
                continue
            message = f"{problem}. Move what is shared to {home}."
            yield Finding("foreign-helper", file.path, entry.line, message)


def _package_named(survey: Survey, folder: str) -> str | None:
    if is_below(survey.settings.support, folder.rstrip("/")):
        return None
    is_folder = (survey.project.path / folder).is_dir()
    return package_of(survey.project, f"{folder}/__init__.py") if is_folder else None


def _copied_helpers(survey: Survey) -> Iterator[Finding]:
    copies: dict[bytes, list[tuple[SourceFile, Helper]]] = defaultdict(list)
    for file in (*survey.in_places("support"), *survey.in_places("root")):
        for helper in file.facts.helpers if file.package or file.place == "support" else ():
            if helper.fingerprint and not file.is_silenced("copied-helper", helper.line):
                copies[helper.fingerprint].append((file, helper))
    for (first_file, first), *others in copies.values():
        remedy = "Use that one" if first_file.place == "support" else "Promote it to support"
        for file, helper in others:
            if file.package != first_file.package:
                yield Finding(
                    "copied-helper",
                    file.path,
                    helper.line,
                    f"{helper.name} is a copy of {first.name} at {first_file.path}:{first.line}."
                    f" {remedy} ({survey.settings.support}).",
                )


def _lone_helpers(survey: Survey) -> Iterator[Finding]:
    users: dict[tuple[str, str], set[str | None]] = defaultdict(set)
    seen = set()
    for file in survey.files.values():
        if file.place == "support" and file.name == "__init__.py" and not file.facts.helpers:
            continue  # it only passes names on
        for entry in file.facts.imports:
            if (key := (file.folder, entry.name, entry.attributes)) in seen:
                continue
            seen.add(key)
            for name in (entry.name, *(f"{entry.name}.{rest}" for rest in entry.attributes)):
                for _, target in survey.modules.trail(file, name):
                    if target and target[0].place == "support":
                        users[target[0].path, target[1].partition(".")[0]].add(file.package)
    for file in survey.in_places("support"):
        for helper in file.facts.helpers:
            packages = users[file.path, helper.name] | users[file.path, "*"]
            if helper.name.startswith("_") or helper.name in file.facts.used_names:
                continue
            if len(packages) == 1 and (package := packages.pop()):
                yield Finding(
                    "lone-helper",
                    file.path,
                    helper.line,
                    f"only the package {package!r} uses {helper.name}. Keep it in"
                    f" {survey.settings.root}/{package} until a second one needs it.",
                )
