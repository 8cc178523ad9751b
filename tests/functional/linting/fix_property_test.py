"""After --fix, the long lane has the same tests and outcomes, whatever the files were like."""

import random
import re
import textwrap

import pytest

CONFTEST = """
import pytest

@pytest.fixture
def setting():
    return "outer"

@pytest.fixture
def client(setting):
    return setting
"""
# What a file may define, and a test's parameters and check that depend on it.
PIECES = [
    ("import json", "", "json.loads('1') == 1"),
    ("from math import ceil, floor as down", "", "down(1.5) == 1"),
    ("from os.path import (\n    basename,  # KEPT\n    dirname,\n)", "", "basename('a/b') == 'b'"),
    ("LIMIT = 3  # KEPT", "", "LIMIT == 3"),
    ("TABLE = {'a': 1}", "", "TABLE['a'] == 1"),
    ("BASE = 2\n\n# KEPT\ndef double(n):\n    return n * BASE", "", "double(2) == 4"),
    ("@pytest.fixture\ndef word():\n    return 'é'", "word", "word == 'é'"),
    ("@pytest.fixture(name='alias')\ndef _alias():\n    return 1", "alias", "alias == 1"),
    ("@pytest.fixture(params=[1, 2])\ndef n(request):\n    return request.param", "n", "n == 1"),
    ("@pytest.fixture\ndef setting():\n    return 'inner'", "client", "client == 'inner'"),
    ("@pytest.fixture\ndef late():\n    return 5", "request", "request.getfixturevalue('late')"),
    ("@pytest.fixture\ndef broken():\n    raise OSError", "broken", "True"),
    (
        "import os\n@pytest.fixture(autouse=True)\ndef env(monkeypatch):\n"
        "    monkeypatch.setenv('PIECE', '1')",
        "",
        "__import__('os').environ['PIECE']",
    ),
    ("try:\n    import absent\nexcept ImportError:\n    absent = None", "", "absent is None"),
    ("pytestmark = pytest.mark.xfail", "", "True"),
    ("class Box:\n    size = 2", "", "Box().size == 2"),
    ("codec = pytest.importorskip('json')", "", "codec.loads('1')"),
    ("SEEN = []", "", "SEEN.append(1) or len(SEEN) == 1"),
    ("@pytest.fixture(scope='module')\ndef log():\n    return []", "log", "not log or log.pop()"),
    ("import functools\n@functools.cache\ndef box():\n    return [1]", "", "box().pop()"),
]


def random_file(rng):
    pieces = rng.sample(PIECES, rng.randint(1, 4))
    blocks = ["import lanes\nimport pytest", *(definition for definition, _, _ in pieces)]
    for number in range(rng.randint(1, 4)):
        if rng.random() < 0.25:
            methods = [random_test(rng, pieces, f"{number}_{i}", "self, ") for i in range(2)]
            mark = rng.choice(["", "", "@pytest.mark.functionallong\n"])
            body = textwrap.indent("\n\n".join(methods), "    ")
            blocks.append(f"{mark}class Test{number}:\n{body}")
        else:
            blocks.append(random_test(rng, pieces, number, ""))
    text = ("\n" * rng.randint(1, 3)).join(blocks) + rng.choice(["", "\n", "\n# KEPT\n"])
    text = re.sub("KEPT", lambda _: f"remark {rng.random()}", text)
    return text.replace("\n", rng.choice(["\n", "\r\n"])).encode(rng.choice(["utf-8", "utf-8-sig"]))


def random_test(rng, pieces, name, receiver):
    _, parameters, check = rng.choice(pieces)
    mark, call = rng.choice(
        [
            ("", ""),
            ("", ""),
            ("@pytest.mark.functionallong\n", ""),
            ("", "    lanes.skip_long_functional('slow')\n"),
        ]
    )
    mark += rng.choice(["", "", "", "@pytest.mark.skip\n", "@pytest.mark.xfail\n"])
    mark += rng.choice(["", "", "", "@pytest.mark.usefixtures('setting')\n"])
    negation = rng.choice(["", "", "not "])
    header = f"# KEPT\n{mark}def test_{name}({receiver}{parameters}):\n"
    return f"{header}{call}    assert {negation}({check})"


def outcomes(project, lane):
    project.lanes("run", lane, "-n", "0", "--network", "open", "--", "--tb=no")
    found = project.outcomes(lane)
    by_test = {name.replace("_long_test.py", "_test.py"): found[name] for name in found}
    assert len(by_test) == len(found), "a test is in both halves"
    return by_test


def remarks(lint):
    return set(re.findall(rb"remark [\d.e-]+", b"\n".join(lint.snapshot().values())))


@pytest.mark.parametrize("seed", [1, 2])
def test_fix_changes_no_outcome(lint, seed):
    rng = random.Random(seed)
    lint.write({"a/conftest.py": CONFTEST})
    lint.write({f"a/f{number}_test.py": random_file(rng) for number in range(60)})
    long_lane, comments = outcomes(lint.project, "functional_long"), remarks(lint)
    short_lane = outcomes(lint.project, "functional")
    assert {"passed", "failed", "skipped", "xfailed"} <= set(long_lane.values())

    left = lint.findings(fix=True)

    fixed = lint.snapshot()
    assert sum(path.name.endswith("_long_test.py") for path in fixed) > 25
    assert all("Not fixed: " in finding["message"] for finding in left)
    assert outcomes(lint.project, "functional_long") == long_lane
    still_short = outcomes(lint.project, "functional")
    assert {short_lane[name] for name in short_lane.keys() - still_short.keys()} <= {
        "skipped",
        "error",  # its fixture failed before it could skip
        "xfailed",
    }
    assert still_short.items() <= short_lane.items()
    assert remarks(lint) == comments
    assert lint.findings(fix=True) == left
    assert lint.snapshot() == fixed
