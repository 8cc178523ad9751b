import pytest

from tests.functional.internal.support.plain_pytest import run_pytest, tally

SUITE = {
    "pytest.ini": """
        [pytest]
        testpaths = checks src
        python_files = check_*.py
        norecursedirs = attic
        addopts = --doctest-modules -m "not manual"
        markers = manual
    """,
    "src/maths.py": '''
        def double(x):
            """
            >>> double(2)
            4
            """
            return 2 * x
    ''',
    "elsewhere/check_no.py": "def test_no(): assert False",
    "checks/attic/check_old.py": "def test_no(): assert False",
    "checks/check_ignored.py": "def test_no(): assert False",
    "checks/sum.case": "1 + 1 == 2",
    "checks/conftest.py": """
        import pytest
        collect_ignore = ["check_ignored.py"]
        class Case(pytest.Item):
            def runtest(self): assert eval(self.path.read_text())
        class Cases(pytest.File):
            def collect(self): yield Case.from_parent(self, name="case")
        def pytest_collect_file(parent, file_path):
            if file_path.suffix == ".case": return Cases.from_parent(parent, path=file_path)
    """,
    "checks/check_absent.py": "import pytest\npytest.importorskip('absent')",
    "checks/check_kinds.py": """
        import pytest, unittest
        @pytest.fixture
        def bad_setup(): raise OSError
        @pytest.fixture
        def bad_teardown():
            yield
            raise OSError
        @pytest.mark.manual
        def test_manual(): assert False
        def test_setup(bad_setup): pass
        def test_teardown(bad_teardown): pass
        @pytest.mark.xfail
        def test_xfail(): assert False
        @pytest.mark.xfail
        def test_xpass(): pass
        @pytest.mark.xfail(strict=True)
        def test_strict(): pass
        def test_subtests(subtests):
            for i in range(3):
                with subtests.test(i=i): assert i != 1
        def test_a_skipped_subtest(subtests):
            with subtests.test(): pytest.skip()
        class Classic(unittest.TestCase):
            def test_plain(self): pass
            def test_sub(self):
                with self.subTest(): self.fail()
    """,
}


@pytest.mark.parametrize(
    ("scheduler", "workers"), [("lanes", "2"), ("spawn", "2"), ("xdist", "2"), ("lanes", "0")]
)
def test_pytests_own_rules_decide_what_a_test_is(project, scheduler, workers):
    project.write({**SUITE, "pyproject.toml": f"[tool.lanes]\nscheduler = '{scheduler}'"})
    result = project.lanes("run", "-n", workers).expect(1)
    assert project.outcomes() == {
        "maths.py::maths.double": "passed",
        "sum.case::case": "passed",
        "check_kinds.py::test_setup": "error",
        "check_kinds.py::test_teardown": "error",
        "check_kinds.py::test_xfail": "xfailed",
        "check_kinds.py::test_xpass": "xpassed",
        "check_kinds.py::test_strict": "failed",
        "check_kinds.py::test_subtests": "failed",
        "check_kinds.py::test_a_skipped_subtest": "passed",
        "check_kinds.py::Classic::test_plain": "passed",
        "check_kinds.py::Classic::test_sub": "failed",
    }
    assert [file["nodeid"] for file in project.report()["skipped_files"]] == [
        "checks/check_absent.py"
    ]
    if (scheduler, workers) == ("lanes", "2"):
        assert tally(result) == tally(run_pytest(project))


def test_plain_pytest_runs_every_test_with_strict_markers(project):
    project.write(
        {
            "tests/functional/a/a_long_test.py": """
                import lanes, pytest
                pytestmark = [pytest.mark.functionallong, pytest.mark.timeout(5)]
                def test_it(): lanes.skip_long_functional("slow")
            """
        }
    )
    assert tally(run_pytest(project, "--strict-markers").expect(0)) == ["1 passed"]
