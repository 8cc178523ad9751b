"""Every use of pytest's private names. `lanes.requirements` bounds the versions that have them."""

from __future__ import annotations

import contextlib
import importlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import pytest
from _pytest.config import default_plugins
from _pytest.pathlib import CouldNotResolvePathError, resolve_pkg_root_and_module_name
from _pytest.runner import _update_current_test_var
from _pytest.warnings import catch_warnings_for_item


def import_builtin_plugins() -> None:
    for name in default_plugins:
        importlib.import_module(f"_pytest.{name}")
    for name in ("csv", "email.parser", "importlib.metadata._adapters", "pdb", "tomllib"):
        with contextlib.suppress(ImportError):  # what pytest imports while it starts
            importlib.import_module(name)


def recording_warnings(
    config: pytest.Config, when: Literal["collect", "runtest"], item: pytest.Item | None = None
) -> contextlib.AbstractContextManager[None]:
    """Apply `filterwarnings` and report warnings, as pytest does around that phase."""
    if not config.pluginmanager.has_plugin("warnings"):
        return contextlib.nullcontext()
    return catch_warnings_for_item(config=config, ihook=config.hook, when=when, item=item)


@contextlib.contextmanager
def capturing_teardown(item: pytest.Item) -> Iterator[None]:
    capture: Any = item.config.pluginmanager.get_plugin("capturemanager")
    with recording_warnings(item.config, "runtest", item), capture.item_capture("teardown", item):
        _update_current_test_var(item, "teardown")
        yield
        os.environ.pop("PYTEST_CURRENT_TEST", None)


def holds_fixtures_beyond(session: pytest.Session, upcoming: pytest.Item | None) -> bool:
    stack = list(session._setupstate.stack)
    return stack != (upcoming.listchain() if upcoming else [])[: len(stack)]


def tear_down_for(session: pytest.Session, upcoming: pytest.Item | None) -> None:
    session._setupstate.teardown_exact(upcoming)


def autouse_fixtures(folder: pytest.Collector) -> Iterator[pytest.FixtureDef[Any]]:
    manager = folder.session._fixturemanager
    for name in manager._getautousenames(folder):
        yield from manager.getfixturedefs(name, folder) or ()


def package_of(config: pytest.Config, path: Path) -> tuple[str, str]:
    """The folder that pytest puts on sys.path for a test file, and the file's package."""
    namespaces = config.getini("consider_namespace_packages")
    try:
        root, name = resolve_pkg_root_and_module_name(path, consider_namespace_packages=namespaces)
    except CouldNotResolvePathError:
        return str(path.parent), ""
    return str(root), name.rpartition(".")[0]
