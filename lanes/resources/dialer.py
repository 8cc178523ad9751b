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
from pathlib import Path

from lanes.engine.containers.api import ContainerError, Engine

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
    if not (_has_bridge(network["NetworkID"]) or _enter(details["State"]["Pid"], details["Id"])):
        raise ContainerError(
            "its network cannot be reached from here, as with Docker Desktop or rootless Docker."
            " Run Lanes on the engine's own host"
        )
    return socket.create_connection((network["IPAddress"], port), CONNECT_TIMEOUT)


def _has_bridge(network_id: str) -> bool:
    """Without the network's bridge, the container's address could be some unrelated host's."""
    return any(name == f"br-{network_id[:12]}" for _, name in socket.if_nameindex())


def _enter(pid: int, container_id: str) -> bool:
    """Move this thread into the container's network, which only root may do."""
    process = Path(f"/proc/{pid}")
    with contextlib.suppress(OSError), (process / "ns/net").open("rb") as namespace:
        # The engine's process ids need not be ours.
        if container_id.encode() in (process / "mountinfo").read_bytes():
            return bool(ctypes.CDLL(None).setns(namespace.fileno(), _CLONE_NEWNET) == 0)
    return False


if __name__ == "__main__":
    serve(socket.socket(fileno=0), sys.argv[1])
