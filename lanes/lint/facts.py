"""What the rules know about one file. It depends on no other file, so it can be cached.

Names are dotted and have the file's own aliases resolved: after `import pytest as pt`,
`pt.mark.slow` is "pytest.mark.slow". A relative import keeps its leading dots.
"""

from __future__ import annotations

from msgspec import Struct


class _Record(Struct, array_like=True, frozen=True, gc=False):
    pass


class Mention(_Record, frozen=True):
    text: str
    line: int


class Mark(_Record, frozen=True):
    name: str
    line: int
    is_certain: bool = True
    """False under a condition, or on only some of a test's parameters."""


class Test(_Record, frozen=True):
    name: str
    """As in a node id: "TestCart::test_total"."""
    line: int
    end_line: int
    marks: tuple[Mark, ...] = ()
    """Its own and its classes'."""
    skips_long: bool = False
    is_evident: bool = True
    """False for what may be a helper with a test's name, or a class that may inherit tests."""


class Import(_Record, frozen=True):
    name: str
    line: int
    attributes: tuple[str, ...] = ()
    """What the file reads from it. Recorded for imports that may come from support."""


class Helper(_Record, frozen=True):
    name: str
    line: int
    fingerprint: bytes
    """Equal for copies; empty for a trivial helper."""


class Address(_Record, frozen=True):
    host: str
    url: str
    """Empty for a socket."""
    is_whole: bool
    """False where the code adds to the URL."""
    line: int


class Ignore(_Record, frozen=True):
    rules: tuple[str, ...]
    reason: str
    line: int
    silenced_line: int


class Facts(_Record, frozen=True):
    unreadable: Mention | None = None
    has_code: bool = False
    is_script: bool = False
    tests: tuple[Test, ...] = ()
    module_marks: tuple[Mark, ...] = ()
    other_marks: tuple[Mark, ...] = ()
    """Those given to parameters or applied by a call."""
    imports: tuple[Import, ...] = ()
    exports: dict[str, tuple[str, ...]] = {}
    """The module's names that only stand for other names."""
    used_names: frozenset[str] = frozenset()
    """Which of its own definitions the module refers to. Not recorded for test files."""
    helpers: tuple[Helper, ...] = ()
    legacy_paths: tuple[int, ...] = ()
    folder_loops: tuple[int, ...] = ()
    addresses: tuple[Address, ...] = ()
    images: tuple[Mention, ...] = ()
    collect_ignores: tuple[str, ...] = ()
    has_collector: bool = False
    ignores: tuple[Ignore, ...] = ()


class Vocabulary(_Record, frozen=True):
    """The settings that reading a file depends on."""

    python_classes: tuple[str, ...]
    python_functions: tuple[str, ...]
    legacy: str
    support_name: str
