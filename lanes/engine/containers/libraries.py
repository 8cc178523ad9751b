"""Holding the Docker SDK and testcontainers, where a project has them, to the fixture's rules."""

from __future__ import annotations

import contextlib
from importlib import import_module
from typing import Any

import pytest

from lanes.engine.containers.api import ContainerError
from lanes.engine.containers.group import Containers


def confine_libraries(group: Containers, patch: pytest.MonkeyPatch) -> None:
    with contextlib.suppress(ImportError):
        _confine_sdk(import_module("docker.api.client").APIClient, group, patch)
        _confine_testcontainers(import_module("testcontainers.core.container"), group, patch)


def _confine_sdk(client: Any, group: Containers, patch: pytest.MonkeyPatch) -> None:
    sdk_create, sdk_inspect = client.create_container_from_config, client.inspect_image
    sdk_network, sdk_remove = client.create_network, client.remove_container

    def create_container_from_config(self: Any, config: Any, *rest: Any, **options: Any) -> Any:
        return sdk_create(self, group.confined(config), *rest, **options)

    def inspect_image(self: Any, image: str) -> Any:
        with contextlib.suppress(ContainerError):
            image = group.image(image)
        return sdk_inspect(self, image)

    def pull(_: Any, repository: str, tag: str | None = None, *__: Any, **___: Any) -> Any:
        separator = "@" if (tag or "").startswith("sha256:") else ":"
        group.image(f"{repository}{separator}{tag}" if tag else repository)
        return iter(())

    def create_network(self: Any, *arguments: Any, **options: Any) -> Any:
        options |= {"internal": True, "labels": (options.get("labels") or {}) | group.labels}
        return sdk_network(self, *arguments, **options)

    def remove_container(self: Any, container: Any, *rest: Any, **options: Any) -> None:
        sdk_remove(self, container, *rest, **options)
        group.container(str(container)).close_ports()

    for method in (
        create_container_from_config,
        inspect_image,
        pull,
        create_network,
        remove_container,
    ):
        patch.setattr(client, method.__name__, method)


def _confine_testcontainers(module: Any, group: Containers, patch: pytest.MonkeyPatch) -> None:
    def get_exposed_port(self: Any, port: int | str) -> int:
        container = group.container(self.get_wrapped_container().id)
        return container.forwarded_port(int(str(port).removesuffix("/tcp")))

    patch.setattr(module.DockerContainer, "get_exposed_port", get_exposed_port)
    patch.setattr(module.DockerContainer, "get_container_host_ip", lambda _: "127.0.0.1")
    # Its reaper would have to be pulled, and the run removes the containers anyway.
    patch.setattr(module.Reaper, "get_instance", lambda: None)
