"""GitHub Actions annotations, in which users' text stays text."""

from typing import Literal

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotation(
    level: Literal["error", "warning", "notice"],
    message: str,
    *,
    path: str | None = None,
    line: int | None = None,
    title: str | None = None,
) -> str:
    """One workflow command. GitHub reads `path` from the top of the repository."""
    properties = ",".join(
        f"{name}={str(value).translate(_IN_PROPERTY)}"
        for name, value in (("file", path), ("line", line), ("title", title))
        if value is not None
    )
    return f"::{level} {properties}".rstrip(" ") + f"::{message.translate(_IN_MESSAGE)}"
