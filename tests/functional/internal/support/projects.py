"""Throwaway user projects, and the real `lanes` command run in them."""

import json
import os
import subprocess
import sys
import textwrap
import time

# What the run around this test sets, which a user's shell would not have.
OUTER_PREFIXES = (
    "LANES_",
    "PYTEST_",
    "COV_CORE_",
    "COVERAGE_",
    "GITHUB_",
    "TEST_RESOURCE_",
    "TOX_",
)
OUTER_NAMES = {
    "CI",
    "PYTHONPATH",
    "PYTHONHASHSEED",
    "FORCE_COLOR",
    "MAKEFLAGS",
    "MAKELEVEL",
    "ARGS",
}

# Our other dependencies bring these along, and each run would take a quarter longer to load them.
STRAY_PLUGINS = ("anyio", "huggingface_hub", "hypothesispytest", "platformdirs")


class Result:
    def __init__(self, completed):
        self.code = completed.returncode
        self.stdout = completed.stdout
        self.stderr = completed.stderr
        self.output = completed.stdout + completed.stderr

    def expect(self, code, *texts):
        """Assert the exit code, and that each text was printed."""
        assert self.code == code, f"exit {self.code}, not {code}:\n{self.output}"
        for text in texts:
            assert text in self.output, f"{text!r} is not in:\n{self.output}"
        return self


class Project:
    def __init__(self, path):
        self.path = path
        self.env = {
            name: value
            for name, value in os.environ.items()
            if name not in OUTER_NAMES and not name.startswith(OUTER_PREFIXES)
        }
        self.env["PYTEST_ADDOPTS"] = " ".join(f"-p no:{name}" for name in STRAY_PLUGINS)
        self.write({"pyproject.toml": ""})

    def write(self, files):
        """Write {relative path: text or bytes}. Text is dedented."""
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                content = textwrap.dedent(content).removeprefix("\n").encode()
            path.write_bytes(content)
        return self

    def read(self, name):
        return (self.path / name).read_text(encoding="utf-8")

    def start(self, *command, env=None, cwd=".", **popen):
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        return subprocess.Popen(
            [str(word) for word in command],
            cwd=self.path / cwd,
            env={**self.env, **(env or {})},
            encoding="utf-8",
            errors="replace",
            **{**streams, **popen},
        )

    def run(self, *command, timeout=240, **options):
        return finish(self.start(*command, **options), timeout)

    def start_lanes(self, *arguments, **options):
        return self.start(sys.executable, "-m", "lanes", *arguments, **options)

    def lanes(self, *arguments, **options):
        return self.run(sys.executable, "-m", "lanes", *arguments, **options)

    def report(self, lane="functional"):
        return json.loads(self.read(f".lanes/reports/{lane}/report.json"))

    def outcomes(self, lane="functional"):
        """{node id without its folder: outcome} of the lane's last run."""
        tests = self.report(lane)["tests"]
        assert len({test["nodeid"] for test in tests}) == len(tests), "a test is reported twice"
        outcomes = {}
        for test in tests:
            path, separator, name = test["nodeid"].partition("::")
            outcomes[os.path.basename(path) + separator + name] = test["outcome"]
        return outcomes


def finish(process, timeout=240):
    try:
        stdout, stderr = process.communicate(timeout=timeout)
    finally:
        process.kill()
    return Result(subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr))


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value
