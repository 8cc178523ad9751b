"""Poetry's dependency groups and lock, in terms that uv reads."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from lanes.environments.declared import Dependencies, Dependency, Locked, Poetry, locked_by_poetry


def group_names(poetry: Poetry) -> set[str]:
    return {*poetry.group, *(["dev"] if poetry.dev_dependencies else [])}


def arguments(
    folder: Path, poetry: Poetry, names: Sequence[str], is_package: bool, scratch: Path
) -> list[str]:
    tables = list(_tables(poetry, names))
    if not is_package:  # otherwise its build backend declares them
        tables.append(poetry.dependencies)
    words = [
        _requirement(folder, name, spec)
        for dependencies in tables
        for name, choices in dependencies.items()
        for choice in (choices if isinstance(choices, list) else [choices])
        for spec in [Dependency(choice) if isinstance(choice, str) else choice]
        if name != "python" and not spec.optional
    ]
    if pins := "".join(f"{pin}\n" for pin in _pins(locked_by_poetry(folder))):
        (scratch / "poetry-lock.txt").write_text(pins, encoding="utf-8")
        words += ["-c", (scratch / "poetry-lock.txt").as_uri()]  # uv splits a path at its spaces
    return words


def _tables(poetry: Poetry, names: Sequence[str]) -> Iterator[Dependencies]:
    wanted = list(names)
    for name in wanted:  # which grows by the groups that each includes
        if name == "dev":
            yield poetry.dev_dependencies
        if group := poetry.group.get(name):
            yield group.dependencies
            wanted += [other for other in group.include_groups if other not in wanted]


def _requirement(folder: Path, name: str, spec: Dependency) -> str:
    name += f"[{','.join(spec.extras)}]" if spec.extras else ""
    below = f"#subdirectory={spec.subdirectory}" if spec.subdirectory else ""
    if spec.path:
        source = f" @ {(folder / spec.path).resolve().as_uri()}{below} "
    elif spec.git:
        url = re.sub(r"^([^/:]+@[^/:]+):", r"ssh://\1/", spec.git.removeprefix("git+"))
        revision = spec.rev or spec.tag or spec.branch
        source = f" @ git+{url}{f'@{revision}' if revision else ''}{below} "
    else:
        source = f" @ {spec.url}{below} " if spec.url else specifier(spec.version)
    conditions = [f"({spec.markers})"] if spec.markers else []
    conditions += [f"sys_platform == {spec.platform!r}"] if spec.platform else []
    pythons = [_python_marker(alternative) for alternative in re.split(r"\|+", spec.python)]
    conditions += [f"({' or '.join(pythons)})"] if all(pythons) else []
    marker = f"; {' and '.join(conditions)}" if conditions else ""
    return f"{name}{source}{marker}".rstrip()


def _python_marker(constraint: str) -> str:
    return " and ".join(
        f"python{'_full' * (version.count('.') > 1)}_version {operator} {version!r}"
        for operator, version in re.findall(r"([<>=!~]+)([^,]+)", specifier(constraint))
    )


def specifier(constraint: str) -> str:
    """PEP 440 has no "or", so of several alternatives the lock, or else the newest, decides."""
    if "|" in constraint:
        return ""
    parts = re.findall(r"([\^~<>=!]*)\s*v?(\d[^,\s]*)", constraint)
    return ",".join(_clause(operator, version) for operator, version in parts)


def _clause(operator: str, version: str) -> str:
    if operator not in ("^", "~"):
        return f"{'==' if operator in ('', '=') else operator}{version}"
    numbers = [int(number) for number in re.findall(r"(?:^|\.)(\d+)", version)]
    last = len(numbers) - 1
    fixed = min(1, last) if operator == "~" else next((i for i, n in enumerate(numbers) if n), last)
    return f">={version},<{'.'.join(map(str, [*numbers[:fixed], numbers[fixed] + 1]))}"


def _pins(locked: Sequence[Locked]) -> Iterator[str]:
    packages = [package for package in locked if package.source.type == "legacy"]
    versions = Counter(package.name for package in packages)
    for package in packages:
        pin, markers = f"{package.name}=={package.version}", package.markers
        if versions[package.name] == 1:
            yield pin
        elif markers:  # locked at one version for each kind of machine
            each = markers.values() if isinstance(markers, dict) else [markers]
            yield f"{pin}; {' or '.join(f'({marker})' for marker in each)}"
