"""The part of the OCI distribution API that bundles and images need, streaming both ways.

The `oras` package is not used, since it reads each upload into memory.
"""

from __future__ import annotations

import base64
import contextlib
import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.request import parse_http_list, parse_keqv_list

import httpx

from lanes.errors import PreconditionError, UsageError
from lanes.resources.bundle import MAX_EXPANDED_BYTES
from lanes.resources.store import read_chunks
from lanes.resources.transfers import (
    TRANSFER_ERRORS,
    Transfers,
    announced_size,
    describe_error,
    origin_of,
)

OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
MAX_MANIFEST_BYTES = 4 << 20
_MANIFEST_TYPES = (
    OCI_MANIFEST,
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
)
_REPOSITORY = re.compile(
    r"(?:(https?|oci)://)?([A-Za-z0-9.-]+(?::\d{1,5})?)/([a-z0-9][a-z0-9._/-]*?)/?", re.IGNORECASE
)
_DOCKER_HUB, _DOCKER_HUB_API = "docker.io", "registry-1.docker.io"


class NotInRegistry(PreconditionError):
    pass


class Repository:
    def __init__(self, transfers: Transfers, name: str) -> None:
        if not (parts := _REPOSITORY.fullmatch(name.strip())):
            raise UsageError(
                "the registry must be HOST/PATH, without a tag, user name or password. Write it"
                " as in ghcr.io/acme/test-resources."
            )
        self.transfers = transfers
        self.host, path = parts[2].lower(), parts[3].lower()  # GitHub's owners have capitals
        self.name = f"{self.host}/{path}"
        api_host = _DOCKER_HUB_API if self.host == _DOCKER_HUB else self.host
        self._base = httpx.URL(
            f"{'http' if parts[1] == 'http' else 'https'}://{api_host}/v2/{path}/"
        )
        # As in Docker, a registry on this machine need not speak TLS.
        self._may_be_plain = not parts[1] and self._base.host in ("localhost", "127.0.0.1")
        self._authorization = ""

    def manifest(self, digest: str) -> bytes:
        accept = {"Accept": ", ".join(_MANIFEST_TYPES)}
        return b"".join(self._verified("manifests", digest, accept, MAX_MANIFEST_BYTES))

    def blob(self, digest: str, limit: int = MAX_EXPANDED_BYTES) -> Iterator[bytes]:
        """The chunks of a blob. It raises after the last if they are not what `digest` names."""
        return self._verified("blobs", digest, {}, limit)

    def put_blob(self, digest: str, path: str) -> None:
        with contextlib.suppress(NotInRegistry), self._request("HEAD", f"blobs/{digest}"):
            return
        with self._request("POST", "blobs/uploads/") as response:
            upload = response.url.join(response.headers.get("location", ""))
        size = os.path.getsize(path)
        with self._request(
            "PUT",
            upload.copy_add_param("digest", digest),
            {"Content-Type": "application/octet-stream", "Content-Length": str(size)},
            lambda: self.transfers.counted(read_chunks(path), size),
        ):
            pass

    def put_manifest(self, tag: str, content: bytes) -> None:
        with self._request(
            "PUT", f"manifests/{tag}", {"Content-Type": OCI_MANIFEST}, lambda: content
        ):
            pass

    def _verified(
        self, kind: str, digest: str, headers: dict[str, str], limit: int
    ) -> Iterator[bytes]:
        found, size = hashlib.sha256(), 0
        with self._request("GET", f"{kind}/{digest}", headers) as response:
            for chunk in self.transfers.counted(response.iter_raw(), announced_size(response)):
                if (size := size + len(chunk)) > limit:
                    raise PreconditionError(f"{self.name}: {digest} is over {limit:,} bytes.")
                found.update(chunk)
                yield chunk
        if f"sha256:{found.hexdigest()}" != digest:
            raise PreconditionError(
                f"{self.name}: digest mismatch: asked for {digest}, it gave"
                f" sha256:{found.hexdigest()}, which was discarded."
            )

    @contextlib.contextmanager
    def _request(
        self,
        method: str,
        target: str | httpx.URL,
        headers: dict[str, str] | None = None,
        content: Callable[[], bytes | Iterable[bytes] | None] = lambda: None,
    ) -> Iterator[httpx.Response]:
        def send() -> httpx.Response:
            client, url = self.transfers.client, self._base.join(target)
            request = client.build_request(method, url, headers=headers, content=content())
            if self._authorization and origin_of(url) == origin_of(self._base):
                request.headers["Authorization"] = self._authorization
            try:
                return client.send(request, stream=True, follow_redirects=method != "PUT")
            except httpx.ConnectError as error:
                if not self._may_be_plain or "CERTIFICATE" in str(error):
                    raise
                self._base, self._may_be_plain = self._base.copy_with(scheme="http"), False
                return send()

        try:
            response = send()
            if response.status_code == 401 and origin_of(response.url) == origin_of(self._base):
                response.close()
                self._authorization = self._answer(response.headers.get("www-authenticate", ""))
                response = send()
            with contextlib.closing(response):
                self._check(response)
                yield response
        except TRANSFER_ERRORS as error:
            raise PreconditionError(
                f"{self.name}: {describe_error(error)}. Check the registry's name and the network."
            ) from None

    def _check(self, response: httpx.Response) -> None:
        problem = f"{self.name}: the registry answered HTTP {response.status_code}."
        if response.status_code == 404:
            raise NotInRegistry(problem)
        if response.status_code in (401, 403):
            raise PreconditionError(f"{problem} Run `docker login {self.host}`.")
        if not response.is_success:
            raise PreconditionError(problem)

    def _answer(self, challenge: str) -> str:
        """The Authorization header that meets a challenge."""
        login = _saved_login(self.host)
        pair = f"{login['username']}:{login['password']}" if login.get("password") else ""
        basic = f"Basic {base64.b64encode(pair.encode()).decode()}" if pair else ""
        scheme, _, rest = challenge.partition(" ")
        if scheme.lower() != "bearer":
            return basic
        try:
            asked = parse_keqv_list(parse_http_list(rest))
            realm, client = httpx.URL(asked["realm"]), self.transfers.client
            if realm.scheme not in ("https", self._base.scheme):
                raise PreconditionError(
                    f"{self.name}: refused to log in over HTTP at {realm.host}."
                )
            wanted: dict[str, str] = {
                name: asked[name] for name in ("service", "scope") if name in asked
            }
            if token := login.get("identitytoken"):
                grant = {
                    "grant_type": "refresh_token",
                    "client_id": "lanes",
                    "refresh_token": token,
                }
                response = client.post(realm, data=wanted | grant)
            else:
                headers = {"Authorization": basic} if basic else {}
                response = client.get(realm.copy_merge_params(wanted), headers=headers)
            self._check(response)
            granted = response.json()
            return f"Bearer {granted['token' if 'token' in granted else 'access_token']}"
        except (ValueError, LookupError, TypeError):
            raise PreconditionError(f"{self.name}: its token service is malformed.") from None


def image_repository(transfers: Transfers, reference: str) -> Repository:
    """Where a reference points, by Docker's rules."""
    name = re.sub(r":[^:/]*\Z", "", reference.partition("@")[0])
    host, slash, path = name.partition("/")
    if not slash or not ("." in host or ":" in host or host == "localhost"):
        host, path = _DOCKER_HUB, name
    if host == _DOCKER_HUB and "/" not in path:
        path = f"library/{path}"
    return Repository(transfers, f"{host}/{path}")


def _saved_login(host: str) -> dict[str, Any]:
    """What `docker login` or `oras login` saved, in the configuration or a credential helper."""
    from docker import auth, errors

    try:
        login = auth.resolve_authconfig(auth.load_config(), host) or {}
    except (errors.DockerException, ValueError, OSError) as error:
        raise PreconditionError(
            f"Docker's saved login for {host} cannot be read ({type(error).__name__})."
            f" Run `docker login {host}`."
        ) from None
    return {name.lower(): value for name, value in login.items()}
