"""Finding behaviour packages and test files by looking, without importing any of them.

All paths are relative to the project folder, with forward slashes.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator

from lanes.config import Project
from lanes.engine.paths import is_below, is_long_file
from lanes.pytest_settings import PytestSettings, matches, read_pytest_settings


def walk(project: Project, starts: Iterable[str], enter: Callable[[str], bool]) -> Iterator[str]:
    """Each file at or below `starts`, once, in order. Links are followed and their loops end.

    `enter` is asked about each folder below a start. Virtual environments are never entered.
    """
    visited: set[tuple[int, int]] = set()

    def files_in(folder: str, is_start: bool) -> Iterator[str]:
        absolute = f"{project.path}/{folder}"
        try:
            status = os.stat(absolute)
            with os.scandir(absolute) as scan:
                entries = {entry.name: entry for entry in scan}
        except OSError:
            return
        is_environment = "pyvenv.cfg" in entries or "conda-meta" in entries
        if (status.st_dev, status.st_ino) in visited or (is_environment and not is_start):
            return
        visited.add((status.st_dev, status.st_ino))
        prefix = "" if folder == "." else f"{folder}/"
        for name, entry in sorted(entries.items()):
            path = prefix + name
            # os.path answers False for a link to itself, where DirEntry raises.
            if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                if name != "__pycache__" and enter(path):
                    yield from files_in(path, False)
            elif not entry.is_symlink() or os.path.isfile(entry):
                yield path

    for start in outermost(starts):
        if (project.path / start).is_file():
            yield start
        else:
            yield from files_in(start, True)


def outermost(paths: Iterable[str]) -> list[str]:
    """`paths` without those that lie below another."""
    unique = list(dict.fromkeys(paths))
    return [a for a in unique if not any(a != b and is_below(a, b) for b in unique)]


def never_collected(project: Project) -> tuple[str, ...]:
    """Support and the legacy store. They mean something only beside a root."""
    return (project.settings.support, project.settings.legacy) if project.has_root else ()


def is_test_file(settings: PytestSettings, path: str) -> bool:
    return path.endswith(".py") and (is_long_file(path) or matches(settings.python_files, path))


def collectable_files(
    project: Project, settings: PytestSettings, starts: Iterable[str], skip: Iterable[str] = ()
) -> Iterator[str]:
    """The files that pytest would be shown below `starts`, as far as its settings say."""
    closed = {*never_collected(project), *skip}
    return walk(
        project,
        (start for start in starts if not any(is_below(start, folder) for folder in closed)),
        lambda folder: folder not in closed and not matches(settings.norecursedirs, folder),
    )


def package_of(project: Project, path: str) -> str | None:
    """The behaviour package that holds a file, if one does."""
    root = project.settings.root
    if not is_below(path, root) or any(is_below(path, f) for f in never_collected(project)):
        return None
    package, slash, _ = path.removeprefix(f"{root}/").partition("/")
    return package if slash else None


def has_tests_outside_root(project: Project) -> bool:
    if not project.has_root:
        return False
    settings = read_pytest_settings(project)
    doctests = ("test*.txt", *settings.option("--doctest-glob"))
    if "--doctest-modules" in settings.addopts:
        doctests += ("*.py",)
    return any(
        is_test_file(settings, path) or matches(doctests, path) or _has_own_collector(project, path)
        for path in collectable_files(
            project, settings, settings.testpaths, [project.settings.root]
        )
    )


def _has_own_collector(project: Project, path: str) -> bool:
    """Only pytest can tell what such a conftest.py collects, so it may be any file."""
    return (
        os.path.basename(path) == "conftest.py"
        and b"pytest_collect_file" in (project.path / path).read_bytes()
    )
