"""Declaring resources without an origin, and running Lanes in a world of the test's own."""

import os
import sys
import textwrap

from lanes.config import Project
from lanes.resources import recording
from lanes.resources.credentials import Credentials
from lanes.resources.manifest import FileEntry, HttpEntry
from lanes.resources.sets import find_set
from tests.functional.network import outside

LANES = (sys.executable, "-m", "lanes")
AS_ORDINARY_USER = ("unshare", "--user", "--map-user=1234", "--map-group=1234")


def declare(project, url, body=b"", *, method="GET", status=200, headers=(), set=None, **entry):
    (project.path / "body").write_bytes(body)
    capture = recording.Capture(
        HttpEntry(method=method, url=url, sha256="", **entry),
        status,
        list(dict(headers).items()),
        str(project.path / "body"),
        Credentials(),
    )
    recording.record(find_set(Project(project.path), set, create=True), [capture])


def declare_file(project, url, body):
    resources = find_set(Project(project.path), None)
    with resources.store.locked():
        entry = FileEntry(url=url, sha256=resources.store.put([body]), environment="THE_FILE")
        resources.manifest = recording.declare(resources, [entry])
        recording.publish(resources, {}, manifest_changed=True)


def python(code, *arguments):
    return sys.executable, "-c", textwrap.dedent(code), *arguments


def offline(project, *command, mode="sealed", **options):
    return project.lanes("exec", "--network", mode, "--", *command, **options)


def in_world(project, *command, **options):
    """The command's result, and what the listeners outside heard."""
    log = project.path / "heard.log"
    log.write_text("")
    unshare = ["unshare", "--net", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    project.env["PYTEST_DEBUG_TEMPROOT"] = str(project.path.parent)  # the real root's is not ours
    result = project.run(*unshare, sys.executable, outside.__file__, log, *command, **options)
    return result, set(log.read_text().splitlines())


def refused(project, lane="functional"):
    """(method, URL, the test's name) of each refusal in the last run."""
    return {
        (entry["method"], entry["url"], entry["nodeid"].rpartition("::")[2])
        for entry in project.report(lane)["refused"]
    }
