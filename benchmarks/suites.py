"""Third-party test suites, downloaded when needed, each with an environment of its own."""

from __future__ import annotations

import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

REPOSITORY = Path(__file__).resolve().parent.parent
CACHE = REPOSITORY / ".cache" / "bench"
PYTEST = ("pytest==9.2.0", "pytest-xdist==3.9.0")
_SECTION = re.compile(r"^\[(tool[.:])?pytest\b", re.MULTILINE)


@dataclass(frozen=True)
class Suite:
    name: str
    version: str
    packages: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    shelf: str = "suites"
    """Another shelf gives a separate copy, for a benchmark that adds files to the suite."""

    @property
    def path(self) -> Path:
        return CACHE / self.shelf / self.name

    def fetch(self) -> Path:
        """Unpack the sdist, once."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not self.path.exists():
            with tempfile.TemporaryDirectory(dir=self.path.parent) as folder:
                download = ["download", "-q", "--no-deps", "--no-binary", self.name, "-d", folder]
                uv("tool", "run", "pip", *download, f"{self.name}=={self.version}")
                (archive,) = Path(folder).iterdir()
                subprocess.run(["tar", "--no-same-owner", "-xf", archive], cwd=folder, check=True)
                archive.unlink()
                shutil.move(next(Path(folder).iterdir()), self.path)
        settings = [self.path / name for name in ("pyproject.toml", "tox.ini", "setup.cfg")]
        if not any(file.exists() and _SECTION.search(file.read_text()) for file in settings):
            (self.path / "pytest.ini").touch()  # or it would get this repository's settings
        return self.path

    def environment(self, *extra: str, python: str = sys.executable, label: str = "") -> Path:
        """The interpreter of an environment with the project, pytest, xdist and `extra`."""
        project = ("-e", str(self.fetch()))
        return make_environment(self.name + label, python, *project, *self.packages, *extra)


REAL = (
    Suite("jinja2", "3.1.6", ("trio",)),
    Suite("click", "8.5.1"),
    Suite("networkx", "3.6.1", ("numpy", "scipy", "pandas"), ("networkx/classes",)),
    Suite("attrs", "26.2.0", ("hypothesis", "cloudpickle", "pympler")),
    Suite("pygments", "2.21.1", ("wcag-contrast-ratio",)),
)
UNTUNED = (
    Suite("more-itertools", "10.8.0"),
    Suite("sqlparse", "0.6.1"),
    Suite("marshmallow", "4.0.1", ("simplejson",)),
)
"""Never looked at while tuning, so they show what a new project gets."""


def make_environment(name: str, python: str, *requirements: str) -> Path:
    folder = CACHE / "environments" / name
    interpreter = folder / "bin" / "python"
    if not any(word.startswith("pytest-rs") for word in requirements):  # it replaces pytest's files
        requirements = (*PYTEST, *requirements)
    stamp, wanted = folder / "installed.txt", "\n".join((python, *requirements))
    if not stamp.exists() or stamp.read_text() != wanted:
        uv("venv", "--clear", "--python", python, str(folder))
        uv("pip", "install", "--python", str(interpreter), *requirements)
        stamp.write_text(wanted)
    return interpreter


def uv(*arguments: str) -> None:
    subprocess.run([find_uv_bin(), "--quiet", *arguments], check=True)


def find_python(version: str) -> str | None:
    pyenv = sorted(Path.home().glob(f".pyenv/versions/{version}.*/bin/python"))
    if pyenv:
        return str(pyenv[-1])
    command = [find_uv_bin(), "python", "find", "--system", version]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
