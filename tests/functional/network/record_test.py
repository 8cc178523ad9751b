import json
import shutil
from urllib.parse import urlencode

import pytest

from tests.functional.internal.support.origins import Authority, Origin, sha256
from tests.functional.network.harness import LANES, in_world
from tests.functional.network.outside import NAME, PORT

ONLINE = {"LANES_TEST_RESOURCES_ONLINE": "1"}
TOKEN, WRITTEN_OUT = "real-token-from-env", "token-in-the-source"
SUITE = f"""
    import os, httpx, pytest

    client = httpx.Client(base_url=os.environ["ORIGIN"], follow_redirects=True)

    def test_redirect():
        assert client.get("/old").text == "items"

    def test_secrets():
        token = os.environ["API_TOKEN"]
        for secret in (token, "{WRITTEN_OUT}"):
            assert client.get("/me", headers={{"Authorization": "Bearer " + secret}}).text == "ann"
            assert client.get("/me", params={{"api_key": secret}}).text == "ann"
            assert client.post("/me", json={{"password": secret}}).text == "ann"

    def test_bodies():
        assert client.post("/shout", content="one").text == "ONE"
        assert client.post("/shout", content=b"two\\xff").content == b"TWO\\xff"

    @pytest.mark.expect_refusal
    def test_refused():
        assert client.get("/never").status_code == 504
"""


@pytest.fixture
def origin(project, tmp_path):
    authority = Authority(tmp_path)
    with Origin(authority) as origin:
        origin.redirect("/old", "/items")
        origin.serve("/items", b"items")
        origin.serve("/me", b"ann", headers={"Set-Cookie": "session=cookie-of-ann"})
        origin.handle("/shout", lambda exchange: exchange.reply(exchange.received.body.upper()))
        project.env["ORIGIN"] = origin.url("")
        origin.online = {**ONLINE, **authority.env, "API_TOKEN": TOKEN}
        project.write({"test_api.py": SUITE})
        yield origin


def record(project, origin, *arguments):
    return project.lanes("resources", "record", *arguments, env=origin.online)


@pytest.mark.parametrize("mode", ["sealed", "proxy"])
def test_one_command_makes_a_lane_replayable_and_keeps_no_secret(project, origin, mode):
    result = record(project, origin, "--network", mode).expect(0, "Requests: 10.")
    assert f"Bearer {TOKEN}" in [
        request.headers.get("authorization") for request in origin.requests
    ]
    manifest = project.read("test-resources/manifests/default.json")
    assert "Bearer {env:API_TOKEN}" in manifest
    assert f"sha256:{sha256(f'Bearer {WRITTEN_OUT}'.encode())}" in manifest
    stored = (project.path / ".cache/test-resources/blobs").rglob("*/*")
    kept = manifest + result.output + "".join(path.read_text("latin-1") for path in stored)
    assert [secret for secret in (TOKEN, WRITTEN_OUT, "cookie-of-ann") if secret in kept] == []

    record(project, origin, "--network", mode).expect(0, "default.json: 0.")
    assert project.read("test-resources/manifests/default.json") == manifest
    origin.stop()
    project.lanes("run", "--network", mode).expect(0)


def test_recording_needs_the_online_variable(project, origin):
    project.lanes("resources", "record").expect(2, "LANES_TEST_RESOURCES_ONLINE=1")
    assert origin.requests == []


def test_a_changed_digest_is_not_accepted(project, origin):
    only = ("--set", "api", "--", "-k", "redirect")
    record(project, origin, *only).expect(0)
    manifest = project.read("test-resources/manifests/api.json")
    origin.handle("/old", lambda exchange: exchange.reply(b"moved", 302, {"Location": "/items"}))
    record(project, origin, *only).expect(3, "the content has changed", sha256(b"moved"))
    assert project.read("test-resources/manifests/api.json") == manifest


def test_an_answer_that_echoes_a_credential_is_not_stored(project, origin):
    origin.serve("/me", f"you are {TOKEN}".encode())
    record(project, origin, "--", "-k", "secrets", "--tb=no").expect(3, "echoes a credential")
    assert not (project.path / "test-resources/manifests/default.json").exists()


def test_error_responses_of_a_failed_lane_are_left_out(project, origin):
    origin.serve("/items", b"try later", status=503)
    record(project, origin, "--", "-k", "redirect").expect(1, "left out")
    manifest = json.loads(project.read("test-resources/manifests/default.json"))
    assert [entry["url"] for entry in manifest["http"]] == [origin.url("/old")]


def test_a_remote_host_is_recorded_from_inside_a_seal(project):
    url = f"http://{NAME}:{PORT}/page"
    suite = f"import httpx\n\ndef test_page():\n    assert httpx.get('{url}').text == 'heard'"
    project.write({"test_remote.py": suite})
    result, heard = in_world(project, *LANES, "resources", "record", env=ONLINE)
    result.expect(0, "network sealed", f"declared GET {url}")
    assert "GET /page HTTP/1.1" in heard
    result, heard = in_world(project, *LANES, "run")
    result.expect(0)
    assert heard == set()


def test_recording_again_mends_a_lost_cache(project, origin):
    record(project, origin, "--", "-k", "secrets").expect(0)
    shutil.rmtree(project.path / ".cache")
    project.lanes("run", "--", "-k", "secrets").expect(3, "is not ready", "resources record")
    record(project, origin, "--", "-k", "secrets").expect(0, "default.json: 0.")
    origin.stop()
    project.lanes("run", "--", "-k", "secrets").expect(0)


def test_replay_gives_a_header_s_bytes_and_an_unbundled_set_stays_so(project, origin):
    name = "café.txt".encode()
    origin.serve("/named", headers={"X-Name": name.decode("latin-1")})
    suite = f"""
        import os, httpx

        def test_header():
            for path in ("/named?added", "/named?recorded"):
                assert (b"X-Name", {name!r}) in httpx.get(os.environ["ORIGIN"] + path).headers.raw
    """
    project.write({"test_api.py": suite})
    for path, options in (("/items", ["--no-bundle"]), ("/named?added", [])):
        project.lanes("resources", "add", origin.url(path), *options, env=origin.online).expect(0)
    record(project, origin).expect(0)
    assert "embedded" in project.read("test-resources/manifests/lock.json")
    project.lanes("run").expect(0)


def test_a_token_that_the_server_issues_is_used_but_not_kept(project, origin):
    issued = "issued/by+the-server"
    grant = json.dumps({"access_token": issued}).encode()
    origin.serve("/login", grant, headers={"Content-Type": "application/json"})
    suite = """
        import os, httpx

        def test_login():
            client = httpx.Client(base_url=os.environ["ORIGIN"])
            token = client.post("/login").json()["access_token"]
            fields, headers = {"token": token}, {"Authorization": "Bearer " + token}
            assert client.post("/me", params=fields, data=fields, headers=headers).text == "ann"
    """
    project.write({"test_api.py": suite})
    record(project, origin, "-n", "0").expect(0)
    sent, field = origin.requests[-1], urlencode({"token": issued})
    assert (sent.path, sent.body.decode()) == (f"/me?{field}", field)
    assert sent.headers["authorization"] == f"Bearer {issued}"
    files = (path for path in project.path.rglob("*") if path.is_file())
    assert [path for path in files if b"the-server" in path.read_bytes()] == []
    project.lanes("run", "-n", "0").expect(0)
