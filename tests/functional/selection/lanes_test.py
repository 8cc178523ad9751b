import json

import pytest

ONE_TEST = "def test_it(): pass"
NEVER_IMPORTED = "raise SystemExit('this file must not be imported')"
LONG_FILE = "import pytest\npytestmark = pytest.mark.functionallong\ndef test_it(): pass"
MIXED = """
    import lanes, pytest
    def test_short(): pass
    def test_sometimes(): lanes.skip_long_functional("it takes a minute")
    @pytest.mark.functionallong
    def test_long(): pass
    @pytest.mark.functionallong
    @pytest.mark.local_inference
    def test_model(): pass
    @pytest.mark.local_inference
    @pytest.mark.external_probe
    def test_probe(): pass
"""


@pytest.fixture
def tree(project):
    return project.write(
        {
            "pyproject.toml": "[tool.pytest.ini_options]\naddopts = '--strict-markers'",
            "tests/functional/orders/mixed_test.py": MIXED,
            "tests/functional/orders/bulk_long_test.py": LONG_FILE,
            "tests/functional/users/login_test.py": ONE_TEST,
            "tests/functional/internal/support/helper_test.py": NEVER_IMPORTED,
            "tests/functional_test/testdata/old_test.py": NEVER_IMPORTED,
            "tests/unit/small_test.py": """
                import lanes, pytest
                def test_it(): lanes.skip_long_functional("no other lane would run it")
                @pytest.mark.functionallong
                def test_long(): pass
            """,
        }
    )


def test_the_short_lane_never_imports_a_long_file(tree):
    tree.write({"tests/functional/orders/bulk_long_test.py": NEVER_IMPORTED})
    tree.lanes("run").expect(0, "Left out: 1 long file (functional_long), 1 long test")
    assert tree.outcomes() == {
        "mixed_test.py::test_short": "passed",
        "mixed_test.py::test_sometimes": "skipped",
        "login_test.py::test_it": "passed",
    }
    named = "tests/functional/orders/bulk_long_test.py"
    tree.lanes("run", "--", named).expect(5, "it is a long file")


@pytest.mark.parametrize(
    ("lane", "expected"),
    [
        (
            "functional_long",
            "mixed_test.py::test_short mixed_test.py::test_sometimes mixed_test.py::test_long"
            " bulk_long_test.py::test_it login_test.py::test_it small_test.py::test_long",
        ),
        ("long_tests", "mixed_test.py::test_model"),
        ("external_probe", "mixed_test.py::test_probe"),
        ("unit", "small_test.py::test_it"),
    ],
)
def test_the_strongest_marker_decides_the_lane(tree, lane, expected):
    tree.lanes("run", lane, env={"LANES_RUN_LONG_TESTS": "1"}).expect(0)
    assert tree.outcomes(lane) == dict.fromkeys(expected.split(), "passed")


def test_arguments_narrow_a_lane_and_never_widen_it(tree):
    tree.lanes("run", "--", "-m", "functionallong or external_probe").expect(5, "holds no test")
    tree.lanes("run", "--", "tests/unit").expect(5, "outside tests/functional")
    tree.lanes("run", "--", "tests", "-k", "test_it").expect(0)
    assert list(tree.outcomes()) == ["login_test.py::test_it"]


def test_paths_are_read_from_the_folder_that_they_were_typed_in(tree):
    tree.lanes("run", "--", "mixed_test.py::test_short", cwd="tests/functional/orders").expect(0)
    assert list(tree.outcomes()) == ["mixed_test.py::test_short"]
    (link := tree.path.with_name("link")).symlink_to(tree.path)
    tree.lanes(
        "run", "--", link / "tests/functional/users", "--junitxml=o.xml", cwd="tests"
    ).expect(0)
    assert "login_test" in tree.read("tests/o.xml")


@pytest.mark.parametrize(
    "words",
    [["-k", "tpyo"], ["tests/functional/tpyo"], ["tests/functional/users/login_test.py::x"]],
)
def test_a_mistyped_selection_is_exit_5(tree, words):
    assert "Traceback" not in tree.lanes("run", "--", *words).expect(5).output


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"pytest.ini": "[pytest]\naddopts = -m 'not functionallong'"}, "were deselected"),
        ({"pytest.ini": "[pytest]\naddopts = --ignore-glob=*_long_test.py"}, "pytest ignores"),
        ({"tests/functional/conftest.py": "collect_ignore_glob = ['*long*']"}, "pytest ignores"),
    ],
)
def test_configuration_cannot_make_the_long_tests_vanish(project, files, cause):
    project.write({"tests/functional/a/a_test.py": ONE_TEST, **files})
    project.write({"tests/functional/a/b_long_test.py": LONG_FILE})
    project.lanes("run", "functional_long", "--", "--cov", "tests").expect(2, cause)


def test_settings_that_steer_plain_pytest_elsewhere_do_not_empty_the_root(project):
    project.write(
        {
            "pytest.ini": "[pytest]\npython_files = check_*.py\naddopts = --ignore=tests/functional",
            "tests/functional/a/check_a.py": ONE_TEST,
            "tests/functional/a/b_long_test.py": LONG_FILE,
        }
    )
    project.lanes("run", "functional_long").expect(0)
    assert len(project.outcomes("functional_long")) == 2


def test_a_lane_of_the_users_own(tree):
    tree.write(
        {
            "pyproject.toml": """
                [tool.lanes]
                long-marker = "slow"
                [tool.lanes.lane.smoke]
                paths = ["checks"]
                markers = "smoke"
                args = ["--colour=red"]
                env = { SHADE = "dark" }
            """,
            "checks/conftest.py": "def pytest_addoption(parser): parser.addoption('--colour')",
            "checks/test_a.py": """
                import os, pytest
                def test_unmarked(): pass
                @pytest.mark.smoke
                def test_it(request):
                    assert (os.environ["SHADE"], request.config.option.colour) == ("dark", "red")
                @pytest.mark.smoke
                @pytest.mark.slow
                def test_slow(): pass
            """,
        }
    )
    tree.lanes("run", "smoke", "--", "-m", "not other").expect(0)
    assert tree.outcomes("smoke") == {"test_a.py::test_it": "passed"}


def test_inference_needs_its_opt_in(tree):
    tree.write(
        {"pyproject.toml": "[tool.lanes.lane.long_tests]\nbefore = ['tests/functional/users']"}
    )
    tree.lanes("run", "long_tests").expect(
        0, "Real inference did not run", "LANES_RUN_LONG_TESTS=1"
    )
    assert tree.outcomes("long_tests") == {
        "login_test.py::test_it": "passed",
        "mixed_test.py::test_model": "skipped",
    }
    tree.lanes("run", "long_tests", env={"CI": "true", "LANES_RUN_LONG_TESTS": "yes"}).expect(3)
    tree.write({"tests/functional/users/login_test.py": "def test_it(): assert False"})
    tree.lanes("run", "long_tests", env={"LANES_RUN_LONG_TESTS": "1"}).expect(1)
    assert tree.outcomes("long_tests") == {"login_test.py::test_it": "failed"}


def test_list_explains_files_without_importing_them(tree):
    tree.write({"conftest.py": NEVER_IMPORTED, "tests/functional/build/x_test.py": ONE_TEST})
    listing = json.loads(tree.lanes("list", "--format", "json").expect(0).stdout)
    assert listing["packages"] == ["orders", "users"]
    assert {f["path"]: f["reason"] for f in listing["files"] if not f["included"]} == {
        "tests/functional/build/": "pytest's norecursedirs matches it",
        "tests/functional/internal/support/": "support, never run as tests",
        "tests/functional/orders/bulk_long_test.py": "a long file, never imported",
        "tests/functional_test/": "the legacy store, never run as tests",
        "tests/unit/small_test.py": "outside the root, tests/functional",
    }


def test_list_asks_pytest_for_the_tests(tree):
    listed = tree.lanes("list", "long_tests", "--tests").expect(0).stdout
    assert listed == "tests/functional/orders/mixed_test.py::test_model\n"
    tree.write({"tests/functional/users/login_test.py": "import absent"})
    tree.lanes("list", "--tests").expect(1, "No module named 'absent'")
