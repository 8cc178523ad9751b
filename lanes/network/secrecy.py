"""Keeping credentials out of refusals and of the declarations that a recording writes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from urllib.parse import quote, unquote

from lanes.network.messages import Request
from lanes.resources.credentials import Credentials, is_secret_header
from lanes.resources.keys import VARIABLE, normal_url, placeholder, sha256_of_text
from lanes.resources.manifest import shown_url

MIN_SECRET = 8
"""Shorter values of variables turn up in requests by chance."""
_SECRET_NAME = re.compile(
    r"(?i)(?:token|secret|passw(?:or)?d|signature|credentials?|(?:api|access)_?key(?:id)?)$"
    r"|(?:^|[_.-])(?:key|sig|auth|pass|pat|pwd|token|secret)(?:$|[_.-])"
)
_PARAMETER = re.compile(r"(?<=[?&])([^=&]*)=([^&]+)")
_FIELD = re.compile(r"""(?<![\w.-])([\w.-]+)["']?\s*[:=>]""")
_FIELD_WITH_VARIABLE = re.compile(r"""(?<![\w.-])[\w.-]+["']?\s*[:=]\s*["']?\{env:\w+\}""")


class Secrecy:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = {
            name: value
            for name, value in sorted(environment.items(), key=lambda pair: -len(pair[1]))
            if VARIABLE.fullmatch(f"{{env:{name}}}") and value != placeholder(name)
        }
        self._secret = {
            name: value
            for name, value in self._environment.items()
            if _SECRET_NAME.search(name) and len(value) >= MIN_SECRET and value[0] != "/"
        }

    def variables_for(self, request: Request) -> dict[str, str]:
        """Those named like secrets, and any other whose value this request uses as one."""
        used = set(secret_parameters(request.url))
        for name, value in request.headers.items():
            if is_secret_header(name):
                used |= {value, value.partition(" ")[2]}
        return self._secret | {
            name: value
            for name, value in self._environment.items()
            if value in used and (len(value) >= MIN_SECRET or (value and _SECRET_NAME.search(name)))
        }

    def credentials_of(self, request: Request) -> Credentials:
        credentials = Credentials(self.variables_for(request))
        credentials.learn(request.headers.items())
        credentials.learn(("token", value) for value in secret_parameters(request.url))
        return credentials

    def is_plain(self, body: str, request: Request) -> bool:
        """False if a request's body may hold a credential besides its {env:NAME}s."""
        rest = _FIELD_WITH_VARIABLE.sub("", body)
        has_secret_field = any(map(_SECRET_NAME.search, _FIELD.findall(rest)))
        return not has_secret_field and not self.credentials_of(request).found_in(rest)

    def shown(self, request: Request) -> str:
        """The request's URL, fit to print."""
        try:
            url = normal_url(request.url)
        except ValueError:
            return "(a malformed URL)"
        origin, target = _split(shown_url(_PARAMETER.sub(_hidden, url)))
        return origin + self.credentials_of(request).scrub(target)


def with_variables(text: str, variables: Mapping[str, str], *, is_url: bool = False) -> str:
    """Put {env:NAME} in the place of each variable's value."""
    origin, text = _split(text) if is_url else ("", text)
    names = {
        spelling: name
        for name, value in reversed([*variables.items()])
        for spelling in (value, quote(value, safe=""))
    }
    if names:
        pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        text = re.sub(pattern, lambda found: f"{{env:{names[found[0]]}}}", text)
    return origin + text


def with_digests(url: str) -> str:
    """Put sha256:HEX in the place of each secret query value that is not a variable."""

    def digest(found: re.Match[str]) -> str:
        is_variable = VARIABLE.search(found[2]) or placeholder("") in found[2]
        if is_variable or not _SECRET_NAME.search(found[1]):
            return found[0]
        return f"{found[1]}=sha256:{sha256_of_text(unquote(found[2]))}"

    return _PARAMETER.sub(digest, url)


def secret_parameters(url: str) -> list[str]:
    return [unquote(value) for name, value in _PARAMETER.findall(url) if _SECRET_NAME.search(name)]


def _hidden(found: re.Match[str]) -> str:
    return f"{found[1]}=***" if _SECRET_NAME.search(found[1]) else found[0]


def _split(url: str) -> tuple[str, str]:
    cut = url.index("/", url.index("://") + 3)
    return url[:cut], url[cut:]
