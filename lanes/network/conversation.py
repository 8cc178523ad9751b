"""One client's connection to the replay server: HTTP/1.1, plain or in TLS, direct or as a proxy."""

from __future__ import annotations

import contextlib
import hashlib
import http.client
import socket
import ssl
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import h11

from lanes.engine.network import journal
from lanes.engine.network.guard import canonical
from lanes.network import relay
from lanes.network.catalogue import DAMAGED, Catalogue, Undeclared
from lanes.network.certificates import Terminator
from lanes.network.messages import CHUNK, Request, Response, text_response
from lanes.network.owners import Owners
from lanes.network.plan import Endpoint, Plan, endpoint_of, parse_endpoint
from lanes.network.refusals import allow_hint, is_expected_now

MAX_HEAD_BYTES = 128 << 10
IDLE_SECONDS = 300
_FIRST_WORD_SECONDS = 5
_TLS_RECORD = b"\x16"
_DISTRUST = (
    "The client gave up on the replay server's certificate."
    " Make it trust the file that SSL_CERT_FILE names."
)


class Site(NamedTuple):
    """What all connections share."""

    plan: Plan
    catalogue: Catalogue
    terminator: Terminator
    owners: Owners
    folder: Path
    sealed: bool
    record: Callable[[Request], Response] | None

    def report(self, kind: str, target: str, pids: str, hint: str = "", moment: int = 0) -> None:
        journal.append(str(self.folder / journal.EVENTS), kind, target, pids, hint, moment=moment)

    def is_host_port(self, endpoint: Endpoint) -> bool:
        ports = (self.folder / journal.HOST_PORTS).read_text().split()
        return self.plan.is_local(endpoint.host) and str(endpoint.port) in ports

    def passes_through(self, endpoint: Endpoint) -> bool:
        """True for an allowed address, and for a server of the tests reached through the proxy."""
        return self.plan.is_allowed(endpoint) or (
            not self.sealed
            and self.plan.is_local(endpoint.host)
            and endpoint.port not in self.plan.local_ports(self.plan.origins)
            and not self.is_host_port(endpoint)
        )


class Conversation:
    def __init__(self, site: Site, client: socket.socket, peer_port: int) -> None:
        self._site, self._client, self._peer_port = site, client, peer_port
        self._destination = Endpoint(*client.getsockname()[:2])
        """The best that is known of where the client meant to go."""
        self._scheme = "http"
        self._pids = ""
        self._opened = time.monotonic_ns()
        self._is_unexplained = False
        """True while a tunnel to an undeclared address has carried no request."""
        self._http = _parser()

    def hold(self) -> None:
        try:
            self._begin()
            while isinstance(head := self._next_event(), h11.Request) and self._answer(head):
                if self._http.states == {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
                    self._http.start_next_cycle()
        except h11.RemoteProtocolError as error:
            self._reject(error.error_status_hint)
        except (ValueError, TimeoutError):
            self._reject(400)
        finally:
            if self._is_unexplained:
                self._report(journal.CONNECT, f"tcp://{self._destination}", "")
            self._client.close()

    def _begin(self) -> None:
        # A recording listens on the host's ports. There, and in a tunnel, a database's client
        # may await a greeting.
        may_not_be_web = self._is_unexplained or (
            self._site.plan.recording and self._site.is_host_port(self._destination)
        )
        self._client.settimeout(_FIRST_WORD_SECONDS if may_not_be_web else IDLE_SECONDS)
        first = self._client.recv(1, socket.MSG_PEEK)
        self._client.settimeout(IDLE_SECONDS)
        if first != _TLS_RECORD:
            return
        try:
            self._client = self._site.terminator.accept(
                self._client, self._destination.host, self._on_name
            )
        except OSError as error:
            is_alert = isinstance(error, ssl.SSLError) and "ALERT" in (error.reason or "")
            if is_alert or (self._pids and not self._site.plan.is_known(self._destination.host)):
                self._report(journal.CONNECT, f"https://{self._destination}", _DISTRUST)
            raise
        self._scheme = "https"

    def _on_name(self, name: str) -> None:
        self._destination = self._destination._replace(host=canonical(name))
        if not self._site.plan.is_known(self._destination.host):
            self._owner()  # while the client is surely there

    def _answer(self, head: h11.Request) -> bool:
        """False once the connection is to end."""
        method, target = head.method.decode(), head.target.decode("latin-1")
        headers: dict[str, str] = {}
        for raw_name, raw_value in head.headers:
            name, value = raw_name.decode(), raw_value.decode("latin-1")
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
        if method == "CONNECT":
            return self._tunnel(target)
        if target.startswith(("/", "*")):
            url = f"{self._scheme}://{headers.get('host') or self._destination}{target.lstrip('*')}"
        else:
            url = target
            if self._scheme == "http" and self._site.passes_through(endpoint_of(url)):
                return self._forward(head, url)
        endpoint_of(url)
        with contextlib.ExitStack() as stack:
            request = self._read_body(Request(method, url, headers), stack)
            self._is_unexplained = False
            try:
                response = self._response_to(request)
            except Undeclared as refusal:
                self._report(method, refusal.url, refusal.hint)
                text = f"Lanes refused {method} {refusal.url}\n{refusal.hint}\n"
                response = text_response(504, text)
            try:
                self._send(response, is_head=method == "HEAD")
            except h11.LocalProtocolError:
                shown = self._site.catalogue.secrecy.shown(request)
                self._report(method, shown, DAMAGED)
                return False
        return self._http.our_state is h11.DONE

    def _response_to(self, request: Request) -> Response:
        site = self._site
        if site.record and not is_expected_now(
            site.folder, self._owner(), site.catalogue.secrecy.shown(request)
        ):
            return site.record(request)
        return site.catalogue.answer(request)

    def _read_body(self, request: Request, stack: contextlib.ExitStack) -> Request:
        if self._http.they_are_waiting_for_100_continue:
            self._write(h11.InformationalResponse(status_code=100, headers=[], reason="Continue"))
        digest, size, kept = hashlib.sha256(), 0, None
        if self._site.plan.recording:
            kept = stack.enter_context(tempfile.TemporaryFile(dir=self._site.folder))  # noqa: SIM115
        while isinstance(event := self._next_event(), h11.Data):
            digest.update(event.data)
            size += len(event.data)
            if kept:
                kept.write(event.data)
        return request._replace(body_sha256=digest.hexdigest(), body=kept) if size else request

    def _send(self, response: Response, *, is_head: bool = False) -> None:
        headers = response.headers
        if response.length is not None and response.status not in (204, 304):
            headers = [pair for pair in headers if pair[0].lower() != "content-length"]
            headers.append(("Content-Length", str(response.length)))
        head = h11.Response(
            status_code=response.status,
            headers=[(name.encode(), _header_bytes(value)) for name, value in headers],
            reason=http.client.responses.get(response.status, ""),
        )
        pending = self._http.send(head) or b""  # goes out with the first chunk
        for chunk in () if is_head or response.status in (204, 304) else response.body:
            self._client.sendall(pending + (self._http.send(h11.Data(chunk)) or b""))
            pending = b""
        if pending := pending + (self._http.send(h11.EndOfMessage()) or b""):
            self._client.sendall(pending)

    def _tunnel(self, target: str) -> bool:
        endpoint = parse_endpoint(target.rpartition("@")[2])
        if not endpoint or self._scheme != "http":
            raise ValueError(target)
        established = b"HTTP/1.1 200 Connection established\r\n\r\n"
        if self._site.passes_through(endpoint):
            return self._pass_through(endpoint, to_client=established)
        self._client.sendall(established)
        self._destination, self._http = endpoint, _parser()
        self._is_unexplained = endpoint not in self._site.plan.origins
        self._on_name(endpoint.host)
        self._begin()
        return True

    def _forward(self, head: h11.Request, url: str) -> bool:
        path = url[url.index("//") + 2 + len(urlsplit(url).netloc) :] or "/"
        lines = [b"%s %s HTTP/%s" % (head.method, path.encode("latin-1"), head.http_version)]
        is_upgrade = any(name == b"upgrade" for name, _ in head.headers)
        # The next request on this connection may be for another host.
        lines.append(b"Connection: Upgrade" if is_upgrade else b"Connection: close")
        for name, value in head.headers.raw_items():
            if name.lower() not in (b"connection", b"proxy-connection", b"proxy-authorization"):
                lines.append(b"%s: %s" % (name, value))
        return self._pass_through(endpoint_of(url), to_server=b"\r\n".join([*lines, b"", b""]))

    def _pass_through(
        self, endpoint: Endpoint, *, to_client: bytes = b"", to_server: bytes = b""
    ) -> bool:
        with relay.dial(endpoint) as upstream:
            self._client.sendall(to_client)
            upstream.sendall(to_server + self._http.trailing_data[0])
            relay.splice(self._client, upstream)
        return False

    def _reject(self, status: int) -> None:
        plan, destination = self._site.plan, self._destination
        if plan.recording and self._site.is_host_port(destination):
            self._report(journal.CONNECT, f"tcp://{destination}", allow_hint(str(destination)))
        if self._http.our_state in (h11.IDLE, h11.SEND_RESPONSE):
            response = text_response(status, "Lanes could not read this request as HTTP/1.1.\n")
            with contextlib.suppress(h11.LocalProtocolError):
                self._send(response._replace(headers=[*response.headers, ("Connection", "close")]))

    def _next_event(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            try:
                self._http.receive_data(self._client.recv(CHUNK >> 2))
            except TimeoutError:  # an answer could be taken for that to the client's next request
                raise ConnectionAbortedError from None
        return event

    def _write(self, event: h11.Event) -> None:
        self._client.sendall(self._http.send(event) or b"")

    def _owner(self) -> str:
        self._pids = self._pids or self._site.owners.of(self._peer_port)
        return self._pids

    def _report(self, kind: str, target: str, hint: str) -> None:
        self._is_unexplained = False
        # A connection proves fruitless only once its client has left, perhaps for the next test.
        moment = self._opened if kind == journal.CONNECT else 0
        self._site.report(kind, target, self._owner(), hint, moment)


def _header_bytes(value: str) -> bytes:
    return value.encode("latin-1", "replace").strip()


def _parser() -> h11.Connection:
    return h11.Connection(h11.SERVER, max_incomplete_event_size=MAX_HEAD_BYTES)
