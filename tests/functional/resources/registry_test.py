"""Registry behaviour that the real one in the long tests does not show: tokens, wrong bytes."""

import base64
import json

import pytest

from tests.functional.internal.support.origins import Origin, sha256
from tests.functional.resources.workspace import file_entry

LOGIN = base64.b64encode(b"me:pa55-word").decode()


@pytest.fixture
def bundle(work, origin, tmp_path):
    """The bytes of a bundle that the lock names and the project lacks."""
    (tmp_path / "config.json").write_text("{}")
    work.project.env["DOCKER_CONFIG"] = str(tmp_path)
    work.declare(files=[file_entry(origin.serve("/a", b"a"), b"a")]).online("update").expect(0)
    content = work.bundle.read_bytes()
    work.bundle.unlink()
    return content


def test_pull_trades_the_saved_login_for_a_token(work, bundle, secure, authority, tmp_path):
    host = f"127.0.0.1:{secure.port}"
    challenge = (
        f'Bearer realm="{secure.url("/token")}",service="r",scope="repository:a/b:pull,push"'
    )

    def token(exchange):
        is_known = exchange.received.headers.get("authorization") == f"Basic {LOGIN}"
        exchange.reply(b'{"token": "granted"}', 200 if is_known else 401)

    def blob(exchange):
        if exchange.received.headers.get("authorization") == "Bearer granted":
            exchange.reply(b"", 307, {"Location": storage.serve("/blob", bundle)})
        else:
            exchange.reply(b"", 401, {"WWW-Authenticate": challenge})

    secure.handle("/token", token)
    secure.handle(f"/v2/a/b/blobs/sha256:{sha256(bundle)}", blob)
    with Origin(authority) as storage:
        work.offline("pull", "--registry", f"{host}/A/b").expect(3, f"docker login {host}")
        (tmp_path / "config.json").write_text(json.dumps({"auths": {host: {"auth": LOGIN}}}))
        work.offline("pull", "--registry", f"{host}/A/b").expect(0)
    assert work.bundle.read_bytes() == bundle
    assert secure.requests[1].path == "/token?service=r&scope=repository%3Aa%2Fb%3Apull%2Cpush"
    assert "authorization" not in storage.requests[0].headers


def test_nothing_moves_that_is_not_what_the_lock_names(work, bundle, origin):
    registry = ("--registry", origin.url("/a"))
    work.offline("pull").expect(2, "tool.lanes.registry")
    work.offline("pull", *registry).expect(3, "does not have", "resources push")
    origin.serve(f"/v2/a/blobs/sha256:{sha256(bundle)}", b"other")
    work.offline("pull", *registry).expect(3, "mismatch", sha256(b"other"))
    assert not work.bundle.exists()
    origin.requests.clear()
    work.bundle.write_bytes(b"other")
    work.offline("push", *registry).expect(3, "corrupt or stale")
    assert origin.requests == []


def test_an_image_is_taken_from_an_index_by_platform_and_checked(work, origin):
    def publish(kind, content, **fields):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        origin.serve(f"/v2/db/{kind}/sha256:{sha256(content)}", content)
        return {"digest": f"sha256:{sha256(content)}", "size": len(content), **fields}

    images = [
        publish(
            "manifests",
            {"config": publish("blobs", b"{}"), "layers": [publish("blobs", name.encode() * 9)]},
            platform={"os": "linux", "architecture": name},
        )
        for name in ("amd64", "arm64")
    ]
    reference = (
        f"127.0.0.1:{origin.port}/db:16@{publish('manifests', {'manifests': images})['digest']}"
    )
    work.online("add", reference, "--platform", "linux/s390x").expect(3, "linux/amd64, linux/arm64")
    work.online("add", reference, "--platform", "linux/arm64").expect(0)
    [archive] = [content for name, content in work.members().items() if name != "index.json"]
    assert b"arm64" * 9 in archive
    assert b"amd64" * 9 not in archive
    origin.serve(f"/v2/db/blobs/sha256:{sha256(b'arm64' * 9)}", b"other")
    work.online("add", reference, "--replace").expect(3, "mismatch", sha256(b"other"))
