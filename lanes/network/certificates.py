"""TLS for whatever host a client asks for."""

from __future__ import annotations

import functools
import socket
import ssl
import threading
from collections.abc import Callable
from pathlib import Path

from lanes.network.trust import Authority


class Terminator:
    def __init__(self, authority: Authority, folder: Path) -> None:
        self._authority, self._file = authority, folder / "server.pem"
        self._lock = threading.Lock()
        self._context_for = functools.lru_cache(1024)(self._make_context)
        self._handshake = threading.local()

    def accept(
        self, client: socket.socket, address: str, on_name: Callable[[str], None]
    ) -> ssl.SSLSocket:
        """Answer as the host that the client names, or as `address` if it names none."""
        self._handshake.on_name = on_name
        return self._context_for(address).wrap_socket(client, server_side=True)

    def _make_context(self, host: str) -> ssl.SSLContext:
        import trustme

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.sni_callback = self._choose  # type: ignore[assignment]
        context.set_alpn_protocols(["http/1.1"])
        issuer = trustme.CA.from_pem(self._authority.certificate, self._authority.key)
        # The wildcard form lets through a first label that IDNA forbids, such as "my_bucket".
        try:
            leaf = issuer.issue_cert(host)
        except ValueError:
            leaf = issuer.issue_cert(f"*.{host.partition('.')[2]}")
        with self._lock:
            leaf.private_key_and_cert_chain_pem.write_to_path(self._file)
            context.load_cert_chain(self._file)
        return context

    def _choose(self, client: ssl.SSLSocket, name: str | None, _: ssl.SSLContext) -> int | None:
        if name:
            self._handshake.on_name(name)
            try:
                client.context = self._context_for(name.lower().rstrip("."))
            except ValueError:
                return ssl.ALERT_DESCRIPTION_UNRECOGNIZED_NAME
        return None
