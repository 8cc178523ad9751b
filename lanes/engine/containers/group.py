"""Containers of declared images, on a network that leads nowhere."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any
from urllib.parse import quote

from lanes.engine.containers.api import IMAGES_VARIABLE, LABELS_VARIABLE, ContainerError, Engine
from lanes.engine.containers.ports import Forward, dial


class Container:
    def __init__(self, engine: Engine, container_id: str) -> None:
        self.id = container_id
        self._engine = engine
        self._forwards: dict[int, Forward] = {}

    def address(self, port: int, timeout: float = 60) -> tuple[str, int]:
        """A host and port that lead to `port`, once the container listens on it."""
        deadline = time.monotonic() + timeout
        try:
            while not (connection := dial(self.id, port)):
                if time.monotonic() > deadline:
                    raise ContainerError(f"nothing listens on port {port} after {timeout} s.")
                time.sleep(0.05)
        except ContainerError as error:
            raise ContainerError(f"{error} Its log ends:\n{self.logs()[-2000:]}") from None
        connection.close()
        return "127.0.0.1", self.forwarded_port(port)

    def forwarded_port(self, port: int) -> int:
        if port not in self._forwards:
            self._forwards[port] = Forward(self.id, port)
        return self._forwards[port].port

    def close_ports(self) -> None:
        while self._forwards:
            self._forwards.popitem()[1].close()

    def wait(self) -> int:
        """The exit code, once it has ended."""
        return int(self._engine.call("POST", f"/containers/{self.id}/wait")["StatusCode"])

    def logs(self) -> str:
        path = f"/containers/{self.id}/logs?stdout=1&stderr=1"
        frames, text = memoryview(self._engine.send("GET", path, None, "text/plain")), bytearray()
        while frames:  # each has an 8-byte header that ends in its length
            end = 8 + int.from_bytes(frames[4:8], "big")
            text += frames[8:end]
            frames = frames[end:]
        return text.decode(errors="replace")


class Containers:
    """Containers that share one internal network, and are removed together."""

    def __init__(self) -> None:
        self._engine = Engine()
        self._name = f"lanes-{os.urandom(8).hex()}"
        self._known: dict[str, Container] = {}
        self.labels = json.loads(os.environ[LABELS_VARIABLE]) | {"lanes.group": self._name}

    def image(self, reference: str) -> str:
        """The engine's id for a declared image. The digest may be left out if only one fits."""
        declared: dict[str, str] = json.loads(os.environ[IMAGES_VARIABLE])
        fitting = {
            image_id
            for name, image_id in declared.items()
            if reference in (name, name.partition("@")[0], image_id)
        }
        if len(fitting) != 1:
            raise ContainerError(
                f"{reference} is not one image of this lane's resource set, and Lanes never pulls."
                f" Declare it with `lanes resources add`, or use one of: {', '.join(declared)}"
            )
        if not self._engine.find(f"/images/{(image_id := fitting.pop())}/json"):
            raise ContainerError(
                f"{reference} is no longer loaded, and Lanes never pulls."
                " Run `lanes resources prepare`."
            )
        return image_id

    def start(
        self,
        reference: str,
        command: Sequence[str] | None = None,
        *,
        env: Mapping[str, str] | None = None,
        alias: str | None = None,
    ) -> Container:
        """The other containers of this fixture reach it by the name `alias`."""
        variables = [f"{name}={value}" for name, value in (env or {}).items()]
        settings = self.confined({"Image": reference, "Cmd": command, "Env": variables})
        endpoint = {"Aliases": [alias] if alias else []}
        settings["NetworkingConfig"] = {"EndpointsConfig": {self._network: endpoint}}
        container_id = self._engine.call("POST", "/containers/create", settings)["Id"]
        self._engine.call("POST", f"/containers/{container_id}/start")
        return self.container(container_id)

    def confined(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """A request to create a container, changed so that it keeps our rules."""
        image = self.image(settings["Image"])
        host = dict(settings.get("HostConfig") or {})
        network = host.get("NetworkMode") or "default"
        if network in ("default", "bridge"):
            network = self._network
            settings = {**settings, "NetworkingConfig": None}
        elif network != "none" and not self._is_internal(network):
            raise ContainerError(
                f"the network {network!r} is not internal, so the container could reach outside."
                " Name no network, or create one in the test."
            )
        # Older engines answer an internal network's look-ups from outside, unless given a server.
        host |= {"NetworkMode": network, "PortBindings": {}, "Dns": ["127.0.0.1"]}
        labels = (settings.get("Labels") or {}) | self.labels
        return {**settings, "Image": image, "Labels": labels, "HostConfig": host}

    def container(self, container_id: str) -> Container:
        return self._known.setdefault(container_id, Container(self._engine, container_id))

    def remove(self) -> None:
        self._engine.remove_labelled(self.labels)
        for container in self._known.values():
            container.close_ports()

    def _is_internal(self, network: str) -> bool:
        return bool((self._engine.find(f"/networks/{quote(network)}") or {}).get("Internal"))

    @cached_property
    def _network(self) -> str:
        settings = {"Name": self._name, "Internal": True, "Labels": self.labels}
        self._engine.call("POST", "/networks/create", settings)
        return self._name
