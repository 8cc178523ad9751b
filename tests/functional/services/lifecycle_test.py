"""A service starts once, is ready before any test, and ends with the run."""

import os
import re
import signal
import sys
import time

import pytest

from tests.functional.internal.support.projects import finish, wait_until
from tests.functional.services.toys import arrange, digest_of, events, evidence, survivors, toy

WAITS = """
    def test_it():
        Path("testing").touch()
        time.sleep(200)
"""


def test_one_service_serves_every_worker_and_leaves_evidence(project):
    tests = """
        @pytest.mark.parametrize("n", range(4))
        def test_it(n):
            assert get("WEB_ADDRESS") == f"at {os.environ['WEB_ADDRESS']} {{port}} ${{port}}"
            assert "GREETING" not in os.environ
    """
    own = 'env = { GREETING = "at {address} {{port}} ${port}" }\nmodels = ["weights"]'
    arrange(project, toy(keys=own), tests).write({"weights/a.bin": "1", "weights/b.bin": "2"})
    git = ("git", "-c", "user.name=t", "-c", "user.email=t@example.test")
    project.run(*git, "init").expect(0)
    project.run(*git, "commit", "--allow-empty", "-m", "Begin").expect(0)

    project.lanes("run", "-n", "2").expect(0)

    assert events(project) == ["web started", "web listens", "web TERM"]
    report = project.report()
    (span,) = report["services"]
    assert 0 <= span["start"] < span["ready"] < span["stop"]
    assert "is listening on" in project.read(f".lanes/reports/functional/{span['log']}")
    assert report["commit"] == project.run(*git, "rev-parse", "HEAD").stdout.strip()
    assert evidence(project) == {
        ("web", os.path.basename(sys.executable)): digest_of(sys.executable),
        ("web file", "toy_server.py"): digest_of(project.path / "toy_server.py"),
        ("web model", "a.bin"): digest_of(project.path / "weights/a.bin"),
        ("web model", "b.bin"): digest_of(project.path / "weights/b.bin"),
    }


@pytest.mark.parametrize(
    "ready",
    [
        "{ tcp = true }",
        "{ log = '^web is listening on \\d+$' }",
        """{ command = ["{python}", "-c", "import socket; socket.create_connection(('{host}', {port}))"] }""",
    ],
    ids=["tcp", "log", "command"],
)
def test_tests_wait_for_a_slow_service(project, ready):
    arrange(project, toy("web", "slow", keys=f"ready = {ready}"))

    project.lanes("run").expect(0)

    (span,) = project.report()["services"]
    assert span["ready"] - span["start"] >= 0.3


def test_an_open_port_is_not_enough_for_an_http_check(project):
    tests = 'def test_it(): assert Path("web.loaded").exists()'
    arrange(project, toy("web", "loads", keys='ready = { http = "/health" }'), tests)

    project.lanes("run").expect(0)

    assert "503" in project.read(".lanes/reports/functional/services/web.log")


def test_services_start_side_by_side_or_after_those_they_need(project):
    web = toy("web", keys='needs = ["db", "queue"]\nenv = { GREETING = "{env:DB_ADDRESS}" }')
    tests = 'def test_it(): assert get("WEB_ADDRESS") == os.environ["DB_ADDRESS"]'
    arrange(project, web + toy("db", "meets-queue", "slow") + toy("queue", "meets-db"), tests)

    project.lanes("run").expect(0)

    seen = events(project)
    assert seen[4:7] == ["web started", "web listens", "web TERM"]
    assert sorted(seen[7:]) == ["db TERM", "queue TERM"]


def test_an_early_exit_ends_the_run_with_the_end_of_the_log(project):
    table = """
        [tool.lanes.service.bad]
        command = ["sh", "-c", "seq 1000 1100; echo '::error::no such model'; exit 4"]
    """
    arrange(
        project,
        table.replace("    ", "") + toy("web", "meets-nobody"),
        lane='services = ["web", "bad"]',
    )

    result = project.lanes("run")

    result.expect(3, "'bad' exited with status 4 before it was ready", "| ::error::no such model")
    assert "| 1100" in result.output and "| 1000" not in result.output
    assert project.report()["exit_code"] == 3
    assert project.outcomes() == {}
    assert survivors(project) == []


@pytest.mark.parametrize(
    ("ready", "reason"),
    [
        ('http = "/health"', "GET /health on port"),
        ('log = "never"', "no line of its log matches 'never'"),
        ('command = ["sleep", "200"]', "the check command did not finish"),
    ],
)
def test_a_service_that_never_gets_ready_is_stopped(project, ready, reason):
    arrange(project, toy("web", "sick", keys=f"ready = {{ {ready} }}\nready-timeout = 0.5"))

    project.lanes("run").expect(3, "'web' was not ready after 0.5 s", reason)

    assert survivors(project) == []


@pytest.mark.parametrize("then", ["time.sleep(600)", "time.sleep(0.05)"], ids=["mid-run", "last"])
def test_a_death_fails_the_run_even_if_no_test_notices(project, then):
    tests = f"""
        def test_it():
            with pytest.raises(OSError):
                get("WEB_ADDRESS", "/die")
            {then}
    """
    arrange(project, toy("web", "daemon"), tests)

    project.lanes("run").expect(3, "'web' exited with status 7 during the run", "| out of memory")

    assert project.report()["exit_code"] == 3
    assert survivors(project) == []


def test_the_whole_tree_gets_term_and_then_kill_after_a_failure(project):
    table = toy("web", "stubborn", "daemon", keys="stop-timeout = 1")
    arrange(project, table, "def test_it(): assert False")

    project.lanes("run", "--network", "open").expect(1)

    assert {"web TERM", "web daemon TERM"} <= set(events(project))
    assert survivors(project) == []


@pytest.mark.parametrize("network", ["open", "sealed"])
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_an_interrupted_run_stops_its_services_gently(project, name, network):
    arrange(project, toy(), WAITS)
    run = project.start_lanes("run", "--network", network, start_new_session=True)
    wait_until((project.path / "testing").exists)

    os.killpg(run.pid, getattr(signal, name))

    finish(run).expect(130)
    assert events(project) == ["web started", "web listens", "web TERM"]
    assert survivors(project) == []


def test_a_second_interrupt_does_not_wait_for_a_stubborn_service(project):
    arrange(project, toy("web", "stubborn", keys="stop-timeout = 600"), WAITS)
    run = project.start_lanes("run")
    wait_until((project.path / "testing").exists)
    run.send_signal(signal.SIGINT)
    wait_until(lambda: "web TERM" in events(project))
    time.sleep(0.3)  # any sooner, it would count as an echo of the first

    run.send_signal(signal.SIGINT)

    finish(run).expect(130)
    assert survivors(project) == []


def test_a_killed_run_still_sends_term_first(project):
    arrange(project, toy("web", "stubborn"), WAITS)
    run = project.start_lanes("run", "--network", "open", start_new_session=True)
    wait_until((project.path / "testing").exists)

    os.killpg(run.pid, signal.SIGKILL)

    finish(run)
    wait_until(lambda: not survivors(project))
    assert events(project)[-1] == "web TERM"


@pytest.mark.parametrize("network", ["open", "sealed"])
def test_two_runs_own_the_same_service_at_once(project, network):
    tests = """
        def test_it():
            Path(f"arrived-{os.environ['WHO']}").touch()
            while len(list(Path().glob("arrived-*"))) < 2:
                time.sleep(0.01)
            assert get("WEB_ADDRESS", "/" + os.environ["WHO"]) == os.environ["WHO"]
    """
    arrange(project, toy(keys='env = { GREETING = "{env:WHO}" }'), tests)

    runs = [project.start_lanes("run", "--network", network, env={"WHO": who}) for who in "ab"]

    for run in runs:
        finish(run).expect(0)
    log = project.read(".lanes/reports/functional/services/web.log")
    assert log.count("is listening") == log.count("GET /") == 1


def test_a_lane_that_names_no_service_loads_none_of_the_machinery(project):
    arrange(project, toy(), "def test_it(): pass", lane="")

    result = project.run(sys.executable, "-X", "importtime", "-m", "lanes", "run").expect(0)

    assert set(re.findall(r"lanes\.services\.(\w+)", result.stderr)) == {"settings", "step"}
    assert events(project) == []
