"""Knowing a credential by the name that it goes under, in a URL or a command line."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from urllib.parse import unquote

HIDDEN = "***"
# Left to `re` to compile on first use, which most runs never come to.
_SECRET_NAME = (
    r"(?i)(?:token|secret|pass(?:w(?:or)?d|phrase|code)?|pwd|sig(?:nature)?|credentials?|cookie"
    r"|key(?:_?id)?|auth(?:orization)?|jwt|assertion|sess(?:ion)?_?id)\d*$"
    r"|(?:^|[_.-])(?:key|sig|auth|pass|password|pat|pwd|token|secret)(?:$|[_.-])"
    r"|^(?:session|sid|appid)$"
)
_PARAMETER = r"(?<=[?&])([^=&?]*)=([^&]+)|(?<=;)([^=;?/&]*)=([^;?/&]+)"
_USER = r"(?<=://)[^/?#]*@"
_MIN_CODE = 20
"""From this length, a `code` is an OAuth grant or a function's key, and not a country."""


def is_secret_name(name: str) -> bool:
    return bool(re.search(_SECRET_NAME, name))


def replace_secrets(url: str, replacement: Callable[[str], str]) -> str:
    """Give each secret parameter, in the query or the path, the value made from its own."""

    def replace(found: re.Match[str]) -> str:
        name, value = found.group(1, 2) if found[2] else found.group(3, 4)
        return f"{name}={replacement(value)}" if _is_secret(name, value) else found[0]

    return re.sub(_PARAMETER, replace, url)


def secret_values(url: str) -> list[str]:
    pairs = ((a or c, b or d) for a, b, c, d in re.findall(_PARAMETER, url))
    return [unquote(value) for name, value in pairs if _is_secret(name, value)]


def shown_url(url: str) -> str:
    """The URL without the parts that commonly hold a credential."""
    return replace_secrets(
        re.sub(_USER, "", url), lambda value: value if value.startswith("{env:") else HIDDEN
    )


def shown_command(words: Iterable[str]) -> str:
    """A command line without the credentials in its URLs, headers, options and assignments."""
    shown, follows_option = [], False
    for word in words:
        text = shown_url(word)
        for name in re.finditer(r"(?<![\w.?&-])([\w.-]+)([:=]|(?<=\w) )", text):
            if is_secret_name(name[1]) and (name[2] != " " or name[1].startswith("--")):
                text = text[: name.end()] + HIDDEN
                break
        shown.append(HIDDEN if follows_option else text)
        follows_option = bool(re.fullmatch(r"-[\w-]+", word)) and is_secret_name(word)
    return " ".join(shown)


def _is_secret(name: str, value: str) -> bool:
    """A value may itself be a URL with a credential in it."""
    inner = unquote(value)
    names = [unquote(name), *re.findall(r"[?&]([^=&?]*)=", inner)]
    return (
        any(is_secret_name(one.replace("[", ".").replace("]", "")) for one in names)
        or (name == "code" and len(value) >= _MIN_CODE)
        or bool(re.search(_USER, inner))
    )
