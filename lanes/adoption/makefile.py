"""Make targets for the lanes, under names that the Makefile does not use."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterator
from pathlib import Path

from lanes import adapters
from lanes.adoption.text import appended, read

_HEADING = "# Test lanes. ARGS is passed on"
_TARGETS = {
    "lint": "nox -s {lint} -- $(ARGS)",
    "test-functional": "nox -s {functional} -- $(ARGS)",
    "test-functional-long": "nox -s {functional_long} -- $(ARGS)",
    "test-unit": "nox -s {unit} -- $(ARGS)",
    "long-tests": "nox -s {long_tests} -- $(ARGS)",
    "external-probe": "nox -s {external_probe} -- $(ARGS)",
    "prepare-offline-test-cache": "lanes resources prepare $(ARGS)",
    "update-offline-test-cache": "lanes resources update $(ARGS)",
}


def file_for_targets(folder: Path) -> str:
    present = {path.name for path in folder.iterdir()}
    return next((name for name in ("GNUmakefile", "makefile") if name in present), "Makefile")


def add_targets(folder: Path, text: str, sessions: dict[str, str]) -> str:
    if _HEADING in text:
        return text
    taken = set(_words(folder, text, set()))
    patterns = [word.replace("%", "*") for word in taken if "%" in word and word != "%"]
    taken |= {target for target in _TARGETS if any(map(Path(target).match, patterns))}
    targets = {
        adapters.free_name(target, taken): recipe.format(**sessions)
        for target, recipe in _TARGETS.items()
        if "{unit}" not in recipe or "unit" in sessions
    }
    then = " ; " if ".RECIPEPREFIX" in taken else "\n\t"
    example = adapters.free_name("test-functional", taken)
    block = f'{_HEADING}: make {example} ARGS="-k name"\n.PHONY: {" ".join(targets)}\n'
    return appended(text, block + "".join(f"{t}:{then}{line}\n" for t, line in targets.items()))


def _words(folder: Path, text: str, seen: set[Path]) -> Iterator[str]:
    """Any word outside a recipe or comment may name a target, as in `CHECKS = lint types`."""
    for line in re.sub(r"\\\r?\n", " ", text).split("\n"):
        line = "" if line.startswith("\t") else line.removeprefix("\ufeff").partition("#")[0]
        yield from re.findall(r"[\w.%-]*[\w%][\w.%-]*", line)
        first, *names = line.split() or [""]
        for name in names if first in ("include", "-include", "sinclude") else ():
            if "$" in name or "\0" in name:  # only make can tell what that file defines
                yield from _TARGETS
                continue
            for match in glob.glob(name, root_dir=folder):
                if (path := folder / match).is_file() and path.resolve() not in seen:
                    seen.add(path.resolve())
                    yield from _words(folder, read(path), seen)
