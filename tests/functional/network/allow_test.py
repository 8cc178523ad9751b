import socket

import pytest

from tests.functional.internal.support.origins import Authority, Origin
from tests.functional.internal.support.projects import finish
from tests.functional.network.harness import LANES, in_world, offline, python
from tests.functional.network.outside import IPV4, IPV6, NAME, PORT

both_modes = pytest.mark.parametrize("mode", ["sealed", "proxy"])
PROBE = """
    import socket, sys
    try:
        socket.create_connection(("localhost", int(sys.argv[1])))
    except ConnectionRefusedError:
        print("no database")
"""


def allow(project, *addresses):
    project.write({"pyproject.toml": f"[tool.lanes]\nallow = {list(addresses)}"})


@both_modes
def test_a_server_that_the_command_starts_just_works(project, mode):
    script = """
        import http.server, socket, threading, urllib.request
        server = http.server.HTTPServer(("", 0), http.server.SimpleHTTPRequestHandler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for host in ("localhost", "127.0.0.1", socket.gethostname()):
            assert urllib.request.urlopen(f"http://{host}:{server.server_port}/").status == 200
        socket.getfqdn(), socket.gethostbyname(socket.gethostname())
    """
    in_world(project, *LANES, "exec", "--network", mode, "--", *python(script))[0].expect(0)


@both_modes
def test_probing_a_port_where_the_host_listens_gives_the_line_to_add(project, mode):
    with socket.create_server(("127.0.0.1", 0)) as database:
        port = database.getsockname()[1]
        result = offline(project, *python(PROBE, port), mode=mode)
        result.expect(1, "no database", f':{port}"]', "allow = [")
        database.setblocking(False)
        with pytest.raises(BlockingIOError):
            database.accept()
    offline(project, *python(PROBE, port), mode=mode).expect(0, "no database")


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_such_a_probe_is_seen_from_c_too(project, address):
    with socket.create_server(
        (address, 0), family=socket.AF_INET6 if ":" in address else socket.AF_INET
    ) as database:
        port = database.getsockname()[1]
        result = offline(project, "bash", "-c", f": < /dev/tcp/{address}/{port} || true")
    result.expect(1, "Connection refused", f'allow = ["127.0.0.1:{port}"]')


def test_a_server_of_the_tests_may_use_a_port_that_the_host_uses(project):
    script = (
        PROBE
        + """
    server = socket.create_server(("", int(sys.argv[1])))
    socket.create_connection(("127.0.0.1", int(sys.argv[1])))
    """
    )
    with socket.create_server(("127.0.0.1", 0)) as host:
        offline(project, *python(script, host.getsockname()[1])).expect(0, "no database")


@both_modes
def test_tls_to_an_allowed_host_keeps_the_trust_that_it_had(project, tmp_path, mode):
    authority = Authority(tmp_path)
    with Origin(authority) as origin:
        url = origin.serve("/", b"from the host")
        allow(project, f"localhost:{origin.port}")
        fetch = python("import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read())", url)
        offline(project, *fetch, mode=mode, env=authority.env).expect(0, "from the host")
        offline(project, *fetch, mode=mode).expect(1, "CERTIFICATE_VERIFY_FAILED")


def test_an_allowed_server_is_refused_while_down_and_reached_once_up(project):
    with socket.socket() as database:
        database.bind(("127.0.0.1", 0))
        port = database.getsockname()[1]
        allow(project, f"127.0.0.1:{port}")
        script = f"""
            : < /dev/tcp/127.0.0.1/{port} || echo down
            until echo hello > /dev/tcp/127.0.0.1/{port}; do sleep 0.05; done
        """
        process = project.start_lanes("exec", "--network", "sealed", "--", "bash", "-c", script)
        assert process.stdout.readline() == "down\n"
        database.listen()
        database.settimeout(60)
        with database.accept()[0] as client:
            assert client.recv(10) == b"hello\n"
        finish(process).expect(0)


@both_modes
def test_only_the_named_outside_addresses_are_let_through(project, mode):
    allow(project, f"{NAME.upper()}:{PORT}", f"[{IPV6}]:{PORT}")
    script = f"""
        import socket, urllib.request
        for host, port in (("{NAME}", {PORT}), ("{IPV6}", {PORT}), ("{NAME}", 7001)):
            try:
                client = socket.create_connection((host, port))
            except OSError:
                continue
            client.sendall(host.encode())
            client.shutdown(socket.SHUT_WR)
            assert client.makefile().read().endswith("heard")
        assert urllib.request.urlopen("http://{NAME}:{PORT}/page").read() == b"heard"
    """
    result, heard = in_world(project, *LANES, "exec", "--network", mode, "--", *python(script))
    result.expect(1, f'allow = ["{NAME}:7001"]')
    assert result.stderr.count("lanes: refused") == 1, result.output
    assert heard == {f"dns {NAME}.", NAME, IPV6, "GET /page HTTP/1.1"}

    allow(project, f"{IPV4}:{PORT}")
    curl = ("curl", "-sS", f"http://{IPV4}:{PORT}/")
    in_world(project, *LANES, "exec", "--network", mode, "--", *curl)[0].expect(0, "heard")
