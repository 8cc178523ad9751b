"""A process outside the seal that connects to this run's containers and hands the sockets in.

An internal network publishes no ports, and the seal has no route to it. Standard input is the
listening socket. A request is one line, "CONTAINER PORT"; the answer is a descriptor or a reason.
"""

from __future__ import annotations

import contextlib
import ctypes
import socket
import sys
import threading
from typing import Any

from lanes.engine.containers_api import ContainerError, Engine

_CLONE_NEWNET = 0x40000000
CONNECT_TIMEOUT = 10


def serve(listener: socket.socket, run_id: str) -> None:
    while True:
        # A thread for each, since entering a network namespace changes the whole thread.
        threading.Thread(target=_answer, args=(listener.accept()[0], run_id), daemon=True).start()


def _answer(client: socket.socket, run_id: str) -> None:
    with client, contextlib.suppress(OSError):
        try:
            container, port = client.recv(200).decode().split()
            with _connect(container, int(port), run_id) as connection:
                socket.send_fds(client, [b"connected"], [connection.fileno()])
        except (ConnectionRefusedError, TimeoutError):
            client.sendall(b"refused")
        except (ContainerError, OSError, ValueError, OverflowError) as error:
            client.sendall(str(error).encode())


def _connect(container: str, port: int, run_id: str) -> socket.socket:
    details = Engine().call("GET", f"/containers/{container}/json")
    if (details["Config"]["Labels"] or {}).get("lanes.run") != run_id:
        raise ContainerError("this run did not start that container")
    settings = details["NetworkSettings"]
    network = next((one for one in settings["Networks"].values() if one["IPAddress"]), None)
    if not details["State"]["Running"] or not network:
        raise ContainerError(f"it is not running (exit code {details['State']['ExitCode']})")
    if not (_enter(settings["SandboxKey"]) or _is_on_this_machine(network)):
        raise ContainerError(
            "its network cannot be reached from here, as with Docker Desktop or rootless Docker."
            " Run Lanes on the engine's own host"
        )
    return socket.create_connection((network["IPAddress"], port), CONNECT_TIMEOUT)


def _enter(namespace: str) -> bool:
    """Move this thread into the container's network, which only root may do."""
    try:
        with open(namespace, "rb") as file:
            return bool(ctypes.CDLL(None).setns(file.fileno(), _CLONE_NEWNET) == 0)
    except OSError:
        return False


def _is_on_this_machine(network: dict[str, Any]) -> bool:
    """Elsewhere, the container's address could be that of some unrelated host."""
    pools = Engine().call("GET", f"/networks/{network['NetworkID']}")["IPAM"]["Config"]
    with socket.socket() as probe, contextlib.suppress(OSError, LookupError):
        probe.bind((pools[0]["Gateway"], 0))
        return True
    return False


if __name__ == "__main__":
    serve(socket.socket(fileno=0), sys.argv[1])
