import base64
import gzip

import pytest

from tests.functional.internal.support.origins import Origin, sha256
from tests.functional.resources.workspace import file_entry, http_entry

SECRET = "t0p/secret+value"
TOKEN = {"TOKEN": SECRET}
HEADERS = {"Authorization": "Bearer {env:TOKEN}", "X-Own": "{env:TOKEN}", "Accept": "text/plain"}


def test_a_secret_is_sent_but_not_kept_and_replay_needs_none(work, origin, project):
    headers = {"Set-Cookie": "session=c00kie-value", "X-Seen": f"Bearer {SECRET}"}
    url = origin.serve("/me", b"me", headers=headers)
    result = work.online("add", url, "--header", "Authorization: Bearer {env:TOKEN}", env=TOKEN)
    work.assert_nowhere(SECRET, result.expect(0))
    work.assert_nowhere("c00kie-value", result)
    assert origin.requests[0].headers["authorization"] == f"Bearer {SECRET}"
    shown = project.lanes("exec", "--", "printenv", "TOKEN", env=TOKEN).expect(0)
    assert shown.stdout == "lanes-placeholder-TOKEN\n"


def test_mirrors_and_other_origins_get_no_credential_or_cookie(work, secure, authority):
    with Origin(authority) as other:
        secure.serve("/a", status=302, headers={"Location": "/a2", "Set-Cookie": "id=c00kie-value"})
        secure.redirect("/a2", other.serve("/a3", b"a"))
        mirrors = [other.serve("/b", b"b")]
        work.declare(
            files=[file_entry(secure.url("/a"), b"a", destination="a", request_headers=HEADERS)],
            http=[http_entry(secure.url("/gone"), b"b", request_headers=HEADERS, mirrors=mirrors)],
        )
        work.online("update", env=TOKEN).expect(0)
    assert all(request.headers["x-own"] == SECRET for request in secure.requests)
    assert sorted(request.path for request in other.requests) == ["/a3", "/b"]
    for request in other.requests:
        assert request.headers["accept"] == "text/plain"
        assert not {"authorization", "x-own", "cookie"} & set(request.headers)


def test_a_redirect_that_carries_the_secret_away_is_refused(work, origin):
    with Origin() as other:
        url = origin.redirect("/a", other.serve("/a", b"a") + f"?k={SECRET}") + "?k={env:TOKEN}"
        result = work.declare(files=[file_entry(url, b"a")]).online("update", env=TOKEN)
    work.assert_nowhere(SECRET, result.expect(3, "carries a credential"))
    assert other.requests == []


def test_a_secret_in_a_query_is_escaped_and_its_echo_refused(work, origin):
    origin.handle("/", lambda exchange: exchange.reply(exchange.path.encode()))
    urls = [origin.url("/?k={env:TOKEN}"), origin.url("/?token=hunter22")]
    result = work.declare(http=[http_entry(url, b"") for url in urls]).online("update", env=TOKEN)
    assert result.expect(3).stderr.count("echoes a credential") == 4
    assert "/?k=t0p%2Fsecret%2Bvalue" in [request.path for request in origin.requests]
    assert "hunter22" not in result.output
    work.assert_nowhere("t0p", result)


def test_a_body_that_echoes_a_credential_is_refused(work, origin):
    basic = {"Authorization": "Basic " + base64.b64encode(b"me:pa55-word").decode()}
    cases = [
        (b"x" * ((1 << 18) - 4) + SECRET.encode(), {}, HEADERS),  # across two chunks
        (gzip.compress(SECRET.encode() * 9), {"Content-Encoding": "gzip"}, HEADERS),
        (b"t0p%2Fsecret%2Bvalue", {}, HEADERS),
        (b"pa55-word", {}, basic),
        (b"c00kie-value", {"Set-Cookie": "id=c00kie-value; Path=/"}, {}),
    ]
    work.declare(
        http=[
            http_entry(origin.serve(f"/{n}", body, headers=headers), body, request_headers=sent)
            for n, (body, headers, sent) in enumerate(cases)
        ]
    )
    result = work.online("update", env=TOKEN).expect(3, "5 of the set's entries")
    assert result.stderr.count("echoes a credential") == 10
    work.assert_nowhere(SECRET, result)
    assert not any(work.blob(body).exists() for body, _, _ in cases)


@pytest.mark.parametrize(
    "arguments",
    [
        ("http://127.0.0.1:{port}/?api_key=hunter22",),
        ("http://me:hunter22@127.0.0.1:{port}/",),
        ("http://127.0.0.1:{port}/", "--header", "Authorization: Bearer hunter22"),
    ],
)
def test_add_writes_no_typed_credential(work, origin, arguments):
    result = work.online("add", *(word.format(port=origin.port) for word in arguments))
    work.assert_nowhere("hunter22", result.expect(2, "{env:"))
    assert origin.requests == []


def test_update_says_what_it_lacks_to_make_a_request(work, origin):
    digest_only = {"Authorization": f"sha256:{sha256(b'Bearer x')}"}
    work.declare(
        http=[
            http_entry(origin.url("/a"), b"", request_headers=HEADERS),
            http_entry(origin.url("/b"), b"", request_headers=digest_only),
        ]
    )
    work.online("update").expect(3, "needs the variable TOKEN", "resources record")
    assert origin.requests == []
