"""Running only the opening imports of a file that another worker collects.

Under plain pytest a test finds every module loaded that any test file imports, and suites lean on
that: on a submodule being an attribute of its package, or on a class having registered itself.
"""

from __future__ import annotations

import contextlib
import re
import sys
from pathlib import Path

import pytest

from lanes.engine import pytest_bridge

# Up to the first other statement, which might prepare the ground for a later import.
_OPENING = re.compile(
    rb"""[ \t\r\n]+ | \#[^\n]* | [rRuU]?(?P<quotes>\"\"\"|''').*?(?P=quotes)
    | (?P<statement> (?:import|from)[ ][\w .,*]+ (?:\((?:[\w\s,]|\#[^\n]*)*\))? )
      (?=[\r\n\#]|\Z)""",
    re.VERBOSE | re.DOTALL,
)


class OpeningImports:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._mode = config.getoption("importmode")
        self._packages: dict[Path, tuple[str, str]] = {}
        self._done: set[tuple[str, bytes]] = set()

    def run(self, path: Path) -> None:
        package = self._enter_package(path)
        source = b""
        with contextlib.suppress(OSError):
            source = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
        for match in iter(_OPENING.scanner(source).match, None):  # type: ignore[attr-defined]
            if not (statement := match["statement"]):
                continue
            key = (package if statement.startswith(b"from .") else "", statement)
            if key not in self._done:
                try:
                    exec(statement, {"__name__": f"{package}.{path.stem}", "__package__": package})
                except KeyboardInterrupt:
                    raise
                except BaseException:  # the worker that collects the file reports it
                    return
                self._done.add(key)

    def _enter_package(self, path: Path) -> str:
        """Extend sys.path as pytest would for this file, and return the name of its package."""
        if self._mode == "importlib":
            return ""
        if path.parent not in self._packages:
            self._packages[path.parent] = pytest_bridge.package_of(self._config, path)
        root, package = self._packages[path.parent]
        if self._mode == "append" and root not in sys.path:
            sys.path.append(root)
        elif self._mode == "prepend" and root != sys.path[0]:
            sys.path.insert(0, root)
        return package
