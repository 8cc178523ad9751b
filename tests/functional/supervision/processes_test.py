import fcntl
import os
import pty
import select
import signal
import subprocess
import termios
import time

import psutil
import pytest

from tests.functional.internal.support.projects import finish, wait_until

WAITING = """
    import pathlib, subprocess, time, pytest
    @pytest.fixture(scope="session")
    def server():
        yield
        pathlib.Path("tearing").touch()
        time.sleep({teardown})
        pathlib.Path("torn").touch()
    def test_first(): pass
    def test_waits(server):
        subprocess.Popen(["sleep", "600"], start_new_session=True)
        pathlib.Path("waiting").touch()
        time.sleep(600)
"""
NETWORKS = ["sealed", "open"]


def start_waiting(project, *arguments, teardown=0.3):
    project.write({"a_test.py": WAITING.format(teardown=teardown)})
    process = project.start_lanes("run", *arguments, start_new_session=True)
    wait_until((project.path / "waiting").exists)
    return process, psutil.Process(process.pid).children(recursive=True)


def are_gone(processes):
    def is_alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(map(is_alive, processes))


@pytest.mark.parametrize(
    ("send", "number", "arguments"),
    [
        (os.killpg, signal.SIGINT, []),
        (os.kill, signal.SIGTERM, []),
        (os.killpg, signal.SIGTERM, ["--network", "open"]),
        (os.kill, signal.SIGINT, ["-n", "0"]),
    ],
)
def test_the_first_signal_runs_teardowns_and_writes_the_report(project, send, number, arguments):
    process, descendants = start_waiting(project, *arguments)
    send(process.pid, number)
    assert "Traceback" not in finish(process).expect(130).output
    assert (project.path / "torn").exists()
    assert project.report()["exit_code"] == 130
    assert project.outcomes() == {"a_test.py::test_first": "passed"}
    assert are_gone(descendants)


def test_the_second_signal_kills(project):
    process, descendants = start_waiting(project, teardown=600)
    process.send_signal(signal.SIGINT)
    wait_until((project.path / "tearing").exists)
    time.sleep(0.3)
    process.send_signal(signal.SIGINT)
    finish(process).expect(130)
    assert are_gone(descendants)


@pytest.mark.parametrize("network", NETWORKS)
def test_nothing_outlives_a_killed_supervisor(project, network):
    project.env["TMPDIR"] = str(project.path.parent)
    project.write({".lanes/reports/functional/report.json": "the last run's verdict"})
    process, descendants = start_waiting(project, "--network", network)
    process.kill()
    finish(process)
    wait_until(lambda: are_gone(descendants))
    assert not (project.path / ".lanes/reports/functional/report.json").exists()


@pytest.mark.parametrize("network", NETWORKS)
def test_a_leaked_child_is_reported_and_ended(project, network):
    project.write(
        {
            "a_test.py": """
                import os, subprocess, time
                def test_leaks(): subprocess.Popen(["sleep", "613"], start_new_session=True)
                def test_forks():
                    if not os.fork(): time.sleep(600)
            """
        }
    )
    project.lanes("run", "--network", network).expect(0, "left running: sleep 613")


def test_two_runs_at_once_and_damaged_state(project):
    project.write({"a_test.py": "def test_a(): pass", "b_test.py": "def test_b(): pass"})
    project.write({".lanes/history/functional": b"\x93\xff", ".lanes/reports": "not a folder"})
    for process in [project.start_lanes("run") for _ in range(2)]:
        finish(process).expect(0)
    assert len(project.outcomes()) == 2
    assert project.read(".lanes/.gitignore") == "*\n"


class Terminal:
    def __init__(self, project, *arguments):
        self.primary, secondary = pty.openpty()
        self.text = ""
        self.process = project.start_lanes(
            *arguments,
            **dict.fromkeys(("stdin", "stdout", "stderr"), secondary),
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(secondary)

    def answer(self, prompt, keys):
        def has_prompt():
            while select.select([self.primary], [], [], 0)[0]:
                self.text += os.read(self.primary, 4096).decode(errors="replace")
                if prompt in self.text:
                    break
            return prompt in self.text

        wait_until(has_prompt)
        self.text = self.text.partition(prompt)[2]
        os.write(self.primary, keys.encode())

    def close(self):
        try:
            return self.process.wait(60)
        except subprocess.TimeoutExpired:
            self.process.kill()
            raise
        finally:
            os.close(self.primary)


@pytest.mark.parametrize("option", ["--pdb", "--trace"])
def test_a_debugger_has_the_terminal_and_no_time_limit(project, option):
    project.write(
        {"pyproject.toml": "[tool.lanes]\ntimeout = 0.3", "a_test.py": "def test_a(): 1/0"}
    )
    terminal = Terminal(project, "run", "--", option)
    terminal.answer("(Pdb)", "__import__('time').sleep(0.7) or 6 * 7007\n")
    terminal.answer("42042", "c\n")
    assert terminal.close() == 1
    assert project.report()["tests"][0]["message"].startswith("ZeroDivisionError")


def test_without_capture_a_test_reads_the_terminal_and_hears_ctrl_c_once(project):
    project.write(
        {"a_test.py": WAITING.format(teardown=0.5).replace("pass", "assert input('name?') == 'x'")}
    )
    terminal = Terminal(project, "run", "--", "-s")
    terminal.answer("name?", "x\n")
    wait_until((project.path / "waiting").exists)
    os.write(terminal.primary, b"\x03")
    assert terminal.close() == 130
    assert project.outcomes() == {"a_test.py::test_first": "passed"}
    assert (project.path / "torn").exists()
