"""The Docker Engine API over its Unix socket, which crosses the seal."""

from __future__ import annotations

import http.client
import json
import os
import socket
import time
from typing import Any, BinaryIO
from urllib.parse import quote

IMAGES_VARIABLE = "LANES_IMAGES"
"""JSON: the engine's id for each declared reference."""
LABELS_VARIABLE = "LANES_CONTAINER_LABELS"
"""JSON: the labels that mark a container or network as this run's."""
DIALER_VARIABLE = "LANES_CONTAINER_DIALER"
"""The socket of the process outside the seal that connects to containers."""
TIMEOUT, REMOVAL_TIMEOUT = 600, 30


class ContainerError(Exception):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Engine:
    def __init__(self) -> None:
        self.address = os.environ.get("DOCKER_HOST") or "unix:///var/run/docker.sock"
        if not self.address.startswith("unix://"):
            raise ContainerError(
                "DOCKER_HOST is not a Unix socket, and nothing else crosses the seal."
                " Set it to unix:///PATH."
            )

    def call(self, method: str, path: str, body: object = None) -> Any:
        content = None if body is None else json.dumps(body).encode()
        return json.loads(self.send(method, path, content, "application/json") or "null")

    def find(self, path: str) -> Any:
        """None if the engine has no such thing."""
        try:
            return self.call("GET", path)
        except ContainerError as error:
            if error.status != 404:
                raise
            return None

    def send(self, method: str, path: str, content: bytes | BinaryIO | None, kind: str) -> bytes:
        connection = http.client.HTTPConnection("docker", blocksize=1 << 18)
        try:
            with socket.socket(socket.AF_UNIX) as connection.sock:
                connection.sock.settimeout(TIMEOUT)
                connection.sock.connect(self.address.removeprefix("unix://"))
                connection.request(method, path, content, {"Content-Type": kind})
                with connection.getresponse() as response:
                    answer = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise ContainerError(
                f"no container engine answers at {self.address} ({error})."
                " Start Docker, or set DOCKER_HOST."
            ) from None
        if response.status >= 400:
            said = answer.decode(errors="replace").strip()
            raise ContainerError(f"the engine refused {method} {path}: {said}", response.status)
        return answer

    def labelled(self, kind: str, labels: dict[str, str]) -> list[dict[str, Any]]:
        """The "containers" or "networks" that have all these labels."""
        filters = quote(json.dumps({"label": [f"{key}={value}" for key, value in labels.items()]}))
        path = "/containers/json?all=1&" if kind == "containers" else "/networks?"
        return list(self.call("GET", f"{path}filters={filters}"))

    def remove_labelled(self, labels: dict[str, str]) -> None:
        """Remove those containers with their volumes, and then those networks."""
        deadline = time.monotonic() + REMOVAL_TIMEOUT
        while True:
            try:
                for kind, options in (("containers", "?force=1&v=1"), ("networks", "")):
                    for found in self.labelled(kind, labels):
                        self.call("DELETE", f"/{kind}/{found['Id']}{options}")
                return
            except ContainerError as error:
                # The engine may still be acting on a request of a process that was killed.
                if not error.status or time.monotonic() > deadline:
                    raise
                time.sleep(0.1)
