"""Projects whose lanes own the toy server."""

import contextlib
import hashlib
import json
import textwrap
from pathlib import Path

import psutil

SERVER = Path(__file__).with_name("toy_server.py")
PRELUDE = """\
import os, time, urllib.request
from pathlib import Path
import pytest

def get(variable, path="/"):
    with urllib.request.urlopen(f"http://{os.environ[variable]}{path}") as response:
        return response.read().decode()

"""
GREETS = 'def test_it(): assert get("WEB_ADDRESS") == "web"'


def toy(name="web", *habits, keys=""):
    command = json.dumps(["{python}", "toy_server.py", name, "{port}", *habits])
    return (
        f"[tool.lanes.service.{name}]\ncommand = {command}\n"
        f'address-env = "{name.upper()}_ADDRESS"\n{textwrap.dedent(keys)}\n'
    )


def arrange(project, tables, tests=GREETS, lane='services = ["web"]', name="functional"):
    project.env["TOY_PROJECT"] = str(project.path)
    return project.write(
        {
            "pyproject.toml": f"[tool.lanes.lane.{name}]\n{lane}\n{textwrap.dedent(tables)}",
            "toy_server.py": SERVER.read_bytes(),
            "tests/it_test.py": PRELUDE + textwrap.dedent(tests),
        }
    )


def events(project):
    return project.read("events").splitlines() if (project.path / "events").exists() else []


def survivors(project):
    """The command of each live process that descends from a run of this project."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get("TOY_PROJECT") == str(project.path):
                found.append(process.cmdline())
    return found


def evidence(project, lane="functional"):
    entries = project.report(lane)["evidence"]
    return {(entry["name"], Path(entry["path"]).name): entry["sha256"] for entry in entries}


def digest_of(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def write_program(project, name, text):
    project.write({name: text})
    (project.path / name).chmod(0o755)
    return project.path / name
