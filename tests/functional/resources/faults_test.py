import os
import signal
import threading

from tests.functional.internal.support.projects import finish, wait_until
from tests.functional.resources.workspace import file_entry, http_entry

CONTENT = bytes(range(256)) * 1000


def test_two_updates_at_once_keep_both_lines_of_the_lock(work, origin):
    for name in ("one", "two"):
        work.declare(name, files=[file_entry(origin.serve("/shared", CONTENT), CONTENT)])
    for process in [work.start_online("update", "--set", name) for name in ("one", "two")]:
        finish(process).expect(0)
    assert len(origin.requests) == 1
    work.keep_only_bundles()
    starts = [work.start_online("prepare", "--set", name) for name in ("one", "two", "two")]
    for process in starts:
        finish(process).expect(0)
    work.assert_valid()


def test_a_second_add_waits_and_loses_no_declaration(work, origin):
    release = threading.Event()
    slow = origin.handle("/slow", lambda exchange: release.wait(60) and exchange.reply(b"slow"))
    first = work.start_online("add", slow)
    wait_until(lambda: origin.requests)
    second = work.start_online("add", quick := origin.serve("/quick", b"quick"))
    assert "waiting for another process" in second.stderr.readline()
    release.set()
    finish(first).expect(0)
    finish(second).expect(0)
    assert work.manifest()["http"] == [http_entry(slow, b"slow"), http_entry(quick, b"quick")]


def test_a_long_download_shows_progress_and_ctrl_c_does_not_wait_for_it(work, origin):
    done = threading.Event()

    def stall(exchange):
        exchange.reply(CONTENT, cut_after=200_000)
        done.wait(120)

    work.declare(files=[file_entry(origin.handle("/big", stall), CONTENT)])
    controller, terminal = os.openpty()
    process = work.start_online("update", "--timeout", "100", stderr=terminal)
    os.close(terminal)
    with open(controller, "rb", buffering=0) as screen:
        shown = b""
        while b"0.2 of 0.3 MB" not in shown:
            shown += screen.read(200)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    process.communicate()
    done.set()
    assert not work.lock.exists()
