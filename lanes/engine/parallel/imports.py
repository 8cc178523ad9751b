"""Running only the opening imports of a file that another worker collects.

Under plain pytest a test finds every module loaded that any test file imports, and suites lean on
that: on a submodule being an attribute of its package, or on a class having registered itself.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from pathlib import Path

import pytest

from lanes.engine import pytest_bridge

# Up to the first other statement, which might prepare the ground for a later import.
_OPENING = re.compile(
    rb"""[ \t\r\n]+ | \#[^\n]* | [rRuU]?(?P<quotes>\"\"\"|''').*?(?P=quotes)
    | (?P<statement> (?:import|from)[ ][\w .,*]+ (?:\((?:[\w\s,]|\#[^\n]*\n)*\)[ \t]*)? )
      (?=[\r\n\#]|\Z)""",
    re.VERBOSE | re.DOTALL,
)
_AFFECTS_OTHERS = re.compile(
    rb"^(?:import [\w.]|from [\w.]+ import|pytest_plugins\b)", re.MULTILINE
)


class OpeningImports:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._mode = config.getoption("importmode")
        self._packages: dict[Path, tuple[str, str]] = {}
        self._done: set[tuple[str, bytes]] = set()

    def run(self, module: pytest.Module) -> None:
        """Errors are left for the worker that collects the file to report."""
        try:
            source = module.path.read_bytes().removeprefix(b"\xef\xbb\xbf")
            statements, end = [], 0
            while match := _OPENING.match(source, end):
                statements.append(match["statement"])
                end = match.end()
            if _AFFECTS_OTHERS.search(source, end):
                # It sets something up for a later import, which no other file may get to first.
                module.obj  # noqa: B018 - this imports it
            else:
                self._execute(module.path, filter(None, statements))
        except KeyboardInterrupt:
            raise
        except BaseException:
            pass

    def _execute(self, path: Path, statements: Iterable[bytes]) -> None:
        package = self._enter_package(path)
        for statement in statements:
            key = (package if statement.startswith(b"from .") else "", statement)
            if key not in self._done:
                exec(statement, {"__name__": f"{package}.{path.stem}", "__package__": package})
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
