import base64
import json
import shutil

import pytest

from tests.functional.internal.support.docker_hosts import Host
from tests.functional.resources.workspace import file_entry, http_entry

pytestmark = pytest.mark.functionallong

PASSWORD = "pa55-word"
BCRYPT_OF_PASSWORD = "$2b$04$tAEO0qcWQ6JBRg89LkAlDO8Pz/EfxBCH5WjAn1ioQRwBzMt2FWvNy"


@pytest.mark.parametrize("login", ["configuration", "helper"])
def test_a_set_goes_through_a_real_registry_that_wants_a_login(work, origin, authority, login):
    project = work.project
    work.declare(
        files=[file_entry(origin.serve("/a", b"a" * 3_000_000), b"a" * 3_000_000)],
        http=[http_entry(origin.serve("/b", b"b"), b"b")],
    )
    work.online("update").expect(0)
    origin.stop()
    with Host() as host:
        users, key = host.folder / "users", host.folder / "server.pem"
        users.write_text(f"me:{BCRYPT_OF_PASSWORD}\n")
        authority.ca.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(key)
        address, stop = host.start_registry(
            5000,
            auth={"htpasswd": {"realm": "tests", "path": str(users)}},
            http={"tls": {"certificate": str(key), "key": str(key)}},
        )
        project.write({"pyproject.toml": f'[tool.lanes]\nregistry = "{address}/acme/resources"'})
        (host.folder / "config.json").write_text("{}")
        host.lanes(project, "resources", "push").expect(3, f"docker login {address}")
        config = {
            "auths": {address: {"auth": base64.b64encode(f"me:{PASSWORD}".encode()).decode()}}
        }
        if login == "helper":
            config, helper = {"credsStore": "own"}, host.folder / "docker-credential-own"
            answer = json.dumps({"Username": "me", "Secret": PASSWORD})
            helper.write_text(f"#!/bin/sh\ncat >/dev/null; echo '{answer}'\n")
            helper.chmod(0o755)
            project.env["PATH"] += f":{host.folder}"
        (host.folder / "config.json").write_text(json.dumps(config))
        pushed = host.lanes(project, "resources", "push").expect(0)
        host.lanes(project, "resources", "push").expect(0)
        shutil.rmtree(work.cache)
        work.offline("prepare").expect(3, "lanes resources pull --set default")
        work.assert_nowhere(PASSWORD, pushed, host.lanes(project, "resources", "pull").expect(0))
        stop()
    work.offline("prepare").expect(0, "1 response, 1 file")
    assert work.placed("SAMPLE/a").read_bytes() == b"a" * 3_000_000
