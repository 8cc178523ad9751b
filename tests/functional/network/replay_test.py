import random

import pytest

from lanes.network import ranges
from tests.functional.internal.support.origins import Origin
from tests.functional.network.harness import declare, declare_file, offline, python

API = "https://api.example.test"
both_modes = pytest.mark.parametrize("mode", ["sealed", "proxy"])


@both_modes
def test_responses_come_back_as_recorded(project, mode):
    declare(project, f"{API}/old", status=302, headers={"Location": "http://cdn.example.test:81/a"})
    declare(project, "http://cdn.example.test:81/a", b"0123456789", headers={"X-Kind": "digits"})
    declare(project, f"{API}/gone", b"no more", status=410)
    declare(project, f"{API}/part", b"ab", status=206, request_headers={"Range": "bytes=0-1"})
    declare(project, f"{API}/me", b"nobody")
    declare(project, f"{API}/me", b"ann", request_headers={"Authorization": "Bearer {env:TOKEN}"})
    declare(project, f"{API}/ask", b"yes", method="POST", request_body="one")
    declare(project, f"{API}/ask", b"no", method="POST", request_body="two")
    declare(project, "https://192.0.2.7/", b"by address")
    declare(project, "https://[2001:db8::7]:8443/", b"by IPv6")
    client = f"""
        import httpx, os
        client = httpx.Client(base_url="{API}")
        moved = client.get("/old", follow_redirects=True)
        assert [hop.status_code for hop in moved.history] == [302]
        assert (moved.text, moved.headers["x-kind"]) == ("0123456789", "digits")
        gone = client.get("/gone")
        assert (gone.status_code, gone.text) == (410, "no more")
        assert client.get("/part", headers={{"Range": "bytes=0-1"}}).text == "ab"
        assert client.get("/me").text == "nobody"
        token = {{"Authorization": "Bearer " + os.environ["TOKEN"]}}
        assert client.get("/me", headers=token).text == "ann"
        assert client.post("/ask", content="two").text == "no"
        assert client.post("/ask", content=iter([b"o", b"ne"])).text == "yes"
        assert client.get("https://192.0.2.7/").text == "by address"

        head = client.head(moved.url)
        assert (head.headers["content-length"], head.content) == ("10", b"")
        part = client.get("/old", headers={{"Range": "bytes=-3"}}, follow_redirects=True)
        assert (part.status_code, part.text) == (206, "789")
        assert part.headers["content-range"] == "bytes 7-9/10"
        assert client.get(moved.url, headers={{"Range": "bytes=10-"}}).status_code == 416
        parts = client.get(moved.url, headers={{"Range": "bytes=0-1,8-"}}).text
        assert "0-1/10\\r\\n\\r\\n01\\r\\n" in parts and "8-9/10\\r\\n\\r\\n89\\r\\n" in parts
        stale = {{"Range": "bytes=0-1", "If-Range": '"other"'}}
        assert client.get(moved.url, headers=stale).text == "0123456789"

        streams = {{client.get("/me").extensions["network_stream"] for _ in range(3)}}
        assert len(streams) == 1, "the connection was not kept alive"
    """
    offline(project, *python(client), mode=mode).expect(0, f"network {mode}")
    offline(project, "curl", "-gsS", "https://[2001:db8::7]:8443/", mode=mode).expect(0, "by IPv6")


@both_modes
def test_a_declared_file_is_served_at_its_url_on_loopback_too(project, mode):
    with Origin() as origin:
        url = origin.url("/model.bin")
    declare_file(project, url, b"weights")
    offline(project, "curl", "-sS", "-r", "2-4", url, mode=mode).expect(0, "igh")


@both_modes
def test_a_refusal_names_the_request_and_the_closest_declaration_but_no_secret(project, mode):
    declare(project, f"{API}/v1/items?page=1")
    declare(project, f"{API}/v1/users")
    declare(project, f"{API}/v1/items?page=2", b"another set's", set="other")
    secrets = ["hunter2-pw", "query-secret", "from-the-env", "header-secret"]
    result = offline(
        project,
        *("curl", "-sS", "-w", "status %{http_code}\n", f"{API}/v1/items?page=2"),
        f"https://ann:{secrets[0]}@other.example.test/bot{secrets[2]}/x?api_key={secrets[1]}",
        *("--next", "-sS", "-H", f"Authorization: Bearer {secrets[3]}", f"{API}/v1/users"),
        mode=mode,
        env={"BOT_TOKEN": secrets[2]},
    ).expect(
        1,
        "status 504",
        f"Closest declaration: GET {API}/v1/items?page=1.",
        f"GET {API}/v1/users, with another Authorization.",
        "lanes: refused GET https://other.example.test/bot",
    )
    assert f"GET {API}/v1/items?page=2" in result.stdout
    assert result.stderr.count("lanes: refused") == 3
    assert [secret for secret in secrets if secret in result.output] == []


def test_a_request_that_nobody_waits_for_is_still_refused(project):
    client = """
        import socket
        client = socket.create_connection(("127.77.0.1", 80))
        client.sendall(b"GET /x HTTP/1.1\\r\\nHost: a.test\\r\\n\\r\\n")
    """
    offline(project, *python(client)).expect(1, "refused GET http://a.test/x")


@pytest.mark.parametrize("host", ["api.example.test", "unknown.example.test"])
def test_a_connection_to_a_port_that_is_not_replayed_is_refused_in_any_language(project, host):
    declare(project, f"{API}/")
    result = offline(project, "bash", "-c", f": < /dev/tcp/{host}/5432 || true")
    result.expect(1, f'allow = ["{host}:5432"]')
    assert result.stderr.count("lanes: refused") == 1


def test_a_recording_that_vanishes_during_the_run_is_a_refusal(project):
    declare(project, f"{API}/", b"soon gone")
    script = f"rm -rf .cache/test-resources/blobs; curl -s {API}/"
    offline(project, "sh", "-c", script).expect(1, "missing or damaged")


def test_a_client_that_distrusts_the_authority_is_reported(project):
    declare(project, f"{API}/")
    client = f"""
        import contextlib, ssl, urllib.request
        with contextlib.suppress(OSError):
            urllib.request.urlopen("{API}/", context=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    """
    offline(project, *python(client)).expect(1, f"CONNECT {API}:443", "SSL_CERT_FILE")


def test_malformed_oversized_and_stalled_requests_do_not_stop_the_server(project):
    declare(project, f"{API}/", b"still here")
    client = rf"""
        import contextlib, random, socket, urllib.request
        def send(data, port=80):
            client = socket.create_connection(("api.example.test", port))
            with contextlib.suppress(OSError):
                client.sendall(data)
            return client
        stalled = [send(start, 443) for start in (b"", b"GET / HT", b"\x16\x03\x01") * 50]
        stalled.append(send(b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\n\r\nshort"))
        for data in (
            b"nonsense\r\n\r\n",
            b"GET / HTTP/1.1\r\n\r\n",
            b"GET / HTTP/1.1\r\nHost: [:x\r\n\r\n",
            b"GET / HTTP/1.1\r\nHost: a:99999\r\n\r\n",
            b"GET ftp://a/ HTTP/1.1\r\nHost: a\r\n\r\n",
            b"CONNECT a HTTP/1.1\r\nHost: a\r\n\r\n",
            b"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
        ):
            assert send(data).recv(12) == b"HTTP/1.1 400", data
        assert send(b"GET / HTTP/1.1\r\nX: " + b"x" * 10**7).recv(12) == b"HTTP/1.1 431"
        noise, datagrams = random.Random(1), socket.socket(type=socket.SOCK_DGRAM)
        for size in range(100):
            send(b"\x16"[: size % 2] + noise.randbytes(size), 443).close()
            datagrams.sendto(noise.randbytes(size % 12), ("127.77.0.1", 53))
        print(urllib.request.urlopen("{API}/").read())
    """
    result = offline(project, *python(client)).expect(0, "still here")
    assert "Traceback" not in result.stderr


def test_a_damaged_authority_is_made_anew_and_kept_from_other_users(project):
    declare(project, f"{API}/", b"fine")
    project.env["XDG_CACHE_HOME"] = str(project.path / "cache")
    offline(project, "true").expect(0)
    stored = project.path / "cache/lanes/authority/v1"
    assert stored.parent.stat().st_mode & 0o077 == 0
    stored.write_bytes(stored.read_bytes().replace(b"MII", b"MIJ"))
    offline(project, "curl", "-sS", f"{API}/").expect(0, "fine")


def test_any_range_selects_what_a_slice_would():
    choose = random.Random(6)
    for _ in range(2000):
        body = range(choose.randrange(12))
        first, last = sorted(choose.choices(range(14), k=2))
        for text, expected in (
            (f"{first}-{last}", body[first : last + 1]),
            (f"{first}-", body[first:]),
            (f"-{last}", body[-last:] if last else []),
        ):
            spans = ranges.parse(f"bytes={text}", len(body))
            assert [byte for span in spans for byte in range(*span)] == list(expected)
    for ignored in ("", "bytes=", "bytes=-", "bytes=5-2", "lines=1-2", "bytes=a-b"):
        assert ranges.parse(ignored, 10) is None


def test_a_mutated_request_is_answered_and_each_504_is_reported(project):
    declare(project, "http://api.example.test/a?b=c", b"0123456789")
    client = r"""
        import random, socket
        valid = b"GET /a?b=c HTTP/1.1\r\nHost: api.example.test\r\nRange: bytes=1-2\r\nAuthorization: \r\n\r\n"
        choose = random.Random(6)
        for _ in range(150):
            at = choose.randrange(len(valid))
            piece = choose.choice([*(bytes([n]) for n in b"\0\xff\n %:@[#?,-/9"), b"", b"x" * 300])
            with socket.create_connection(("api.example.test", 80)) as client:
                client.sendall(valid[:at] + piece + valid[at + choose.randrange(3) :])
                client.shutdown(socket.SHUT_WR)
                answer = client.makefile("rb").read()
            print(answer[9:12].decode(), *answer.split(b"\n")[-3:-2] * (b" 504 " in answer[:13]))
    """
    result = offline(project, *python(client)).expect(1)
    assert "Traceback" not in result.stderr
    answers = result.stdout.splitlines()
    assert {answer[:3] for answer in answers} == {"200", "206", "400", "504"}
    assert result.stderr.count("lanes: refused") == len({a for a in answers if a[:3] == "504"})
