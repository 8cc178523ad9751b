"""Keeping credentials out of refusals and of the declarations that a recording writes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from urllib.parse import quote, unquote

from lanes.network.messages import Request
from lanes.redaction import is_secret_name, replace_secrets, secret_values, shown_url
from lanes.resources.credentials import Credentials, is_secret_header
from lanes.resources.keys import VARIABLE, normal_url, placeholder, sha256_of_text

MIN_SECRET = 8
"""Shorter values of variables turn up in requests by chance."""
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
            if is_secret_name(name) and len(value) >= MIN_SECRET and value[0] != "/"
        }

    def variables_for(self, request: Request) -> dict[str, str]:
        """Those named like secrets, and any other whose value this request uses as one."""
        used = set(secret_values(request.url))
        for name, value in request.headers.items():
            if is_secret_header(name):
                used |= {value, value.partition(" ")[2]}
        return self._secret | {
            name: value
            for name, value in self._environment.items()
            if value in used and (len(value) >= MIN_SECRET or (value and is_secret_name(name)))
        }

    def credentials_of(self, request: Request) -> Credentials:
        credentials = Credentials(self.variables_for(request))
        credentials.learn(request.headers.items())
        credentials.learn(("token", value) for value in secret_values(request.url))
        return credentials

    def is_plain(self, body: str, request: Request) -> bool:
        """False if a request's body may hold a credential besides its {env:NAME}s."""
        rest = _FIELD_WITH_VARIABLE.sub("", body)
        has_secret_field = any(map(is_secret_name, _FIELD.findall(rest)))
        return not has_secret_field and not self.credentials_of(request).found_in(rest)

    def shown(self, request: Request) -> str:
        """The request's URL, fit to print."""
        try:
            url = normal_url(request.url)
        except ValueError:
            return "(a malformed URL)"
        origin, target = _split(shown_url(url))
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
    """Put sha256:HEX in the place of each secret parameter that is not a variable."""

    def digest(value: str) -> str:
        if VARIABLE.search(value) or placeholder("") in value:
            return value
        return f"sha256:{sha256_of_text(unquote(value))}"

    return replace_secrets(url, digest)


def _split(url: str) -> tuple[str, str]:
    cut = url.index("/", url.index("://") + 3)
    return url[:cut], url[cut:]
