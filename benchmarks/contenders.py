"""The suites that `runners` times, and the command with which each runner runs them."""

from __future__ import annotations

import dataclasses
import json
import subprocess
from pathlib import Path
from typing import NamedTuple

from benchmarks.measuring import trivial_suite, write_files
from benchmarks.suites import CACHE, PYTEST, REPOSITORY, Suite, make_environment, uv

LANES, FIRST, NOX_LANES = "lanes run", "lanes run, no history", "nox -s functional"
SERIAL, XDIST, NOX_REUSE = "pytest", "pytest -n 2", "nox -r"
PEERS = ("cito", "pytest-rs")

SLOW_TAIL = "import time\ndef test_slow():\n    time.sleep(2)\n"
GENERATED = {
    "10 tests": trivial_suite(2, 5),
    "5,000 tests": trivial_suite(50, 100),
    "slow tail": {
        **{
            name: f"import time\n{text}".replace("assert", "time.sleep(0.01); assert")
            for name, text in trivial_suite(20, 10).items()
        },
        "tests/functional/z/z_test.py": SLOW_TAIL,
    },
    "50,000 tests": trivial_suite(500, 100),
}
NOXFILE = """import lanes.nox, nox
lanes.nox.register()
@nox.session(venv_backend="uv")
def plain(session):
    session.install("-e", ".", *{packages!r})
    session.run("pytest", "-n", "2", *session.posargs)
"""


class Race(NamedTuple):
    name: str
    folder: Path
    python: Path
    arguments: tuple[str, ...]
    commands: dict[str, list[object]]


def tools_folder() -> Path:
    return CACHE / "environments" / "tools" / "bin"


def install_tools(python: str, name: str = "tools") -> Path:
    """Lanes as a user has it, not editable, beside nox and tox. Returns their `bin` folder."""
    tools = make_environment(name, python, "--compile-bytecode", f"{REPOSITORY}[tox]", "tox-uv")
    again = ["--reinstall-package", "nox-lanes", "--no-deps", "--compile-bytecode"]
    uv("pip", "install", "--python", str(tools), *again, str(REPOSITORY))
    return tools.parent


def _bare(tools: Path, python: Path, arguments: tuple[str, ...]) -> dict[str, list[object]]:
    pytest = python.with_name("pytest")
    lanes = [tools / "lanes", "run", "--python", python, "--", *arguments]
    return {
        SERIAL: [pytest, *arguments],
        XDIST: [pytest, "-n", "2", *arguments],
        "worksteal": [pytest, "-n", "2", "--dist", "worksteal", *arguments],
        FIRST: lanes,
        LANES: lanes,
    }


def generated_race(name: str, tools: Path, base: str) -> Race:
    folder = CACHE / "generated" / name.replace(" ", "-").replace(",", "")
    write_files(folder, {"pyproject.toml": "[tool.pytest.ini_options]\n", **GENERATED[name]})
    python = make_environment("generated", base)
    return Race(name, folder, python, (), _bare(tools, python, ()))


def real_race(suite: Suite, tools: Path, base: str, with_all: bool) -> Race:
    suite = dataclasses.replace(suite, shelf="races")
    version = subprocess.check_output([base, "-V"], text=True).split()[1]
    folder, packages = suite.fetch(), [*PYTEST, *suite.packages]
    if "[tool.lanes]" not in (settings := (folder / "pyproject.toml").read_text()):
        write_files(
            folder,
            {"pyproject.toml": f"{settings}\n[tool.lanes]\ninstall = {json.dumps(packages)}\n"},
        )
        (folder / "uv.lock").unlink(
            missing_ok=True
        )  # so that every contender has the same packages
    python = suite.environment("cito==0.3.0", python=base, label="-race")
    commands = _bare(tools, python, suite.arguments)
    if with_all:
        tox_ini = (
            f"[testenv:plain]\npackage = editable\ndeps =\n  {(chr(10) + '  ').join(packages)}\n"
        )
        tox_ini += "commands = pytest -n 2 {posargs}\n"
        write_files(folder, {"race.py": NOXFILE.format(packages=packages), "race.ini": tox_ini})
        nox, rest = [tools / "nox", "-f", "race.py"], ["--", *suite.arguments]
        commands |= {
            NOX_LANES: [*nox, "-s", "functional", *rest],
            NOX_REUSE: [*nox, "-r", "-s", "plain", *rest],
            "nox -R": [*nox, "-R", "-s", "plain", *rest],
            "tox-uv": [tools / "tox", "-c", "race.ini", "-e", "plain", *rest],
            "cito": [
                python.with_name("cito"),
                "run",
                "-n",
                "2",
                "--warm",
                "--python",
                python,
                *suite.arguments,
            ],
        }
        if version.startswith("3.13."):
            own = suite.environment("pytest-rs==0.0.12", python=base, label="-rs")
            commands["pytest-rs"] = [own.with_name("pytest-rs"), "-n", "2", *suite.arguments]
    return Race(suite.name, folder, python, suite.arguments, commands)
