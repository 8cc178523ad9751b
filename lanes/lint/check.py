"""Running every rule, and applying the project's levels, exclusions and silencing comments."""

from __future__ import annotations

from msgspec import structs

from lanes.lint.rules import helpers, legacy, long_files, outside, placement, readable, short_lane
from lanes.lint.source_file import Finding
from lanes.lint.survey import Survey, matching

FAMILIES = (readable, long_files, helpers, legacy, placement, short_lane, outside)


def check(survey: Survey) -> list[Finding]:
    settings = survey.settings.lint
    levels = settings.levels()
    found = {finding for family in FAMILIES for finding in family.check(survey)}
    excluded = matching({finding.path for finding in found}, settings.exclude)
    kept = [
        structs.replace(finding, severity=levels[finding.rule])
        for finding in found
        if levels[finding.rule] != "off"
        and finding.path not in excluded
        and not (
            (file := survey.files.get(finding.path))
            and file.is_silenced(finding.rule, finding.line)
        )
    ]
    return sorted(kept, key=lambda one: (one.path, one.line, one.rule, one.message))
