"""Real environments, made offline from the wheels that `make prepare-long` downloads."""

import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

REPOSITORY = Path(__file__).resolve().parents[4]
WHEELS = REPOSITORY / ".cache" / "wheels"


def use_wheels(project):
    """Have each installer that the project starts see only the downloaded wheels."""
    if not WHEELS.is_dir():
        pytest.fail("the wheels are missing: run `make prepare-long`")
    project.env |= {"UV_FIND_LINKS": WHEELS.as_uri(), "PIP_FIND_LINKS": WHEELS.as_uri()}
    project.env |= {"UV_OFFLINE": "1", "PIP_NO_INDEX": "1", "UV_CACHE_DIR": str(WHEELS / "../uv")}
    project.env.pop("PYTEST_ADDOPTS", None)  # a real environment has no stray plugins
    project.env["UV_CONFIG_FILE"] = str(Path(__file__).with_name("offline-uv.toml"))
    return project


def uv(project, *arguments):
    return project.run(find_uv_bin(), *arguments).expect(0)


def make_environment(project, folder, *requirements):
    """Return the `bin` folder of a new environment."""
    uv(use_wheels(project), "venv", "--no-project", "--python", sys.executable, folder)
    uv(project, "pip", "install", "--compile-bytecode", "--python", folder, *requirements)
    return folder / "bin"
