"""The private certificate authority, and the variables through which tests alone trust it."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import zlib
from pathlib import Path

import msgspec

from lanes.files import write_atomically

ALWAYS_SET = ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO")
EXTENDED_IF_SET = (
    *("AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO", "DENO_CERT", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"),
    *("HTTPLIB2_CA_CERTS", "NIX_SSL_CERT_FILE", "PIP_CERT"),
)
SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)


class Authority(msgspec.Struct):
    certificate: bytes
    key: bytes
    checksum: int


def load_authority() -> Authority:
    """Clients read it before they connect, so it cannot wait for the first request.

    It is the user's, not the project's, so that no archive of a checkout holds its key.
    """
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    path = Path(cache, "lanes", "authority", "v1")
    with contextlib.suppress(OSError, ValueError, msgspec.DecodeError):
        cached = msgspec.msgpack.decode(path.read_bytes(), type=Authority)
        if cached.checksum == zlib.crc32(cached.certificate + cached.key):
            return cached
    import trustme

    made = trustme.CA(organization_name="Lanes replay", path_length=0)
    certificate, key = made.cert_pem.bytes(), made.private_key_pem.bytes()
    authority = Authority(certificate, key, zlib.crc32(certificate + key))
    if path.is_absolute():  # else there is no home
        with contextlib.suppress(OSError):  # kept only where no other user can read it
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.parent.chmod(0o700)
            write_atomically(path, msgspec.msgpack.encode(authority))
    return authority


def add_trust(
    environment: dict[str, str], authority: Authority, folder: Path, *, reaches_out: bool
) -> None:
    """Point each variable at a bundle of what it trusted before, plus our authority."""
    defaults = [path for path in SYSTEM_BUNDLES if os.path.exists(path)][:1]
    # requests and httpx trust certifi instead. Loading both is slow, so only where it matters.
    if reaches_out and (certifi := importlib.util.find_spec("certifi")) and certifi.origin:
        defaults.append(str(Path(certifi.origin).with_name("cacert.pem")))
    before = dict.fromkeys(ALWAYS_SET, defaults)
    before["NODE_EXTRA_CA_CERTS"] = []
    if curl_bundle := environment.get("CURL_CA_BUNDLE"):
        before["REQUESTS_CA_BUNDLE"] = [curl_bundle]
    for name in (*before, *EXTENDED_IF_SET):
        if environment.get(name):
            before[name] = [environment[name]]

    bundles: dict[tuple[str, ...], Path] = {}
    for name, sources in before.items():
        if tuple(sources) not in bundles:
            bundle = bundles[tuple(sources)] = folder / f"trusted-{len(bundles)}.pem"
            bundle.write_bytes(b"\n".join([*map(_certificates_in, sources), authority.certificate]))
        environment[name] = str(bundles[tuple(sources)])


def _certificates_in(source: str) -> bytes:
    path = Path(source)
    try:
        if path.is_dir():  # requests takes a folder too
            return b"\n".join(_certificates_in(str(entry)) for entry in path.glob("*.[0-9]"))
        return path.read_bytes()
    except OSError:  # it gave no trust before either
        return b""
