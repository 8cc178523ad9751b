"""A real HTTP or HTTPS server on loopback, standing for the service that resources come from."""

import contextlib
import hashlib
import http.server
import re
import socket
import ssl
import threading
from typing import NamedTuple

import trustme


class Request(NamedTuple):
    method: str
    path: str
    headers: dict
    """By lower-case name."""
    body: bytes


def sha256(content):
    return hashlib.sha256(content).hexdigest()


class Authority:
    """A private CA. A process that is given `env` trusts it."""

    def __init__(self, folder):
        self.ca = trustme.CA()
        self.path = folder / "origin-ca.pem"
        self.ca.cert_pem.write_to_path(self.path)
        self.env = {"SSL_CERT_FILE": str(self.path), "REQUESTS_CA_BUNDLE": str(self.path)}


class Origin:
    """Serves from its creation until `stop` or the end of a `with`. HTTPS, given an authority."""

    def __init__(self, authority=None, *, names=(), port=0):
        self.requests = []
        self.routes = {}
        self._connections = []
        self._context = None
        if authority:
            self._context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            authority.ca.issue_cert("127.0.0.1", "localhost", *names).configure_cert(self._context)
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.origin = self
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def url(self, path, host="127.0.0.1"):
        return f"{'https' if self._context else 'http'}://{host}:{self.port}{path}"

    def serve(self, path, body=b"", *, status=200, headers=None):
        """Answer any method at `path`, honouring Range. Return the URL."""
        return self.handle(path, lambda exchange: exchange.reply(body, status, headers))

    def redirect(self, path, location, status=302):
        return self.serve(path, status=status, headers={"Location": location})

    def handle(self, path, function):
        """Call `function(exchange)`, which has `.received`, `.reply(...)` and `.wfile`."""
        self.routes[path] = function
        return self.url(path)

    def stop(self):
        self._server.shutdown()
        self._server.server_close()
        for connection in self._connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class _Server(http.server.ThreadingHTTPServer):
    request_queue_size = 64

    def server_bind(self):
        http.server.socketserver.TCPServer.server_bind(self)  # without the reverse look-up

    def finish_request(self, connection, address):
        with contextlib.suppress(OSError):  # clients are killed and cut off on purpose
            if self.origin._context:
                connection = self.origin._context.wrap_socket(connection, server_side=True)
            self.origin._connections.append(connection)
            with connection:
                super().finish_request(connection, address)


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        origin = self.server.origin
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        self.received = Request(self.command, self.path, headers, body)
        origin.requests.append(self.received)
        if route := origin.routes.get(self.path) or origin.routes.get(self.path.split("?")[0]):
            route(self)
        else:
            self.reply(b"not found", 404)

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def reply(self, body=b"", status=200, headers=None, *, cut_after=None):
        """With `cut_after`, promise the whole body, send that many bytes and hang up."""
        headers = dict(headers or {})
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if wanted and status == 200:
            first, last = int(wanted[1]), min(int(wanted[2] or len(body)), len(body) - 1)
            headers["Content-Range"] = f"bytes {first}-{last}/{len(body)}"
            status, body = 206 if first <= last else 416, body[first : last + 1]
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[:cut_after])
        if cut_after is not None:
            self.close_connection = True

    def log_message(self, *_):
        pass
