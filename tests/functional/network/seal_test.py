"""Listeners in the test's own world hear every attempt without a seal, and none with one."""

import pytest

from tests.functional.network.harness import AS_ORDINARY_USER, LANES, in_world, refused
from tests.functional.network.outside import IPV4, IPV6, NAME, PORT

SUITE = f"""
    import atexit, contextlib, ctypes, socket, struct, subprocess, sys, threading

    def say(word, host="{IPV4}"):
        with contextlib.suppress(OSError), socket.create_connection((host, {PORT})) as client:
            client.sendall(word.encode())
            client.recv(1)

    say("import")

    def test_plain():
        say("test")
        atexit.register(say, "exit handler")

    def test_thread():
        thread = threading.Thread(target=say, args=["thread"])
        thread.start()
        thread.join()

    def test_child():
        code = "import socket; c = socket.socket(); c.connect(('{IPV4}', {PORT}))"
        subprocess.run([sys.executable, "-c", code + "; c.send(b'child'); c.recv(1)"])

    def test_udp():
        with contextlib.suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as client:
            client.sendto(b"udp", ("{IPV4}", {PORT}))
        say("test")

    def test_ipv6():
        say("ipv6", "{IPV6}")

    def test_lookup():
        with contextlib.suppress(OSError):
            socket.gethostbyname("{NAME}")

    def test_other_languages():
        libc = ctypes.CDLL(None)
        address = struct.pack("=H", 2) + struct.pack("!H4s8x", {PORT}, socket.inet_aton("{IPV4}"))
        with socket.socket() as client:
            if libc.connect(client.fileno(), address, 16) == 0:
                client.send(b"c")
                client.recv(1)
        subprocess.run(["bash", "-c", "printf udp6 > /dev/udp/{IPV6}/{PORT}"])
        libc.gethostbyname(b"c.example.test")
"""
FROM_PYTHON = {"import", "test", "exit handler", "thread", "child", "udp", "ipv6", f"dns {NAME}."}
FROM_OTHERS = {"c", "udp6", "dns c.example.test."}
TCP = f"tcp://{IPV4}:{PORT}"
REFUSED = {
    *(("CONNECT", TCP, test) for test in ("test_plain", "test_thread", "test_child", "test_udp")),
    ("CONNECT", TCP, "test_reach.py"),
    ("CONNECT", TCP, ""),
    ("SEND", f"udp://{IPV4}:{PORT}", "test_udp"),
    ("CONNECT", f"tcp://[{IPV6}]:{PORT}", "test_ipv6"),
    ("LOOKUP", NAME, "test_lookup"),
}


@pytest.mark.parametrize("user", [(), AS_ORDINARY_USER], ids=["root", "ordinary"])
def test_nothing_leaves_a_seal(project, user):
    project.write({"test_reach.py": SUITE})
    project.env["PYTEST_DEBUG_TEMPROOT"] = str(project.path.parent)  # this user has no name
    result, heard = in_world(project, *user, *LANES, "run", "--network", "open")
    result.expect(0)
    assert heard == FROM_PYTHON | FROM_OTHERS
    outcomes = project.outcomes()

    result, heard = in_world(project, *user, *LANES, "run")
    result.expect(1, "sealed")
    assert heard == set()
    assert project.report()["network"] == "sealed"
    assert project.outcomes() == outcomes
    assert refused(project) == {*REFUSED, ("LOOKUP", "c.example.test", "test_other_languages")}


def test_the_guard_stops_python_where_there_is_no_seal(project):
    project.write({"test_reach.py": SUITE})
    result, heard = in_world(project, *LANES, "run", "--network", "proxy")
    result.expect(1)
    assert heard == FROM_OTHERS
    assert project.report()["network"] == "proxy"
    assert refused(project) == REFUSED
