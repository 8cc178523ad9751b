"""What the seal adds to a lane, and replay's rate and memory: `python -m benchmarks.network`."""

from __future__ import annotations

import argparse
import hashlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import msgspec
import psutil

from benchmarks.measuring import print_table
from benchmarks.suites import CACHE, REAL, uv
from lanes.config import Project
from lanes.report.model import Report
from lanes.resources.credentials import Credentials
from lanes.resources.manifest import HttpEntry
from lanes.resources.recording import Capture, record
from lanes.resources.sets import find_set

LANES = (sys.executable, "-m", "lanes")
MITMPROXY = "mitmproxy==11.0.2"
SMALL_URL, LARGE_URL = "https://api.example.test/small", "https://api.example.test/large"
SMALL_BODY = b"x" * 200
# The same client for both servers: one kept-alive HTTPS connection through a proxy.
CLIENT = """
import http.client, os, sys, time, urllib.parse
client = http.client.HTTPSConnection(urllib.parse.urlsplit(os.environ["https_proxy"]).netloc)
client.set_tunnel("api.example.test")
for count in (20, int(sys.argv[1])):
    start = time.perf_counter()
    for _ in range(count):
        client.request("GET", "/small")
        assert len(client.getresponse().read()) == 200
print(count / (time.perf_counter() - start))
"""
# Answering from an add-on spares mitmproxy even its own replay's look-up.
ADD_ON = f"""
from mitmproxy import ctx, http
def running():
    print(ctx.master.addons.get("proxyserver").listen_addrs()[0][1], flush=True)
def request(flow):
    flow.response = http.Response.make(200, {SMALL_BODY!r})
"""


def output_of(*command: object, cwd: Path, env: dict[str, str] | None = None) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=cwd, env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def declare(project: Path, url: str, chunks: Iterable[bytes]) -> str:
    body, digest = project / "body", hashlib.sha256()
    with body.open("wb") as file:
        for chunk in chunks:
            file.write(chunk)
            digest.update(chunk)
    entry = HttpEntry(method="GET", url=url, sha256="")
    record(find_set(Project(project), None), [Capture(entry, 200, [], str(body), Credentials())])
    body.unlink()
    return digest.hexdigest()


def seal_cost(project: Path, pairs: int) -> tuple[float, float]:
    """The median seconds of an open lane, and of what sealing adds to the run next to it."""
    (project / "test_nothing.py").write_text("def test_nothing():\n    pass\n")
    seconds: dict[str, list[float]] = {"open": [], "sealed": []}
    for turn in range(pairs + 1):
        for mode in sorted(seconds, reverse=bool(turn % 2)):
            start = time.perf_counter()
            output_of(*LANES, "run", "--network", mode, cwd=project)
            seconds[mode].append(time.perf_counter() - start)
    added = [sealed - plain for plain, sealed in zip(*seconds.values(), strict=True)]
    return statistics.median(seconds["open"][1:]), statistics.median(added[1:])


def mitmproxy_rate(project: Path, requests: int) -> float:
    environment = CACHE / "environments" / "mitmproxy"
    if not (environment / "bin" / "mitmdump").exists():
        uv("venv", "--clear", "--python", sys.executable, str(environment))
        uv("pip", "install", "--python", str(environment), MITMPROXY, "bcrypt<4.1")
    (project / "add_on.py").write_text(ADD_ON)
    settings = (f"confdir={project}", "connection_strategy=lazy", "upstream_cert=false")
    command = [str(environment / "bin" / "mitmdump"), "-q", "-s", "add_on.py"]
    command += ["--listen-host", "127.0.0.1", "-p", "0", *(f"--set={pair}" for pair in settings)]
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, text=True) as proxy:
        try:
            assert proxy.stdout
            variables = {
                "https_proxy": f"http://127.0.0.1:{int(proxy.stdout.readline())}",
                "SSL_CERT_FILE": str(project / "mitmproxy-ca-cert.pem"),
            }
            client = (sys.executable, "-c", CLIENT, requests)
            return float(output_of(*client, cwd=project, env=variables))
        finally:
            proxy.terminate()


def peak_memory(project: Path, megabytes: int) -> float:
    """The replay server's peak resident megabytes, after it has served such a body."""
    digest = declare(project, LARGE_URL, (bytes([n % 256]) * 2**20 for n in range(megabytes)))
    script = f"curl -fsS {LARGE_URL} | sha256sum; read -r _ || true"
    command = [*LANES, "exec", "--network", "sealed", "--", "sh", "-c", script]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=project, text=True, **pipes) as run:
        assert run.stdout and run.stdout.readline().startswith(digest)
        (server,) = (child for child in psutil.Process(run.pid).children() if not child.children())
        status = Path(f"/proc/{server.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def compare_outcomes() -> None:
    rows = []
    for suite in REAL:
        reports = []
        for mode in ("open", "sealed"):
            options = ("--python", str(suite.environment()), "--network", mode)
            command = [*LANES, "run", *options, "--", *suite.arguments]
            shutil.rmtree(suite.path / ".lanes" / "reports", ignore_errors=True)
            subprocess.run(command, cwd=suite.path, capture_output=True)
            stored = (suite.path / ".lanes/reports/functional/report.json").read_bytes()
            reports.append(msgspec.json.decode(stored, type=Report))
        plain, sealed = ({(t.nodeid, t.outcome) for t in report.tests} for report in reports)
        differing = len({nodeid for nodeid, _ in plain ^ sealed})
        rows.append((suite.name, len(plain), differing, len(reports[1].refused)))
    print_table(("Suite", "Tests", "Outcomes that differ, sealed and open", "Refusals"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small size")
    parser.add_argument("--suites", action="store_true", help="compare real suites' outcomes")
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if arguments.suites:
        return compare_outcomes()
    pairs, requests, megabytes = (3, 200, 50) if arguments.quick else (30, 5000, 1024)
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        (project / "pyproject.toml").touch()
        lane, added = seal_cost(project, pairs)
        declare(project, SMALL_URL, [SMALL_BODY])
        client = (sys.executable, "-c", CLIENT, requests)
        ours = float(output_of(*LANES, "exec", "--network", "proxy", "--", *client, cwd=project))
        theirs = mitmproxy_rate(project, requests)
        memory = peak_memory(project, megabytes)
    rates = f"{ours / theirs:.1f}x ({ours:.0f} and {theirs:.0f} a second)"
    rows = (
        (f"Added by the seal to a {lane:.2f} s lane", f"{added * 1000:.0f} ms", "under 30 ms"),
        (f"Small HTTPS responses, against {MITMPROXY}", rates, "2x or more"),
        (f"Server's memory for a {megabytes} MiB body", f"{memory:.0f} MB", "under 100 MB"),
    )
    print_table(("Measure", "Result", "Target"), rows)


if __name__ == "__main__":
    main()
