"""Declaring the markers in pytest's own configuration, so that it works without Lanes."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import tomlkit

from lanes import schema
from lanes.adoption.text import edit_table
from lanes.config import Project, read_toml, tool_table
from lanes.engine.markers import MARKERS, name_in
from lanes.errors import UsageError
from lanes.pytest_settings import find_configuration

_Markers: Any = str | list[str]
_NONE: tuple[str, dict[str, Any]] = ("pyproject.toml", {})


def file_for_markers(project: Project) -> str:
    return (find_configuration(project.path, project.pyproject) or _NONE)[0]


def inherited_configuration(project: Project) -> Path | None:
    """A parent folder's pytest settings, which a table of the project's own would hide."""
    if not find_configuration(project.path, project.pyproject):
        for folder in project.path.parents:
            if found := find_configuration(folder, read_toml(folder / "pyproject.toml")):
                return folder / found[0]
    return None


def add_markers(project: Project, text: str) -> str:
    if inherited_configuration(project):
        return text
    name, values = find_configuration(project.path, project.pyproject) or _NONE
    declared = values.get("markers", [])
    declared = schema.convert(declared, _Markers, source=str(project.path / name), key="markers")
    known = set(map(name_in, declared.splitlines() if isinstance(declared, str) else declared))
    long_marker = project.settings.long_marker
    lines = [
        f"{signature.replace('functionallong', long_marker)}: {description}"
        for signature, description in MARKERS.items()
    ]
    if not (missing := [line for line in lines if name_in(line) not in known]):
        return text
    if not name.endswith(".toml"):
        return _add_to_ini(project.path / name, text, missing)
    keys = ["pytest"]
    if name == "pyproject.toml":
        own = tool_table(project.pyproject, "pytest")
        keys = ["tool", "pytest"] + ["ini_options"] * (not own or "ini_options" in own)
    body = f"markers = {tomlkit.item(missing).multiline(True).as_string()}\n"
    return edit_table(project.path / name, text, keys, lambda t: _extend(t, missing), body)


def _extend(table: Any, lines: list[str]) -> None:
    """`table` is tomlkit's, or the plain one that its result is compared with."""
    is_plain, markers = type(table) is dict, table.get("markers")
    if isinstance(markers, str):
        joined = "\n".join([markers.rstrip(), *lines])
        table["markers"] = joined if is_plain else tomlkit.string(joined, multiline=True)
    elif markers is None:
        table["markers"] = lines if is_plain else tomlkit.item(lines).multiline(True)
    else:
        markers.extend(lines)
        if not is_plain:
            markers.multiline("#" not in markers.as_string())


def _add_to_ini(path: Path, text: str, lines: list[str]) -> str:
    section = "tool:pytest" if path.name == "setup.cfg" else "pytest"
    text = text if text.endswith("\n") or not text else f"{text}\n"
    if re.search(r"\r(?!\n)", text):
        raise UsageError(f"{path}: a line ends with a bare CR. Save it with LF or CRLF line ends.")
    header = re.compile(rf"^\ufeff?\[{section}\]\s*?([#;].*)?\n", re.MULTILINE)
    text = text if header.search(text) else f"{text}[{section}]\n"
    start = next(header.finditer(text)).end()
    body = re.split(r"^\[[^#;\n]*\]\s*?(?:[#;].*)?$", text[start:], maxsplit=1, flags=re.MULTILINE)[
        0
    ]
    key = re.search(r"^markers[ \t]*[=:].*\n(?=([ \t]*))", body, re.MULTILINE)
    addition = "".join(f"{(key and key[1]) or '    '}{line}\n" for line in lines)
    at = start + (key.end() if key else 0)
    return text[:at] + "markers =\n" * (not key) + addition + text[at:]
