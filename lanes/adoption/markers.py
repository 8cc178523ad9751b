"""Declaring the markers in pytest's own configuration, so that it works without Lanes."""

from __future__ import annotations

import re
from typing import Any

import tomlkit

from lanes.config import Project, tool_table
from lanes.engine.markers import MARKERS, name_in
from lanes.pytest_settings import find_configuration


def file_for_markers(project: Project) -> str:
    return find_configuration(project)[0]


def add_markers(project: Project, text: str) -> str:
    name, values = find_configuration(project)
    declared = values.get("markers", [])
    known = set(map(name_in, declared.splitlines() if isinstance(declared, str) else declared))
    long_marker = project.settings.long_marker
    lines = [
        f"{signature.replace('functionallong', long_marker)}: {description}"
        for signature, description in MARKERS.items()
    ]
    if not (missing := [line for line in lines if name_in(line) not in known]):
        return text
    if not name.endswith(".toml"):
        return _add_to_ini(text, "tool:pytest" if name == "setup.cfg" else "pytest", missing)
    keys = ["pytest"]
    if name == "pyproject.toml":
        own = tool_table(project.pyproject, "pytest")
        keys = ["tool", "pytest"] + ["ini_options"] * (not own or "ini_options" in own)
    return _add_to_toml(text, keys, missing)


def _add_to_toml(text: str, keys: list[str], lines: list[str]) -> str:
    document = tomlkit.parse(text)
    table: Any = document
    for key in keys:
        table = table.get(key, {})
    if not table and f"[{'.'.join(keys)}]" not in text:
        array = tomlkit.item(lines).multiline(True).as_string()
        return f"{text.rstrip()}\n\n[{'.'.join(keys)}]\nmarkers = {array}\n".lstrip()
    if isinstance(table.get("markers"), str):
        table["markers"] = tomlkit.string(
            "\n".join([table["markers"].rstrip(), *lines]), multiline=True
        )
    elif "markers" in table:
        table["markers"].extend(lines)
        table["markers"].multiline("#" not in table["markers"].as_string())
    else:
        table["markers"] = tomlkit.item(lines).multiline(True)
    return tomlkit.dumps(document)


def _add_to_ini(text: str, section: str, lines: list[str]) -> str:
    header = re.compile(rf"^\ufeff?\[{section}\].*\n", re.MULTILINE)
    text = text if text.endswith("\n") or not text else f"{text}\n"
    text = text if header.search(text) else f"{text}[{section}]\n"
    start = next(header.finditer(text)).end()
    body = re.split(r"^\[", text[start:], maxsplit=1, flags=re.MULTILINE)[0]
    key = re.search(r"^markers\s*[=:].*\n(?=([ \t]*))", body, re.MULTILINE)
    addition = "".join(f"{(key and key[1]) or '    '}{line}\n" for line in lines)
    at = start + (key.end() if key else 0)
    return text[:at] + "markers =\n" * (not key) + addition + text[at:]
