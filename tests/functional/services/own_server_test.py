"""A server whose address the user has set is theirs."""

import contextlib
import sys

import pytest

from tests.functional.internal.support.projects import finish
from tests.functional.services.toys import arrange, events, toy

HTTP = 'ready = { http = "/health" }\nready-timeout = 0.3'


@contextlib.contextmanager
def own_server(project, *habits):
    server = project.start(sys.executable, "-u", "toy_server.py", "mine", 0, *habits)
    try:
        yield f"127.0.0.1:{server.stdout.readline().split()[-1]}"
    finally:
        server.kill()
        finish(server)


def test_it_is_reached_through_the_seal_and_never_stopped(project):
    keys = HTTP + '\nneeds = ["db"]\nruntimes = ["absent"]'
    absent = '[tool.lanes.runtime.absent]\ncommand = "no-such-program"'
    tests = 'def test_it(): assert get("WEB_ADDRESS") == "mine"'
    arrange(project, toy(keys=keys) + toy("db") + absent, tests)

    with own_server(project) as address:
        result = project.lanes("run", "--network", "sealed", env={"WEB_ADDRESS": address})

    result.expect(0, f"your own server at {address}")
    assert project.report()["network"] == "sealed"
    assert events(project) == ["mine started", "mine listens"]


def test_an_unhealthy_one_fails_the_run(project):
    arrange(project, toy(keys=HTTP))

    with own_server(project, "sick") as address:
        result = project.lanes("run", env={"WEB_ADDRESS": address})

    result.expect(3, "answered 503", "unset WEB_ADDRESS")
    assert events(project) == ["mine started", "mine listens"]


def test_the_seals_forwarder_does_not_make_a_stopped_one_look_healthy(project):
    arrange(project, toy(), "def test_it(): pass")
    with own_server(project) as address:
        pass

    result = project.lanes("run", "--network", "sealed", env={"WEB_ADDRESS": address})

    result.expect(3, "is not healthy", "refused")


@pytest.mark.parametrize("address", ["http://me:secret@web.test:80", "web.test", "web.test:99999"])
def test_the_address_must_be_host_and_port(project, address):
    arrange(project, toy())

    result = project.lanes("run", env={"WEB_ADDRESS": address})

    result.expect(2, "WEB_ADDRESS", "not HOST:PORT")
    assert "secret" not in result.output
