import json

import pytest

TEST = "def test_it(): ...\n"
PACKAGES = {"../__init__.py": "", "__init__.py": "", "a/__init__.py": "", "b/__init__.py": ""}
HELPER = """
def {name}(text):
    {word}, _, part = text.partition(SEPARATOR)
    assert len(part) == 2
    return int({word}) * 100 + int(part)
"""


@pytest.mark.parametrize(
    "code",
    [
        "import pytest as pt\n@pt.mark.functionallong\ndef test_it(): ...",
        "from pytest import mark as m\n@m.functionallong()\nasync def test_it(): ...",
        "import pytest; slow = pytest.mark.functionallong\n@slow\ndef test_it(): ...",
        "import pytest; m = pytest.mark\npytestmark = [m.other, *[m.functionallong]]",
        "import pytest; pytestmark = []\npytestmark += [pytest.mark.functionallong]",
        "import pytest; pytestmark = []\npytestmark.append(pytest.mark.functionallong)",
        "import pytest\n@pytest.mark.functionallong\nclass TestIt:\n def test_it(self): ...",
        "import pytest\nclass TestIt: pytestmark = pytest.mark.functionallong\n"
        "class TestMore(TestIt):\n def test_it(self): ...",
        "import pytest\nCASES = [pytest.param(1, marks=[pytest.mark.functionallong])]",
        "from pytest import mark as m\n@m.functionallong\n@m.usefixtures('a')\ndef test_it(): ...",
        "from .marks import slow\n@slow\ndef test_it(): ...",
        "from . import marks\npytestmark = marks.slow",
        "from .marks import *\npytestmark = slow",
        "from lanes import skip_long_functional as skip\ndef test_it(): skip('x')",
    ],
)
def test_long_name_sees_through(lint, code):
    marks = "import pytest\nslow = pytest.mark.functionallong"
    lint.write({"a/x_test.py": code, "a/marks.py": marks})
    assert lint.found() == ["long-name a/x_test.py:2"]


@pytest.mark.parametrize(
    "code",
    [
        "# pytestmark = pytest.mark.functionallong\n'@pytest.mark.functionallong'",
        "'''from ..b.helpers import x'''  # from ..b import helpers",
        "import other as pytest\npytestmark = pytest.mark.functionallong",
        "import lanes\ndef test_it(n):\n if n > 9: lanes.skip_long_functional('big')",
        "import lanes\ndef test_a(): ...\ndef test_b(): lanes.skip_long_functional('one')",
        "def skip_long_functional(): ...\ndef test_it(): skip_long_functional()",
        "import b, json\nfrom b import helpers",
        "from ..internal import support\nfrom tests.functional.internal.support import x",
        "def test_it(tmp_path): (tmp_path / 'tests/functional_test').mkdir()",
        "def test_it(out): assert 'tests/functional_test/testdata' in out",
        "def test_it(tmp_path):\n out = tmp_path / 'o'\n for f in out.iterdir(): ...",
        "def out(): ...\ndef test_it(out):\n for f in out.iterdir(): ...",
        "PAGES = list(DOCS.glob('*'))\ndef test_it(n):\n for line in PAGES[n].open(): ...",
        "import ast\ndef test_it():\n for node in ast.walk(TREE): ...",
        "import requests, responses\nresponses.get('https://a.test/')\n{}.get('https://a.test/')",
        "import requests\nrequests.get('http://127.0.0.1:1/')\nrequests.get(f'http://{H}/')",
        "import socket\nsocket.socket().connect('/run/x.sock')",
        "def test_it(line): assert line == ['docker', 'run', 'redis']",
        "import subprocess as s\ns.run(['docker', 'build', '-t', 'me', '.'])\n"
        "s.run(['docker', 'run', 'me'])",
        "import subprocess as s\ns.run(['docker', 'run', '--new', 'value', IMAGE])",
        "raise SystemExit('imported')\nx = '\\d' '# lanes: ignore'",
    ],
)
def test_look_alikes_are_not_findings(lint, code):
    support = {"internal/__init__.py": "", "internal/support/__init__.py": ""}
    lint.write({**PACKAGES, **support, "a/x_test.py": code, "b/helpers.py": ""})
    assert lint.found() == []


@pytest.mark.parametrize(
    ("rule", "code"),
    [
        ("foreign-helper", "import tests.functional.b.helpers as h"),
        ("foreign-helper", "from tests.functional import b"),
        ("foreign-helper", "def test_it(): from ..b.helpers import x, y"),
        ("foreign-helper", "from . import other_test"),
        ("legacy-access", "from tests.functional_test.testdata import sample"),
        ("legacy-access", "from ... import functional_test"),
        ("legacy-access", "DATA = HERE.parents[2] / 'functional_test' / 'testdata'"),
        ("legacy-access", "import os; os.path.join(HERE, '..', 'functional_test')"),
        ("legacy-access", "from pathlib import Path; D = 'tests/functional_test'; Path(D)"),
        ("umbrella-test", "def test_it(): import os; [x for x in sorted(os.listdir(D))]"),
        ("umbrella-test", "def test_it(testdata): fs = testdata.rglob('*'); [f for f in fs]"),
        ("undeclared-url", "import requests as r; U = 'https://a.test'; r.Session().get(U + '/x')"),
        ("undeclared-url", "from urllib.request import urlopen; urlopen(f'http://a.test/{x}')"),
        ("undeclared-url", "import socket; socket.create_connection(('db.test', 5432))"),
        ("unpinned-image", "import docker; docker.from_env().containers.run(image='redis')"),
        ("unpinned-image", "from testcontainers import redis; redis.RedisContainer()"),
        ("unpinned-image", "import subprocess; subprocess.run('docker run --rm -p 1:2 redis:7')"),
    ],
)
def test_other_spellings_are_found(lint, rule, code):
    lint.write({**PACKAGES, "a/x_test.py": code, "a/other_test.py": TEST, "b/helpers.py": ""})
    assert lint.found() == [f"{rule} a/x_test.py:1"]


def test_a_later_pytestmark_replaces_an_earlier_one(lint):
    code = "import pytest\npytestmark = pytest.mark.functionallong\npytestmark = pytest.mark.other"
    assert lint.write({"a/x_long_test.py": code}).found() == ["long-marker a/x_long_test.py:1"]


def test_the_long_marker_is_configurable(lint):
    lint.project.write({"pyproject.toml": "[tool.lanes]\nlong-marker = 'slow'"})
    code = "import pytest\npytestmark = pytest.mark.slow"
    lint.write({"a/x_test.py": code, "a/y_long_test.py": code})
    assert lint.found() == ["long-name a/x_test.py:2"]


def test_imports_resolve_as_under_pytest_without_init_files(lint):
    lint.project.write({"src/billing/__init__.py": ""})
    lint.write(
        {
            "billing/__init__.py": "",
            "a/own.py": "",
            "b/own.py": "",
            "b/theirs.py": "",
            "b/y_test.py": "",
            "billing/z_test.py": "",
            "a/x_test.py": "import own, billing\nimport theirs",
            "internal/support/s.py": "from ...b import theirs",
        }
    )
    assert lint.found() == [
        "foreign-helper a/x_test.py:2",
        "foreign-helper internal/support/s.py:1",
    ]


def test_a_copy_is_found_under_other_names_but_not_over_other_constants(lint):
    lint.write(
        {
            "a/h.py": "SEPARATOR = '.'" + HELPER.format(name="cents", word="whole"),
            "b/h.py": "SEPARATOR = '.'" + HELPER.format(name="pence", word="pounds"),
            "c/h.py": "SEPARATOR = ','" + HELPER.format(name="cents", word="whole"),
        }
    )
    assert lint.found() == ["copied-helper b/h.py:2"]


def test_lone_helpers_are_followed_through_modules_and_reexports(lint):
    lint.write(
        {
            "internal/support/__init__.py": "from .s import one, two",
            "internal/support/s.py": "def one(): ...\ndef two(): ...\ndef everywhere(): ...",
            "conftest.py": "from .internal.support.s import everywhere",
            "a/x_test.py": "from ..internal.support import one, two",
            "b/y_test.py": "from ..internal.support import s\ns.two()",
        }
    )
    assert lint.found() == ["lone-helper internal/support/s.py:1"]


def test_legacy_shims(lint):
    shims = "[tool.lanes]\nlegacy-shims = [\n'old.py',\n'tests/functional_test/gone.py']"
    lint.project.write({"pyproject.toml": shims})
    files = {"old.py": "X = 1", "__init__.py": "", "testdata/x_test.py": "(", "y_test.py": TEST}
    lint.write({f"../functional_test/{name}": code for name, code in files.items()})
    assert lint.found() == [
        "legacy-code ../../pyproject.toml:4",
        "legacy-code ../functional_test/y_test.py:1",
    ]


def test_other_folders_with_the_name_of_the_legacy_store_are_not_it(lint):
    lint.project.write({"pyproject.toml": "[tool.lanes]\nlegacy = 'tests/data'"})
    lint.write(
        {
            "a/x_test.py": "TOP / 'src' / 'data'\nopen('docs/data/x')\nTOP / 'tests' / 'data'",
            "b/y_test.py": "HERE / 'data'",
            "b/data/own.json": "",
        }
    )
    assert lint.found() == ["legacy-access a/x_test.py:3"]


def test_stray_tests(lint):
    lint.write(
        {
            "top_test.py": TEST,
            "build/x_test.py": TEST,
            "internal/support/s_test.py": TEST,
            "a/contract.py": "class TestStore:\n def test_get(self): ...",
            "a/store_test.py": "from .contract import TestStore",
            "a/helpers.py": "def testdata(): ...\ndef test_client(): return 1",
            "a/conftest.py": "import pytest\n@pytest.fixture\ndef test_user(): yield",
            "a/testdata/sample.py": TEST + "(",
        }
    )
    assert lint.found() == [
        "stray-test build/x_test.py:1",
        "stray-test internal/support/s_test.py:1",
        "stray-test top_test.py:1",
    ]


def test_importlib_mode_has_no_duplicate_modules(lint):
    lint.write({"a/x_test.py": TEST, "../unit/x_test.py": TEST})
    assert lint.found() == ["duplicate-module ../unit/x_test.py:1"]
    lint.project.write({"pytest.ini": "[pytest]\naddopts = --import-mode=importlib"})
    assert lint.found() == []


def test_manifests_declare_urls_and_pin_images(lint):
    code = "import httpx\nhttpx.get('https://A.test:443/x')\nhttpx.get('https://a.test/y')"
    entry = {"method": "GET", "url": "https://a.test/x", "sha256": "0" * 64}
    manifest = {"version": 1, "target": "default", "http": [entry]}
    path = "../../test-resources/manifests/default.json"
    lint.write({"a/x_test.py": code, path: json.dumps(manifest)})
    assert lint.found() == ["undeclared-url a/x_test.py:3"]
    manifest["images"] = [{"reference": "redis:7", "sha256": "0" * 64}]
    lint.write({"a/x_test.py": "", path: json.dumps(manifest)})
    assert lint.found() == [f"unpinned-image {path}:1"]


def test_a_project_without_a_root_is_spared_the_rules_about_one(lint):
    (lint.project.path / "tests/functional").rmdir()
    lint.project.write(
        {
            "tests/conftest.py": "import sys\nif sys.flags: collect_ignore = ['test_new.py']",
            "tests/test_new.py": "newer syntax",
            "tests/sample.py": "not python",
            "tests/by_hand.py": TEST + "if __name__ == '__main__': test_it()",
            "tests/test_a.py": "from test_b import test_it",
            "tests/test_b.py": TEST,
            "tests/x_long_test.py": "import pytest\npytestmark = pytest.mark.functionallong",
            "tests/functional_test/helpers.py": "X = 1",
        }
    )
    assert lint.found() == []


def test_projects_nested_outside_testpaths_are_not_ours(lint):
    lint.project.write(
        {
            "pytest.ini": "[pytest]\ntestpaths = tests",
            "example/pyproject.toml": "",
            "example/x_long_test.py": "",
        }
    )
    assert lint.found() == []
