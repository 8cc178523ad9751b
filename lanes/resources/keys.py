"""What makes two HTTP requests the same one, and the placeholders that stand for secrets."""

from __future__ import annotations

import hashlib
import re
from typing import NamedTuple
from urllib.parse import quote, urlsplit

VARIABLE = re.compile(r"\{env:([A-Za-z_][A-Za-z0-9_]*)\}")
_ESCAPE = re.compile(r"%([0-9A-Fa-f]{2})")
_UNRESERVED = re.compile(r"[A-Za-z0-9._~-]")
_PLAINLY_NORMAL = re.compile(r"https?://[a-z0-9.-]+/[A-Za-z0-9._~/-]*")
_DEFAULT_PORTS = {"http": 80, "https": 443}


class RequestKey(NamedTuple):
    method: str
    url: str
    range: str = ""
    authorization_sha256: str = ""
    body_sha256: str = ""
    """Empty where no body is declared, so that any body matches."""

    @property
    def digest(self) -> str:
        """The key as it is stored, which gives away none of its parts."""
        return sha256_of_text("\n".join(self))


def request_key(
    method: str, url: str, *, range: str = "", authorization: str = "", body_sha256: str = ""
) -> RequestKey:
    """Raise ValueError if `url` cannot be parsed."""
    return RequestKey(
        method.upper(),
        normal_url(url),
        range.replace(" ", "").lower(),
        sha256_of_text(authorization.strip()) if authorization else "",
        body_sha256,
    )


def normal_url(url: str) -> str:
    """One spelling for all the ways in which people and clients write the same URL."""
    if _PLAINLY_NORMAL.fullmatch(url):  # most are, and a set may have thousands
        return url
    parts = urlsplit(url)
    host = parts.hostname or ""
    if not host.isascii():
        host = host.encode("idna").decode()
    if ":" in host:
        host = f"[{host}]"
    if parts.port not in (None, _DEFAULT_PORTS.get(parts.scheme)):
        host += f":{parts.port}"
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    target = _ESCAPE.sub(_normal_escape, quote(target, safe="%/?:@!$&'()*+,;="))
    return f"{parts.scheme}://{host}{target}"


def _normal_escape(escape: re.Match[str]) -> str:
    character = chr(int(escape[1], 16))
    return character if _UNRESERVED.match(character) else escape[0].upper()


def placeholder(variable: str) -> str:
    """The value that an offline run finds in a variable that holds a secret when recording."""
    return f"lanes-placeholder-{variable}"


def with_placeholders(text: str) -> str:
    return VARIABLE.sub(lambda found: placeholder(found[1]), text)


def sha256_of_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()
