"""One project with a test for each way of depending on something, and the edit that breaks it."""

from tests.functional.editing.loop import TESTS, replace

PARTS = """
import functools, os, threading, queue
def plain(): return 'plain'
def threaded(): return 'threaded'
def hot(): return 'hot'
def for_fixture(): return 'fixture'
def for_teardown(): return 'teardown'
def for_cache(): return 'cache'
def for_table(): return 'table'
def for_global(): return 'global'
def for_property(): return 'property'
async def awaited(): return 'awaited'
def generated(): yield 'generated'
def decorate(function):
    def wrapper(): return function() + 'wrapped'
    return wrapper
@decorate
def decorated(): return ''
@functools.lru_cache
def cached(): return for_cache()
TABLE = {}
def from_table():
    if not TABLE: TABLE['key'] = for_table()
    return TABLE['key']
LOADED = None
def load():
    global LOADED
    LOADED = for_global()
def from_global():
    if LOADED is None: load()
    return LOADED
class Lazy:
    def __init__(self): self.known = None
    @property
    def value(self):
        if self.known is None: self.known = for_property()
        return self.known
LAZY = Lazy()
"""
CHECKS = """
import asyncio, os, pathlib, sqlite3, threading
import pytest
import parts
twice = pytest.mark.parametrize('n', [1, 2])
@pytest.fixture(scope='session')
def wide():
    yield parts.for_fixture()
    assert parts.for_teardown() == 'teardown'
@pytest.fixture(scope='module')
def built_on_wide(wide): return wide
def test_plain(): assert parts.plain() == 'plain'
def test_threaded():
    found = []
    thread = threading.Thread(target=lambda: found.append(parts.threaded()))
    thread.start(); thread.join()
    assert found == ['threaded']
@twice
def test_hot(n): assert {parts.hot() for _ in range(1000)} == {'hot'}
def test_awaited(): assert asyncio.run(parts.awaited()) == 'awaited'
def test_generated(): assert list(parts.generated()) == ['generated']
def test_wrapped(): assert parts.decorated() == 'wrapped'
@twice
def test_fixture(built_on_wide, n): assert built_on_wide == 'fixture'
def test_fixture_by_name(request): assert request.getfixturevalue('wide') == 'fixture'
@twice
def test_cache(n): assert parts.cached() == 'cache'
@twice
def test_table(n): assert parts.from_table() == 'table'
@twice
def test_global(n): assert parts.from_global() == 'global'
@twice
def test_property(n): assert parts.LAZY.value == 'property'
def test_data(): assert pathlib.Path('data/word.txt').read_text() == 'data'
def test_outside(): assert pathlib.Path('../outside.txt').read_text() == 'outside'
def test_listing(): assert os.listdir('folder') == ['one']
def test_absent(): assert not os.path.exists('absent.txt')
def test_unopened(): pytest.raises(OSError, open, 'unopened.txt')
def test_size(): assert os.path.getsize('data/size.txt') == 4
def test_variable(): assert os.environ.get('SHOP_MODE') is None
def test_temporary(tmp_path):
    assert os.path.realpath(__import__('lanes').__file__)  # it leads through the run's scratch
    (tmp_path / 'own').write_text('x')
    assert [path.read_text() for path in tmp_path.iterdir()] == ['x']
"""
FUNCTIONS = ("plain", "threaded", "hot", "awaited", "generated", "wrapped")
FUNCTIONS += ("fixture", "cache", "table", "global", "property")
FILES = {
    "data": "data/word.txt",
    "outside": "../outside.txt",
    "listing": "folder/two",
    "absent": "absent.txt",
    "unopened": "unopened.txt",
    "size": "data/size.txt",
}
KINDS = (*FUNCTIONS, *FILES, "variable")
_TWICE = ("hot", "fixture", "cache", "table", "global", "property")


def write_kinds(project):
    files = {"data/word.txt": "data", "data/size.txt": "size", "../outside.txt": "outside"}
    project.write({**files, "folder/one": "", "parts.py": PARTS, f"{TESTS}/all_test.py": CHECKS})


def spoil(project, kind):
    """Break one kind, and return the tests that must now fail."""
    if kind in FUNCTIONS:
        replace(project, "parts.py", f"'{kind}'", f"'{kind.upper()}'")  # of the same size
    elif kind in FILES:
        project.write({FILES[kind]: "spoiled"})
    else:
        project.env["SHOP_MODE"] = ""
    names = {f"{kind}[1]", f"{kind}[2]"} if kind in _TWICE else {kind}
    return names | {"fixture_by_name"} if kind == "fixture" else names
