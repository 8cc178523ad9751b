"""What tests take from outside the machine is declared and pinned."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from urllib.parse import urlsplit

from lanes.config import Project
from lanes.lint.facts import Address, Mention
from lanes.lint.source_file import Finding
from lanes.lint.survey import Survey
from lanes.resources import MANIFESTS

_PINNED = re.compile(r"@sha256:[0-9a-fA-F]{64}\Z")


def check(survey: Survey) -> Iterator[Finding]:
    yield from _declared_images(survey.project)
    declared = None
    for file in survey.files.values():
        reaches_out = file.facts.images or file.facts.addresses
        if not reaches_out or (file.place == "outside" and not survey.is_loaded(file)):
            continue
        yield from _unpinned(file.path, file.facts.images)
        for address in file.facts.addresses if survey.settings.lint.undeclared_url != "off" else ():
            if survey.has_marker(file, file.test_at(address.line), "external_probe"):
                continue
            declared = declared or _Declared(survey.project)
            if not declared.covers(address):
                yield Finding("undeclared-url", file.path, address.line, _advice(address))


def _declared_images(project: Project) -> Iterator[Finding]:
    """Read as text, for the line, and because the loader refuses such a manifest as a whole."""
    for path in (project.path / MANIFESTS).glob("*.json"):
        lines = path.read_bytes().decode(errors="replace").split("\n") if path.is_file() else []
        yield from _unpinned(
            f"{MANIFESTS}/{path.name}",
            (
                Mention(reference.strip(), number)
                for number, line in enumerate(lines, 1)
                for reference in re.findall(r'"reference"\s*:\s*"([^"]*)"', line)
            ),
        )


def _unpinned(path: str, images: Iterable[Mention]) -> Iterator[Finding]:
    for image in images:
        if not _PINNED.search(image.text):
            yield Finding(
                "unpinned-image",
                path,
                image.line,
                f"the image ({image.text}) has no registry digest. Name it as NAME@sha256:DIGEST.",
            )


def _advice(address: Address) -> str:
    from lanes.redaction import shown_url

    return (
        f"no manifest declares {shown_url(address.url) or address.host}. Declare it with"
        " `lanes resources add`, or mark the test external_probe."
    )


class _Declared:
    def __init__(self, project: Project) -> None:
        from lanes.resources.keys import normal_url, with_placeholders
        from lanes.resources.sets import ResourceSet, set_names

        manifests = [ResourceSet(project, name).manifest for name in set_names(project)]
        urls = [entry.url for manifest in manifests for entry in manifest.http]
        urls += [entry.url for manifest in manifests for entry in manifest.files]
        self._urls = {normal_url(with_placeholders(url)) for url in urls}
        self._hosts = {urlsplit(url).hostname for url in self._urls}
        self._allowed = {
            entry.rpartition(":")[0].strip("[]").lower()
            for table in (project.settings, *project.settings.lane.values())
            for entry in table.allow or ()
        }

    def covers(self, address: Address) -> bool:
        from lanes.resources.keys import normal_url

        if address.host in self._allowed:
            return True
        if not address.url:
            return address.host in self._hosts
        try:
            url = normal_url(address.url)
        except ValueError:
            return False
        if address.is_whole:
            return url in self._urls
        return any(known.startswith(url) for known in self._urls)
