"""A digest of everything that an environment was built from."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from lanes.config import Project, read_toml
from lanes.environments.declared import declared_in
from lanes.environments.recipe import Wanted, find_uv_lock, is_package
from lanes.requirements import REQUIREMENTS

_BUILD_FILES = (
    *("setup.py", "setup.cfg", "uv.toml", "poetry.lock", "*requirements*.txt", "*constraints*.txt"),
    *("requirements/*.txt", "test*/requirements.txt", "dev/requirements.txt"),
)
_VERSION_FILES = ("__init__.py", "__about__.py", "_version.py", "version.py", "VERSION")
_TOOLS_THAT_INSTALL_NOTHING = {
    "lanes",
    "pytest",
    "coverage",
    "ruff",
    "mypy",
    "black",
    "isort",
    "tox",
}
_NATIVE_SOURCE = re.compile(
    r".*(\.([ch](c|pp|xx)?|pyx|px[di]|rs|f\d*|build)|Cargo\.\w+|CMakeLists\.txt)"
)
_INCLUDE = re.compile(
    rb"^\s*(?:-[rc]|--requirement|--constraint)[\s=]*(.+?)\s*(?:\s#.*)?$", re.MULTILINE
)
_NOT_SOURCE = ("__pycache__", "build", "dist", "target", "node_modules")
_VARIABLE = re.compile(
    r"UV_.*(INDEX|LINKS|CONSTRAINT|OVERRIDE|RESOLUTION|PRERELEASE|NEWER|CONFIG|DEV|GROUP|SOURCES)"
)
_LIST_OF_REQUIREMENTS = re.compile(r"(?<![\w./-])[\w./-]+\.(?:txt|in|pip)\b")


def digest(project: Project, wanted: Wanted, environment: Path) -> str:
    """It covers the environment's own list of packages too, so a change by hand is noticed."""
    own = project.settings.install
    variables = sorted(item for item in os.environ.items() if _VARIABLE.match(item[0]))
    words = [re.sub(r"^(--[\w-]+[= ]|-[rcb] ?)", "", word) for word in own]
    named = [project.path / w for w in (*words, *(w for _, v in variables for w in v.split()))]
    facts: list[object] = [
        (str(project.path), wanted, own, REQUIREMENTS),
        variables,
        *_contents([*named, find_uv_lock(project)], set()),
        *_build_inputs(project.path),
    ]
    for metadata in installed(environment):
        facts += [metadata.name, *_local_source(metadata)]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def installed(environment: Path) -> list[Path]:
    return sorted(environment.glob("lib/*/site-packages/*.dist-info"))


def local_origin(metadata: Path) -> tuple[Path, bool] | None:
    """The folder or archive that a package was installed from, and whether it is editable."""
    try:
        origin = json.loads((metadata / "direct_url.json").read_bytes())
    except (OSError, ValueError):
        return None
    url = urlsplit(origin["url"])
    if url.scheme != "file" or "vcs_info" in origin:
        return None
    return Path(unquote(url.path)), origin.get("dir_info", {}).get("editable", False)


def _local_source(metadata: Path) -> Iterator[object]:
    if not (origin := local_origin(metadata)):
        return
    source, is_editable = origin
    if not is_editable:  # it was copied, so any change to it counts
        yield from map(_identity, [source] if source.is_file() else _files(source))
        return
    yield from _build_inputs(source)
    if b"-none-any" not in (metadata / "WHEEL").read_bytes():
        yield from (_identity(f) for f in _files(source) if _NATIVE_SOURCE.fullmatch(f.name))


def _build_inputs(folder: Path) -> Iterator[object]:
    pyproject = read_toml(folder / "pyproject.toml")
    declared = declared_in(folder, pyproject)
    tools = {
        k: v for k, v in pyproject.pop("tool", {}).items() if k not in _TOOLS_THAT_INSTALL_NOTHING
    }
    yield pyproject, tools, is_package(folder, declared)
    yield from _contents((f for glob in _BUILD_FILES for f in sorted(folder.glob(glob))), set())
    # A build may read its dependencies from any file that it names.
    scripts = filter(Path.is_file, (folder / "setup.py", folder / "setup.cfg"))
    text = " ".join([repr(tools), *(script.read_text("utf-8", "replace") for script in scripts)])
    names = sorted(set(_LIST_OF_REQUIREMENTS.findall(text)))
    beside = [folder, *(p for p in sorted(folder.glob("[!.]*")) if p.name in text and p.is_dir())]
    yield from _contents((parent / name for parent in beside for name in names), set())
    if not declared.project or "version" in declared.project.dynamic:
        for glob in (f"{above}{name}" for above in ("", "*/", "src/*/") for name in _VERSION_FILES):
            for file in filter(Path.is_file, sorted(folder.glob(glob))):
                yield re.findall(rb"(?im)^(?:_*version_*\s*[:=]|\d).*", file.read_bytes())


def _contents(files: Iterable[Path | None], seen: set[str]) -> Iterator[object]:
    """Each file's digest, and those of the requirement files that it includes."""
    for file in files:
        if file and os.path.isfile(file) and (real := os.path.realpath(file)) not in seen:
            seen.add(real)
            content = file.read_bytes()
            yield real, hashlib.sha256(content).digest()
            if file.suffix not in (".py", ".lock", ".toml", ".cfg", ".whl"):
                names = _INCLUDE.findall(content.removeprefix(b"\xef\xbb\xbf"))
                yield from _contents(
                    (file.parent / os.fsdecode(name.strip(b"'\"")) for name in names), seen
                )


def _files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(
            name
            for name in folders
            if not (name.startswith(".") or name.endswith(".egg-info") or name in _NOT_SOURCE)
            and not os.path.exists(f"{parent}/{name}/pyvenv.cfg")
        )
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def _identity(file: Path) -> object:
    status = file.lstat()
    return str(file), status.st_size, status.st_mtime_ns
