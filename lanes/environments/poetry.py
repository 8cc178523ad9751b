"""Poetry's dependency groups and lock, in terms that uv reads."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from lanes.config import Project, read_toml, tool_table


def table(project: Project) -> dict[str, Any]:
    return tool_table(project.pyproject, "poetry") or {}


def groups(project: Project) -> dict[str, dict[str, Any]]:
    found = {name: g.get("dependencies", {}) for name, g in table(project).get("group", {}).items()}
    if old_style := table(project).get("dev-dependencies"):
        found["dev"] = old_style | found.get("dev", {})
    return found


def arguments(project: Project, names: Sequence[str], is_package: bool, scratch: Path) -> list[str]:
    tables = [groups(project)[name] for name in names]
    if not is_package:  # otherwise its build backend declares them
        tables.append(table(project).get("dependencies", {}))
    words = [
        word
        for dependencies in tables
        for name, choices in dependencies.items()
        for choice in (choices if isinstance(choices, list) else [choices])
        if name != "python"
        for word in _requirement(project, name, choice)
    ]
    if pins := "".join(f"{pin}\n" for pin in _pins(read_toml(project.path / "poetry.lock"))):
        (scratch / "poetry-lock.txt").write_text(pins, encoding="utf-8")
        words += ["-c", (scratch / "poetry-lock.txt").as_uri()]  # uv splits a path at its spaces
    return words


def _requirement(project: Project, name: str, choice: str | dict[str, Any]) -> list[str]:
    spec = {"version": choice} if isinstance(choice, str) else choice
    if spec.get("optional"):
        return []
    name += f"[{','.join(spec['extras'])}]" if spec.get("extras") else ""
    if "path" in spec:
        source = f" @ {(project.path / spec['path']).resolve().as_uri()} "
    elif "git" in spec:
        revision = spec.get("rev") or spec.get("tag") or spec.get("branch")
        source = f" @ git+{spec['git']}{f'@{revision}' if revision else ''} "
    else:
        source = f" @ {spec['url']} " if "url" in spec else specifier(spec.get("version", "*"))
    conditions = [f"({spec['markers']})"] if "markers" in spec else []
    conditions += [f"sys_platform == {spec['platform']!r}"] if "platform" in spec else []
    for operator, version in re.findall(r"([<>=!~]+)([^,]+)", specifier(spec.get("python", "*"))):
        variable = "python_full_version" if version.count(".") > 1 else "python_version"
        conditions.append(f"{variable} {operator} {version!r}")
    marker = f"; {' and '.join(conditions)}" if conditions else ""
    return [f"{name}{source}{marker}".rstrip()]


def specifier(constraint: str) -> str:
    """PEP 440 has no "or", so of several alternatives the lock, or else the newest, decides."""
    if "|" in constraint:
        return ""
    parts = re.findall(r"([\^~<>=!]*)\s*(\d[^,\s]*)", constraint)
    return ",".join(_clause(operator, version) for operator, version in parts)


def _clause(operator: str, version: str) -> str:
    if operator not in ("^", "~"):
        return f"{'==' if operator in ('', '=') else operator}{version}"
    numbers = [int(number) for number in re.findall(r"(?:^|\.)(\d+)", version)]
    last = len(numbers) - 1
    fixed = min(1, last) if operator == "~" else next((i for i, n in enumerate(numbers) if n), last)
    return f">={version},<{'.'.join(map(str, [*numbers[:fixed], numbers[fixed] + 1]))}"


def _pins(lock: dict[str, Any]) -> Iterator[str]:
    packages = [
        p for p in lock.get("package", ()) if p.get("source", {}).get("type", "legacy") == "legacy"
    ]
    versions = Counter(package["name"] for package in packages)
    for package in packages:
        pin, markers = f"{package['name']}=={package['version']}", package.get("markers")
        if versions[package["name"]] == 1:
            yield pin
        elif markers:  # locked at one version for each kind of machine
            each = markers.values() if isinstance(markers, dict) else [markers]
            yield f"{pin}; {' or '.join(f'({marker})' for marker in each)}"
