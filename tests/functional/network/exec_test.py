import os
import pty
import select
import signal
import sys

import psutil
import pytest

from tests.functional.internal.support.projects import finish, wait_until
from tests.functional.network.harness import AS_ORDINARY_USER, LANES, declare, offline, python

both_modes = pytest.mark.parametrize("mode", ["sealed", "proxy"])
FORBID_NAMESPACES = 'echo 0 > /proc/sys/user/max_net_namespaces && exec "$@"'


def start_waiting(project, mode="sealed"):
    script = "trap 'exit 9' INT; (setsid sleep 600 &); echo ready; while :; do sleep 0.05; done"
    process = project.start_lanes("exec", "--network", mode, "--", "sh", "-c", script)
    assert process.stdout.readline() == "ready\n"
    return process


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(("script", "code"), [("exit 0", 0), ("exit 42", 42), ("kill -9 $$", 137)])
def test_the_exit_code_is_the_commands(project, script, code):
    offline(project, "sh", "-c", script).expect(code, "network sealed")


def test_wrong_usage_is_explained(project):
    project.lanes("exec").expect(2, "Give one after --")
    offline(project, "no-such-program").expect(2, "cannot run 'no-such-program'")
    project.write({"pyproject.toml": '[tool.lanes]\nallow = ["postgres://ann:hunter2@db.test"]'})
    result = offline(project, "true").expect(2, 'tool.lanes.allow[0]: not "host:port"')
    assert "hunter2" not in result.output


def test_an_ordinary_user_stays_that_user_with_no_new_powers(project):
    project.write({"sub/file": "mine"})
    script = "id -u; stat -c %u:%g file; cat file -; grep CapEff /proc/$$/status"
    command = (*AS_ORDINARY_USER, *LANES, "exec", "--", "sh", "-c", script)
    result = project.run(*command, cwd="sub").expect(0, "network sealed")
    assert result.stdout == "1234\n1234:1234\nmineCapEff:\t0000000000000000\n"


def test_where_namespaces_are_refused_only_auto_falls_back(project):
    confined = ("unshare", "--map-root-user", "sh", "-c", FORBID_NAMESPACES, "-", *LANES, "exec")
    project.run(*confined, "--", "true").expect(0, "network proxy (cannot create namespaces: ")
    result = project.run(*confined, "--network", "sealed", "--", "echo", "ran")
    result.expect(3, "cannot seal the network", "sysctl")
    assert result.stdout == ""


@pytest.mark.parametrize("outer", ["sealed", "proxy"])
@both_modes
def test_runs_nest(project, outer, mode):
    declare(project, "https://inner.example.test/", b"inner", set="inner")
    client = "import urllib.request as u; print(u.urlopen('https://inner.example.test/').read())"
    inner = (*LANES, "exec", "--set", "inner", "--network", mode, "--", *python(client))
    offline(project, *inner, mode=outer).expect(0, "b'inner'")


def test_the_users_own_sitecustomize_still_runs(project):
    project.write({"hooks/sitecustomize.py": "MARK = 'theirs'"})
    show = python("import sys; print(sys.modules['sitecustomize'].MARK, 'lanes' in sys.modules)")
    offline(project, *show, env={"PYTHONPATH": "hooks"}).expect(0, "theirs False")


@both_modes
def test_nothing_survives_a_sigkill(project, mode):
    with start_waiting(project, mode) as process:
        descendants = psutil.Process(process.pid).children(recursive=True)
        assert len(descendants) >= 4
        process.kill()
        wait_until(lambda: all(map(is_gone, descendants)))


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 9), (signal.SIGTERM, 143)])
def test_a_signal_reaches_the_command(project, number, code):
    process = start_waiting(project)
    process.send_signal(number)
    finish(process).expect(code)


@both_modes
def test_the_run_fails_when_the_replay_server_dies(project, mode):
    process = start_waiting(project, mode)
    (server,) = (child for child in psutil.Process(process.pid).children() if not child.children())
    server.kill()
    finish(process).expect(3, "the replay server died")


def test_the_terminal_works_and_ctrl_c_is_heard_once(project):
    controller, terminal = pty.openpty()
    dialogue = """
        import time
        try:
            print("got", input("name? "), flush=True)
            time.sleep(60)
        except KeyboardInterrupt:
            print("bye", input("sure? "))
    """
    command = ("setsid", "--ctty", sys.executable, "-m", "lanes", "exec", "--", *python(dialogue))
    with project.start(*command, stdin=terminal, stdout=terminal, stderr=terminal) as process:
        seen = b""
        for awaited, typed in (
            (b"name? ", b"ann\n"),
            (b"got ann", b"\x03"),
            (b"sure? ", b"yes\n"),
            (b"bye yes", b""),
        ):
            while awaited not in seen:
                assert select.select([controller], [], [], 60)[0], seen
                seen += os.read(controller, 1000)
            os.write(controller, typed)
        assert process.wait(60) == 0
    os.close(controller)
    os.close(terminal)
