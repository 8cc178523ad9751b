import textwrap

import pytest

LONG = "@pytest.mark.functionallong\n"
MIXED = '''\
# Licence.
"""Totals."""

import json
import os  # for both
from decimal import (
    ROUND_UP,  # long only
    Decimal,
)

import pytest

RATE = 2


# Builds a big cart.
def big():
    return json.dumps([os.sep, ROUND_UP])
    # Trailing remark.


@pytest.fixture
def cart():
    return big()


def test_small():
    assert Decimal(RATE) and os.sep


# Takes a minute.
@pytest.mark.functionallong
def test_big(cart):
    assert cart * RATE


class TestBoth:
    def test_quick(self):
        pass

    @pytest.mark.functionallong
    def test_slow(self):
        pass
'''
SHORT_HALF = '''\
# Licence.
"""Totals."""

import os  # for both
from decimal import (
    Decimal,
)

RATE = 2


def test_small():
    assert Decimal(RATE) and os.sep


class TestBoth:
    def test_quick(self):
        pass
'''
LONG_HALF = '''\
# Licence.
"""Totals."""

import json
import os  # for both
from decimal import (
    ROUND_UP,  # long only
)

import pytest

pytestmark = pytest.mark.functionallong

RATE = 2


# Builds a big cart.
def big():
    return json.dumps([os.sep, ROUND_UP])
    # Trailing remark.


@pytest.fixture
def cart():
    return big()


# Takes a minute.
@pytest.mark.functionallong
def test_big(cart):
    assert cart * RATE


class TestBoth:
    @pytest.mark.functionallong
    def test_slow(self):
        pass
'''


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("Licence.", "coding: latin-1 é").encode("latin-1"),
    ],
)
def test_split_keeps_comments_imports_and_bytes(lint, saved):
    lint.write({"a/x_test.py": saved(MIXED)})
    folder = lint.project.path / "tests/functional/a"
    (folder / "x_test.py").chmod(0o750)
    for _ in range(2):
        assert lint.found(fix=True) == []
        assert (folder / "x_test.py").read_bytes() == saved(SHORT_HALF)
        assert (folder / "x_long_test.py").read_bytes() == saved(LONG_HALF)
    assert {path.stat().st_mode & 0o777 for path in folder.iterdir()} == {0o750}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "import pytest\n\npytestmark = {}\n"),
        (
            "#!/bin/x\n# About f.\ndef f(): ...",
            "#!/bin/x\n\nimport pytest\n\npytestmark = {}\n\n\n# About f.\ndef f(): ...\n",
        ),
        (
            "'Doc.'\nfrom __future__ import annotations\n",
            "'Doc.'\nfrom __future__ import annotations\n\nimport pytest\n\npytestmark = {}\n",
        ),
        (
            "import pytest\npytestmark = pytest.mark.a('é')  # c\n",
            "import pytest\npytestmark = [{}, pytest.mark.a('é')]  # c\n",
        ),
        (
            "import pytest\npytestmark = [\n  pytest.mark.a,\n]\n",
            "import pytest\npytestmark = [\n  {},\n  pytest.mark.a,\n]\n",
        ),
    ],
)
def test_the_marker_is_added(lint, before, after):
    assert lint.write({"a/x_long_test.py": before}).found(fix=True) == []
    assert lint.read("a/x_long_test.py") == after.format("pytest.mark.functionallong")


def both_use(name, definition):
    return (
        f"import pytest\n{textwrap.dedent(definition)}\n"
        f"def test_a({name}): ...\n{LONG}def test_b({name}): ...\n"
    )


PLAIN = both_use("", "")


@pytest.mark.parametrize(
    ("code", "others", "reason"),
    [
        (PLAIN, {"a/x_long_test.py": "from .m import pytestmark"}, "already exists"),
        (PLAIN, {"a/y_test.py": "from .x_test import test_b"}, "y_test.py imports it"),
        (PLAIN, {"a/__snapshots__/x_test.ambr": ""}, "named after it"),
        (PLAIN, {"../../pytest.ini": "[pytest]\naddopts = --deselect x_test.py"}, "names it"),
        (PLAIN, {"../../pytest.ini": "[pytest]\npython_files = ?_test.py"}, "plain pytest"),
        (both_use("db", "@pytest.fixture(scope='module')\ndef db(): ..."), {}, "depend on db"),
        (both_use("f", "SEEN = []\n@pytest.fixture\ndef f(): SEEN.append(1)"), {}, "on SEEN"),
        (both_use("f", "N = 0\n@pytest.fixture\ndef f(): global N; N += 1"), {}, "on N"),
        (both_use("", "def setup_module(): ..."), {}, "on setup_module"),
        (both_use("", "register()"), {}, "have an effect"),
        (both_use("", "@register\ndef handler(): ..."), {}, "on handler"),
        (both_use("", "server = start()"), {}, "on server"),
        (both_use("", "from os import *"), {}, "import *"),
        (both_use("", "TestMachine = Machine.TestCase"), {}, "made while importing"),
        (both_use("", "from .m import TestShared"), {}, "imported TestShared"),
        (both_use("", "def test_b(): ..."), {}, "defined twice"),
        (both_use("", "def test_c(): test_b()"), {}, "both use test_b"),
        (both_use("", "A = 1; B = 2"), {}, "more than one statement"),
        ("import pytest\nC = pytest.param(1, marks=pytest.mark.functionallong)", {}, "some cases"),
    ],
    ids=range(19),
)
def test_what_is_unsafe_is_left_and_reported(lint, code, others, reason):
    shared = "import pytest\npytestmark = pytest.mark.functionallong\n"
    shared += "class TestShared:\n def test_it(self): ..."
    before = lint.write({"a/x_test.py": code, "a/m.py": shared, **others}).snapshot()
    (message,) = (one["message"] for one in lint.findings(fix=True) if one["rule"] == "long-name")
    assert reason in message.partition("Not fixed: ")[2]
    assert lint.snapshot() == before


def test_git_follows_renames_and_splits(lint):
    def git(*words):
        identity = ("-c", "user.name=t", "-c", "user.email=t@example.test")
        return lint.project.run("git", *identity, *words).expect(0).stdout

    whole = "import pytest\npytestmark = pytest.mark.functionallong\n"
    lint.write({"a/test_whole.py": whole, "a/x_test.py": PLAIN})
    git("init")
    git("add", ".")
    git("commit", "-m", "Start")
    lint.write({"a/test_whole.py": f"{whole}# unstaged\n", "a/new_test.py": whole})
    assert lint.found(fix=True) == []
    assert git("status", "--porcelain").replace("tests/functional/a/", "").splitlines() == [
        "RM test_whole.py -> test_whole_long_test.py",
        " A x_long_test.py",
        " M x_test.py",
        "?? new_long_test.py",
    ]
    lint.write({"a/locked_test.py": PLAIN})
    git("add", ".")
    before = lint.write({"../../.git/index.lock": ""}).snapshot()
    assert "Not fixed: git add said" in lint.findings(fix=True)[0]["message"]
    assert lint.snapshot() == before
