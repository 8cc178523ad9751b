"""However and whenever a run ends, no process or port outlives it."""

import os
import random
import re
import signal
import socket
import time

import pytest

from tests.functional.internal.support.projects import finish, wait_until
from tests.functional.services.toys import arrange, events, survivors, toy

pytestmark = pytest.mark.functionallong

RUNS_PER_MODE = 25
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGKILL)


def ports_in_logs(project):
    logs = project.path.glob(".lanes/reports/functional/services/*.log")
    return {
        int(port) for log in logs for port in re.findall(r"listening on (\d+)", log.read_text())
    }


@pytest.mark.parametrize("network", ["open", "sealed"])
def test_runs_ended_at_random_leave_nothing(project, tmp_path, network):
    web = toy("web", "daemon", keys='needs = ["db"]\nstop-timeout = 0.3')
    db = toy("db", "stubborn", keys='stop-timeout = 0.3\nready = { command = ["true"] }')
    arrange(project, web + db, "def test_it(): time.sleep(0.2)")
    project.env["TMPDIR"] = str(tmp_path)
    began = time.monotonic()
    project.lanes("run", "--network", network).expect(0)
    whole_run = time.monotonic() - began
    chance = random.Random(network)

    for number in range(RUNS_PER_MODE):
        run = project.start_lanes("run", "--network", network, start_new_session=True)
        time.sleep(whole_run * (number + chance.random()) / RUNS_PER_MODE)
        send = chance.choice([os.kill, os.killpg])
        send(run.pid, SIGNALS[number % len(SIGNALS)])
        finish(run, timeout=60)

        wait_until(lambda: not survivors(project), timeout=20)
        for port in ports_in_logs(project) if network == "open" else ():
            socket.create_server(("127.0.0.1", port)).close()

    assert events(project).count("web started") > 5, "too few runs got as far as their services"
