import argparse
import ast
import inspect
import random

import pytest

from lanes.impact.outline import changed_parts, outline_of

SOURCE = inspect.getsource(argparse.HelpFormatter)


def changes(old, new):
    return changed_parts(outline_of(old.encode()), outline_of(new.encode()))


def test_layout_is_no_change_but_every_literal_is():
    tree = ast.parse(SOURCE)
    assert changes(SOURCE, "\ufeff" + ast.unparse(tree).replace("\n", "\r\n")) == set()
    literals = [node for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    for literal in random.Random(1).sample(literals, 12):
        before, literal.value = literal.value, "other"
        assert changes(SOURCE, ast.unparse(tree))
        literal.value = before


@pytest.mark.parametrize(
    ("old", "new", "parts"),
    [
        ("def f(): return 1", "def f(): return 1.0", {"f"}),
        ("def f(): return 1", "def f(): return True", {"f"}),
        ("def f(): return 1", "def f(): yield 1", {"f", ""}),
        ("def f(): 'a'", "def f(): 'b'", {"f", ""}),
        ("def f(a=1): pass", "def f(a=2): pass", {"f", ""}),
        ("def f():\n def g(): return 1", "def f():\n def g(): return 2", {"f.g"}),
        ("def f(): return 1\ndef f(): return 2", "def f(): return 1\ndef f(): return 3", {"f'"}),
        ("def f(): return 'd'", r"def f(): return '\d'", {"f", ""}),
    ],
)
def test_what_shows_without_a_call_belongs_to_the_module(old, new, parts):
    assert changes(old, new) == parts
