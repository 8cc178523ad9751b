"""Adding to a user's file without harm to what is there."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from lanes.config import parse_toml
from lanes.errors import UsageError


def read(path: Path) -> str:
    """Bytes that are not UTF-8 pass through unchanged."""
    text = path.read_bytes().decode(errors="surrogateescape") if path.exists() else ""
    if text.startswith(("\udcff\udcfe", "\udcfe\udcff")):
        raise UsageError(f"{path}: it is UTF-16. Save the file as UTF-8.")
    return text


def appended(text: str, addition: str, gap: int = 1) -> str:
    ends = len(text) - len(text.rstrip("\n"))
    return text + "\n" * max(gap + 1 - ends, 0) * bool(text) + addition


def edit_table(
    path: Path, text: str, keys: Sequence[str], change: Callable[[Any], None], body: str
) -> str:
    """Apply `change` to the table at `keys`. `body` is how a table with only that is written.

    TOML has many ways to write a table, so an edit counts only if it reads back as it should.
    """
    by_hand = f"[{'.'.join(keys)}]\n{body}"

    def changed(document: Any) -> Any:
        table = document
        for key in keys:
            is_inline = isinstance(table, tomlkit.items.InlineTable)
            if key not in table:
                table[key] = tomlkit.inline_table() if is_inline else {}
            if not isinstance(table := table[key], dict):
                raise UsageError(f"{path}: {key} should be a table. Correct it.")
        change(table)
        return document

    expected = repr(_sorted(changed(parse_toml(path, text))))
    attempts = [appended(text, by_hand)]
    with contextlib.suppress(TOMLKitError, ValueError):
        attempts.append(tomlkit.dumps(changed(tomlkit.parse(text))))
    for attempt in attempts:
        with contextlib.suppress(UsageError):
            if repr(_sorted(parse_toml(path, attempt))) == expected:
                return attempt
    raise UsageError(
        f"{path}: cannot add to it safely as it is written, so nothing was changed. Work this"
        f" into it, then run `lanes init` again:\n{by_hand}"
    )


def _sorted(value: object) -> object:
    """In a form whose `repr` can be compared, since nan does not equal itself."""
    return {k: _sorted(value[k]) for k in sorted(value)} if isinstance(value, dict) else value
