import email.utils
import json
import re
import threading
import uuid

from tests.functional.internal.support.origins import sha256
from tests.functional.resources.workspace import file_entry, http_entry

CONTENT = bytes(range(256)) * 1000


def test_nothing_is_fetched_without_the_online_variable(work, origin):
    work.declare(files=[file_entry(url := origin.serve("/a", b"a"), b"a")])
    work.offline("update").expect(2, "LANES_TEST_RESOURCES_ONLINE=1")
    work.offline("add", url, env={"LANES_TEST_RESOURCES_ONLINE": "0"}).expect(2)
    assert origin.requests == []


def test_each_source_is_tried_twice_in_order_and_valid_blobs_are_kept(work, secure):
    url, wrong = secure.serve("/down", status=503), secure.serve("/wrong", b"other")
    mirrors = [wrong, secure.serve("/right", b"a"), secure.serve("/spare", b"a")]
    work.declare(files=[file_entry(url, b"a", destination="a", mirrors=mirrors)])
    output = work.online("update").expect(0, sha256(b"other"), "OSV").output
    paths = ["/down", "/down", "/wrong", "/wrong", "/right"]
    assert re.findall(r"(/\w+): attempt \d of 2, \d+\.\d\d s", output) == paths
    work.bundle.unlink()
    work.online("update").expect(0)
    assert [request.path for request in secure.requests] == paths


def test_a_mismatch_is_never_accepted(work, secure):
    mirror = secure.serve("/mirror", b"c")
    work.declare(
        files=[file_entry(secure.serve("/a", b"b"), b"a", destination="a", mirrors=[mirror])],
        http=[http_entry(secure.serve("/fine", b"fine"), b"fine")],
    )
    advice = (
        "checksums, signatures, release notes and redirects",
        "GitHub Advisory Database",
        "OSV",
    )
    work.online("update").expect(3, sha256(b"a"), sha256(b"b"), sha256(b"c"), *advice)
    assert not any(work.blob(content).exists() for content in (b"a", b"b", b"c"))
    assert not work.lock.exists()
    secure.serve("/a", b"a")
    work.online("update").expect(0)
    assert [request.path for request in secure.requests].count("/fine") == 1


def test_downloads_run_side_by_side(work, origin):
    together = threading.Barrier(3, timeout=20)

    def reply(exchange):
        together.wait()
        exchange.reply(exchange.path.encode())

    paths = ("/a", "/b", "/c")
    work.declare(http=[http_entry(origin.handle(path, reply), path.encode()) for path in paths])
    work.online("update").expect(0)


def test_a_cut_download_resumes_in_the_next_attempt_and_the_next_run(work, origin):
    url = origin.handle("/big", lambda exchange: exchange.reply(CONTENT, cut_after=100_000))
    work.declare(files=[file_entry(url, CONTENT)]).online("update").expect(3, "attempt 2 of 2")
    work.assert_valid()
    work.online("update").expect(0)
    ranges = [request.headers.get("range") for request in origin.requests]
    assert ranges == [None, "bytes=100000-", "bytes=200000-"]
    assert work.blob(CONTENT).read_bytes() == CONTENT


def test_a_resumed_response_keeps_its_first_status(work, origin):
    url = origin.handle("/big", lambda exchange: exchange.reply(CONTENT, cut_after=200_000))
    work.declare(http=[http_entry(url, CONTENT)]).online("update").expect(0)
    status, headers = work.responses()[sha256(CONTENT)]
    assert status == 200
    assert "Content-Range" not in headers


def test_a_spoiled_partial_download_is_not_blamed_on_the_source(work, origin):
    work.declare(files=[file_entry(origin.serve("/big", CONTENT), CONTENT)])
    work.project.write({f".cache/test-resources/partial/{sha256(CONTENT)}": b"junk"})
    assert "mismatch" not in work.online("update").expect(0).output


def test_a_silent_server_times_out(work, origin):
    done = threading.Event()
    work.declare(files=[file_entry(origin.handle("/slow", lambda _: done.wait(60)), b"a")])
    work.online("update", "--timeout", "0.1").expect(3, "timed out")
    done.set()


def test_http_entries_keep_a_redirect_and_files_follow_it(work, origin):
    origin.serve("/end", b"end")
    work.declare(
        http=[http_entry(origin.redirect("/hop", "/never"), b"")],
        files=[file_entry(origin.redirect("/start", "/end"), b"end")],
    )
    work.online("update").expect(0)
    status, headers = work.responses()[sha256(b"")]
    assert (status, headers["Location"]) == (302, "/never")
    assert sorted(request.path for request in origin.requests) == ["/end", "/hop", "/start"]


def test_downgrades_loops_and_outages_are_refused(work, origin, secure):
    work.declare(
        files=[
            file_entry(secure.redirect("/a", origin.serve("/a", b"a")), b"a", destination="a"),
            file_entry(secure.redirect("/b", "/b"), b"b", destination="b"),
        ],
        http=[http_entry(secure.serve("/empty", status=503), b"")],
    )
    work.online("update").expect(3, "HTTPS to HTTP", "more than 20 redirects", "HTTP 503")
    assert origin.requests == []


def test_requests_that_differ_in_any_part_of_the_key_are_recorded_apart(work, origin):
    def reply(exchange):
        got = exchange.received
        exchange.reply(
            b"%b%d%b" % (got.method.encode(), len(got.headers.get("authorization", "")), got.body)
        )

    url = origin.handle("/", reply)
    entries = [
        http_entry(url, b"GET0"),
        http_entry(url, b"GE", request_headers={"Range": "bytes=0-1"}),
        http_entry(url, b"GET12", request_headers={"Authorization": "Bearer abcde"}),
        http_entry(url, b"POST0x", method="POST", request_body="x"),
        http_entry(url, b"POST0y", method="POST", request_body="y"),
        http_entry(url, b"", method="HEAD"),
    ]
    work.declare(http=entries).online("update").expect(0)
    responses = work.responses()
    assert sorted(responses) == sorted(entry["sha256"] for entry in entries)
    assert responses[sha256(b"GE")][0] == 206
    assert responses[sha256(b"")][1]["Content-Length"] == "5"


def test_recording_the_same_content_again_gives_the_same_bundle(work, origin):
    def reply(exchange):
        now, unique = email.utils.formatdate(len(origin.requests)), uuid.uuid4()
        lasting = {"Content-Type": "text/plain", "ETag": '"1"', "X-Total": "7"}
        headers = dict.fromkeys(("Date", "Expires", "Last-Modified"), now)
        for name in ("Age", "X-Request-Id", "CF-Ray", "X-RateLimit-Remaining", "X-Own-Counter"):
            headers[name] = unique
        exchange.reply(b"text", 200, lasting | headers | {"Set-Cookie": f"id={unique}"})

    http = [http_entry(origin.handle("/", reply), b"text", drop_headers=["x-own-counter"])]
    files = [
        file_entry(origin.serve(f"/{n}", b"%d" % n), b"%d" % n, destination=f"{n}") for n in (1, 2)
    ]
    work.declare("other", files=[file_entry(origin.serve("/other", b"other"), b"other")])
    work.online("update", "--set", "other").expect(0)
    work.declare(http=http, files=files).online("update").expect(0)
    first = work.bundle.read_bytes()
    work.keep_only_bundles()
    work.bundle.unlink()
    work.declare(http=http, files=files[::-1]).online("update").expect(0)
    assert work.bundle.read_bytes() == first
    assert json.loads(work.lock.read_text())["bundles"]["default"] == f"sha256:{sha256(first)}"
    assert set(work.responses()[sha256(b"text")][1]) == {
        "Content-Type",
        "ETag",
        "Server",
        "X-Total",
    }
    blobs = {f"blobs/sha256/{sha256(content)}" for content in (b"text", b"1", b"2")}
    assert set(work.members()) == {"index.json", *blobs}


def test_add_writes_the_digest_and_a_changed_one_takes_replace(work, origin):
    url = origin.serve("/a.bin", b"old")
    work.online("add", url, "--environment", "SAMPLE").expect(0)
    work.online("add", origin.redirect("/hop", "/a.bin")).expect(0, "next hop")
    assert work.manifest()["files"] == [file_entry(url, b"old")]
    assert work.manifest()["http"] == [http_entry(origin.url("/hop"), b"", status=302)]
    before = work.manifest(), work.lock.read_bytes()
    origin.serve("/a.bin", b"new")
    work.online("add", url).expect(3, sha256(b"old"), sha256(b"new"), "--replace", "OSV")
    assert (work.manifest(), work.lock.read_bytes()) == before
    work.online("add", url, "--replace").expect(0, sha256(b"old"), sha256(b"new"))
    work.keep_only_bundles()
    work.offline("prepare").expect(0)
    assert work.placed("SAMPLE/a.bin").read_bytes() == b"new"


def test_a_changed_status_takes_replace_too(work, origin):
    work.online("add", url := origin.redirect("/hop", "/a")).expect(0)
    origin.serve("/hop", b"")
    work.online("add", url).expect(3, "status was 302, and is 200")
    work.online("add", url, "--replace").expect(0)
    assert work.responses()[sha256(b"")][0] == 200


def test_add_declares_nothing_that_is_wrong(work, origin):
    url = origin.serve("/a", b"a")
    work.online("add", url, "--destination", "../a").expect(2, "escapes")
    work.online("add", "http://[bad/").expect(2, "malformed")
    work.online("add", url, "--body", "\udcff").expect(2, "not UTF-8")
    work.online("add", url, env={"ALL_PROXY": "nonsense://"}).expect(3, "proxy variable")
    work.online("add", "db:16").expect(2, "pinned by registry digest")
    assert origin.requests == []
    work.online("add", origin.url("/typo")).expect(3, "HTTP 404")
    assert not work.lock.parent.exists()
    work.online("add", origin.url("/typo"), "--status", "404", "--no-bundle").expect(0)
    assert json.loads(work.lock.read_text())["bundles"] == {"default": "embedded"}
    work.offline("prepare").expect(0, "1 response")
