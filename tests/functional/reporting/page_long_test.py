"""report.html in a real Chromium."""

import html
import json
import os
import re
import shutil

import pytest

from lanes.report import html as page
from lanes.report import model
from tests.functional.reporting.hostile import HOSTILE_SUITE, HOSTILE_TEXT

pytestmark = pytest.mark.functionallong

QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking"


def evaluate(project, content, script):
    """Open the page, run `script` in it, and return what that returns."""
    chromium = shutil.which("chromium") or pytest.fail("install Chromium, as .ci/run does")
    probe = f"<script>document.body.textContent = JSON.stringify((() => {{ {script} }})())</script>"
    project.write({"probe.html": content + probe.encode()})
    flags = [*QUIET.split(), "--disable-component-update", "--disable-sync", "--no-proxy-server"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={project.path}/profile"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    url = (project.path / "probe.html").as_uri()
    dom = project.run(chromium, "--headless", *flags, "--dump-dom", url).expect(0).stdout
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))


def test_names_and_output_stay_text(project):
    project.write(HOSTILE_SUITE).lanes("run").expect(1)
    content = (project.path / ".lanes/reports/functional/report.html").read_bytes()
    title, images, failures = evaluate(
        project,
        content,
        "return [document.title, document.images.length, failures.textContent]",
    )
    assert (title, images) == ("functional failed", 0)
    assert failures.count(HOSTILE_TEXT) >= 2


def test_search_and_every_section_with_fifty_thousand_tests(project):
    tests = [
        model.TestResult(f"a.py::test[{n}]", "passed", 0.001, worker=f"gw{n % 2}", start=n / 1e4)
        for n in range(50_000)
    ]
    tests[7].duration, tests[9].flaky, tests[9].details = 4.0, True, "a needle"
    report = model.Report(
        lane="functional",
        started=0,
        duration=6,
        tests=tests,
        refused=[model.Refusal("GET", "https://api.example.test/x", "a.py::test[1]")],
        evidence=[model.Evidence("llama", "/bin/llama", "ab" * 32)],
        services=[model.ServiceSpan("llama", 0, 1, 6)],
        slow=[model.SlowStep("setup", "database", 3.5, "conftest.py", 4, ".")],
    )
    sections, rows, timeline, found = evaluate(
        project,
        page.render(report),
        """
        const all = (selector) => [...document.querySelectorAll(selector)];
        const rows = all("tr").length, search = document.querySelector("input");
        search.value = "NEEDLE";
        search.dispatchEvent(new Event("input"));
        return [all("section").map((s) => s.id), rows, all("#timeline .code").map((n) => n.textContent),
                all("#tests tbody summary").map((n) => n.textContent)];
        """,
    )
    assert sections == [
        "failures",
        "timeline",
        "refused",
        "long",
        "slowest",
        "fixtures",
        "evidence",
        "tests",
    ]
    assert rows < 200
    assert timeline == ["gw0", "gw1", "llama"]
    assert found == ["a.py::test[9]"]
