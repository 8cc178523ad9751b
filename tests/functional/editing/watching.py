"""A running `lanes watch`, and a service for it to keep up."""

import contextlib
import os
import signal
import subprocess

import psutil

from tests.functional.internal.support.projects import wait_until

IDLE = "watching for changes"
SERVICE = {
    "pyproject.toml": """
        [tool.lanes.lane.functional]
        services = ["api"]
        [tool.lanes.service.api]
        command = ["{python}", "-c", "import api", "{port}"]
        address-env = "API"
    """,
    "api.py": """
        import socket, sys, answer
        print("up", file=open("../starts", "a"), flush=True)
        server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
        while True:
            with server.accept()[0] as client:
                client.send(answer.TEXT)
    """,
    "answer.py": "TEXT = b'yes'",
    "tests/functional/shop/api_test.py": """
        import os, socket
        def test_api():
            with socket.create_connection(os.environ["API"].split(":")) as server:
                assert server.recv(9) == b"yes"
    """,
}


class Watch:
    def __init__(self, project, process, log):
        self.project, self.process, self._log, self._read = project, process, log, 0

    def until(self, text):
        """What it printed up to the next `text`."""

        def printed():
            new = self._log.read_text(encoding="utf-8")[self._read :]
            assert text in new or self.process.poll() is None, new
            return text in new and new[: new.index(text) + len(text)]

        try:
            new = wait_until(printed)
        except AssertionError:
            print(self._log.read_text(encoding="utf-8"))
            raise
        self._read += len(new)
        return new

    def save(self, name, old, new):
        """As editors do: write another file, and move it into place."""
        path = self.project.path / name
        draft = path.with_name(f"{path.name}~")
        draft.write_text(self.project.read(name).replace(old, new), encoding="utf-8")
        os.replace(draft, path)

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)


@contextlib.contextmanager
def watching(project, *words, **options):
    log = project.path.parent / "watch.log"
    with log.open("w") as output:
        streams = {"stdout": output, "stderr": subprocess.STDOUT}
        process = project.start_lanes("watch", *words, **streams, **options)
    try:
        yield Watch(project, process, log)
    finally:
        process.send_signal(signal.SIGTERM)
        process.wait(60)
