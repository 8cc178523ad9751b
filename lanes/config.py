"""Finding the project and reading its [tool.lanes] table."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, structs

from lanes import schema
from lanes.errors import UsageError
from lanes.lint.settings import LintSettings
from lanes.services.settings import RuntimeSettings, ServiceSettings, SetupSettings, Text, Variable
from lanes.state import State

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_WORKERS = 512
MAX_TOML_BYTES = 4 << 20
PROJECT_SIGNS = (
    *("pyproject.toml", "setup.py", "setup.cfg", "noxfile.py", "tox.ini", "tox.toml"),
    *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tests/functional", ".git"),
)

NetworkMode = Literal["auto", "sealed", "proxy", "open"]
Workers = Annotated[int, Meta(ge=0, le=MAX_WORKERS)] | Literal["auto"]
Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_-]*\Z", max_length=64)]


class SharedSettings(schema.Table, frozen=True):
    """Keys that may stand at the top or in a lane. None means "not set here"."""

    timeout: Annotated[float, Meta(ge=0, le=1e7)] | None = None
    workers: Workers | None = None
    network: NetworkMode | None = None
    allow: tuple[str, ...] | None = None
    resources: str | None = None
    scheduler: Literal["lanes", "spawn", "xdist"] | None = None


class LaneSettings(SharedSettings, frozen=True):
    description: str | None = None
    paths: tuple[Text, ...] = ()
    markers: str = ""
    long: bool = False
    args: tuple[Text, ...] = ()
    env: dict[Variable, Text] = {}  # noqa: RUF012 - msgspec copies it
    opt_in: Variable | None = None
    before: tuple[Text, ...] = ()
    runtimes: tuple[str, ...] = ()
    services: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()
    model_cache_env: Variable | None = None


class Settings(SharedSettings, frozen=True):
    root: Text = "tests/functional"
    support: Text = ""  # <root>/internal/support
    legacy: Text = "tests/functional_test"
    legacy_shims: tuple[str, ...] = ()
    long_marker: Annotated[str, Meta(pattern=r"^[A-Za-z]\w*\Z")] = "functionallong"
    install: tuple[Text, ...] = ()
    registry: str | None = None
    lint: LintSettings = LintSettings()
    lane: dict[Name, LaneSettings] = {}  # noqa: RUF012
    runtime: dict[Name, RuntimeSettings] = {}  # noqa: RUF012
    service: dict[Name, ServiceSettings] = {}  # noqa: RUF012
    setup: dict[Name, SetupSettings] = {}  # noqa: RUF012


class Project:
    """A project folder and its settings, whose paths are normalised and relative to it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.state = State(path)
        self.pyproject = read_toml(path / "pyproject.toml")
        table = tool_table(self.pyproject, "lanes")
        settings = schema.convert(
            {} if table is None else table,
            Settings,
            source=str(path / "pyproject.toml"),
            key="tool.lanes",
        )
        self.settings = structs.replace(
            settings,
            root=self.inside(settings.root, "tool.lanes.root"),
            support=self.inside(
                settings.support or f"{settings.root}/internal/support", "tool.lanes.support"
            ),
            legacy=self.inside(settings.legacy, "tool.lanes.legacy"),
        )
        self.has_root = (path / self.settings.root).is_dir()
        if not self.has_root and self.settings.root != Settings().root:
            raise self.error("tool.lanes.root", f"{settings.root!r} is not a folder. Correct it.")

    def inside(self, path: str, key: str) -> str:
        relative = os.path.relpath(self.path / path.replace("\\", "/"), self.path)
        if relative.split("/")[0] == "..":
            raise self.error(key, f"{path!r} is outside the project. Give a path below it.")
        return relative

    def error(self, key: str, message: str) -> UsageError:
        return UsageError(f"{self.path / 'pyproject.toml'}: {key}: {message}")


def find_project(start: Path | None = None) -> Project:
    """The nearest project at or above `start`, which is the current folder by default."""
    start = start or Path.cwd()
    nearest = None
    for folder in (start, *start.parents):
        if (folder / "pyproject.toml").is_file():
            # A tests/pytest.ini, say, does not hide the configured project around it.
            if nearest and tool_table(read_toml(folder / "pyproject.toml"), "lanes") is None:
                break
            return Project(folder)
        if not nearest and any((folder / sign).exists() for sign in PROJECT_SIGNS):
            nearest = folder
        if (folder / ".git").exists():
            break
    return Project(nearest or start)


def tool_table(pyproject: dict[str, Any], name: str) -> Any:
    tools = pyproject.get("tool")
    return tools.get(name) if isinstance(tools, dict) else None


def read_toml(path: Path) -> dict[str, Any]:
    """A missing file reads as empty."""
    try:
        if path.stat().st_size > MAX_TOML_BYTES:
            raise UsageError(f"{path}: larger than {MAX_TOML_BYTES >> 20} MiB. Make it smaller.")
        text = path.read_bytes().decode()
        if text.startswith("\ufeff"):  # pytest and pip refuse it too, less clearly
            raise UsageError(
                f"{path}: line 1: TOML forbids a byte-order mark. Save it as UTF-8 without one."
            )
    except FileNotFoundError:
        return {}
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}: line {line}: not UTF-8. Save the file as UTF-8.") from None
    return parse_toml(path, text)


def parse_toml(path: Path, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except ValueError as error:  # also a number too long for Python
        raise UsageError(f"{path}: invalid TOML: {error}. Correct that line.") from None
    except RecursionError:
        raise UsageError(f"{path}: values are nested too deeply. Flatten them.") from None
