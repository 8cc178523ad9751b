"""The legacy store holds only data, and packages reach it only through support."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator

from lanes.engine.paths import is_below
from lanes.lint.source_file import Finding
from lanes.lint.survey import Survey


def check(survey: Survey) -> Iterator[Finding]:
    if survey.project.has_root:
        yield from _legacy_code(survey)
        yield from _legacy_access(survey)


def _legacy_code(survey: Survey) -> Iterator[Finding]:
    settings, project = survey.settings, survey.project
    shims = set()
    for listed in settings.legacy_shims:
        path = posixpath.normpath(listed.replace("\\", "/"))
        if not is_below(path, settings.legacy):
            path = f"{settings.legacy}/{path}"
        shims.add(path)
        if not (project.path / path).is_file():
            text = (project.path / "pyproject.toml").read_text(encoding="utf-8")
            position = text.find(listed, max(text.find("legacy-shims"), 0))
            yield Finding(
                "legacy-code",
                "pyproject.toml",
                text.count("\n", 0, max(position, 0)) + 1,
                f"the shim {path} is gone. Remove it from legacy-shims.",
            )
    for file in survey.in_places("legacy"):
        if file.facts.has_code and file.path not in shims:
            remedy = (
                f"Move its tests to a behaviour package in {settings.root}"
                if file.facts.tests
                else f"Move its helpers to the package that uses them, or to {settings.support}"
            )
            yield Finding(
                "legacy-code", file.path, 1, f"the legacy store holds only data. {remedy}."
            )


def _legacy_access(survey: Survey) -> Iterator[Finding]:
    settings, modules = survey.settings, survey.modules
    name = posixpath.basename(settings.legacy)
    for file in survey.in_places("root"):
        if not file.package:
            continue
        lines = list(file.facts.legacy_paths)
        if lines and (survey.project.path / file.folder / name).exists():
            lines = []  # the package has a folder of that name itself
        for entry in file.facts.imports:
            target = modules.target(file, entry.name)
            if (target and target[0].place == "legacy") or (
                name in entry.name
                and is_below(path := modules.spelled_path(file.folder, entry.name), settings.legacy)
                and not is_below(path, settings.support)
            ):
                lines.append(entry.line)
        for line in lines:
            yield Finding(
                "legacy-access",
                file.path,
                line,
                f"reaches into {settings.legacy}. Go through a helper in {settings.support}.",
            )
