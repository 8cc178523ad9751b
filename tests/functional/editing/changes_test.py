import os

import pytest

from tests.functional.editing.loop import ALONE, TESTS, changed, replace, write_shop

ALL = {"price", "rate", "tax"}


@pytest.fixture
def shop(project):
    assert changed(write_shop(project), *ALONE) == ALL
    return project


def test_only_content_counts_and_pytest_does_not_start(shop):
    replace(shop, "shop.py", "def tax", "# a comment\n\n\ndef tax")
    os.utime(shop.path / TESTS / "tax_test.py")
    shop.write({"README.md": "news"})
    result = shop.lanes("run", "--changed", *ALONE, env={"UNREAD": "1"})
    assert "test session starts" not in result.expect(0, "Left out 3 tests").output


def test_a_function_reruns_its_users_and_going_back_reruns_nothing(shop):
    replace(shop, "shop.py", "return 1\n", "return 2 - 1\n")
    reason = "tax_test.py::test_tax: tax in shop.py changed."
    assert changed(shop, *ALONE, "--why", texts=[reason, "Left out 2 tests"]) == {"tax"}
    replace(shop, "shop.py", "return 2 - 1\n", "return 1\n")
    assert changed(shop, *ALONE) == set()


def test_a_new_test_runs_and_a_failure_runs_until_it_passes(shop):
    shop.write({"tests/functional/other/new_test.py": "def test_new(): assert 0"})
    assert changed(shop, *ALONE, "--why", code=1, texts=["test_new: it is new"]) == {"new"}
    assert changed(shop, *ALONE, code=1) == {"new"}
    (shop.path / "tests/functional/other/new_test.py").unlink()
    assert changed(shop, *ALONE) == set()


@pytest.mark.parametrize(
    "files",
    [
        {"shop.py": "RATE = 3\ndef price():\n    return 10\ndef tax():\n    return 1\n"},
        {f"{TESTS}/shop.py": "RATE = 3"},
        {"conftest.py": "import shop; shop.RATE = 3"},
        {f"{TESTS}/zz_test.py": "import shop\nshop.RATE = 3\ndef test_z(): pass"},
        {"pytest.ini": "[pytest]\nusefixtures = missing"},
    ],
    ids=["constant", "shadowing module", "new conftest", "import effect", "configuration"],
)
def test_import_time_changes_reach_a_test_that_calls_nothing(shop, files):
    assert "rate" in changed(shop.write(files), *ALONE, code=1)


def test_an_error_in_an_unused_function_still_fails_the_import(shop):
    shop.write({"shop.py": shop.read("shop.py") + "def unused():\n    pass\n"})
    changed(shop, *ALONE)
    replace(shop, "shop.py", "    pass", "    nonlocal nothing")
    changed(shop, *ALONE, code=1, texts=["SyntaxError"])
    changed(shop, *ALONE, code=1, texts=["SyntaxError"])


def test_a_subprocess_depends_on_every_file_and_variable(project):
    test = """
        import subprocess
        def test_script(): subprocess.run(["sh", "run.sh"], check=True)
    """
    write_shop(project).write({f"{TESTS}/script_test.py": test, "run.sh": 'exit "${STATUS:-0}"'})
    changed(project)
    assert changed(project) == set()
    assert changed(project, code=1, env={"STATUS": "1"}) == {"script"}
    changed(project)
    assert changed(project.write({"run.sh": "exit 1"}), code=1) == {"script"}


def test_a_file_that_c_code_opens_counts(project):
    test = """
        import ctypes
        def test_c(): assert ctypes.CDLL(None).access(b"seen-by-c.txt", 0) == 0
    """
    changed(project.write({f"{TESTS}/c_test.py": test, "seen-by-c.txt": ""}), *ALONE)
    (project.path / "seen-by-c.txt").unlink()
    changed(project, *ALONE, code=1)


def test_a_test_file_that_another_imports_counts_for_both(project):
    base = "LIMIT = 1\ndef test_base(): pass"
    user = "from a_test import LIMIT\ndef test_user(): assert LIMIT == 1"
    write_shop(project).write({f"{TESTS}/a_test.py": base, f"{TESTS}/b_test.py": user})
    changed(project, *ALONE)
    replace(project, f"{TESTS}/a_test.py", "= 1", "= 2")
    assert changed(project, *ALONE, code=1) == {"base", "user"}


def test_a_test_still_finds_the_submodule_that_a_file_left_out_imports(project):
    user = "import app\ndef test_user(): assert app.extra.NAME"
    files = {f"{TESTS}/a_test.py": "import app.extra\ndef test_a(): pass", "app/__init__.py": ""}
    project.write({**files, "app/extra.py": "NAME = 1", f"{TESTS}/b_test.py": user})
    changed(project, *ALONE)
    replace(project, f"{TESTS}/b_test.py", ".NAME", ".NAME == 1")
    assert changed(project, *ALONE) == {"user"}


def test_arguments_count_and_an_open_network_leaves_nothing_out(shop):
    assert changed(shop, *ALONE, "--", "-W", "error") == ALL
    for _ in range(2):
        assert changed(shop, *ALONE, "--network", "open", texts=["Nothing was left out"]) == ALL


def test_wrong_usage_is_refused(project):
    project.lanes("run", "--why").expect(2, "Add --changed")
    project.lanes("run", "--changed", "--shard", "1/2").expect(2, "Drop --changed or --shard")


def test_a_skip_by_a_shared_fixture_and_a_module_that_did_not_compile_are_looked_at_again(project):
    test = """
        import pytest, shop
        @pytest.fixture(scope="module")
        def wide():
            if shop.tax() == 1: pytest.skip()
        def test_first(wide): pass
        def test_second(wide): assert False
        def test_broken(): pytest.raises(SyntaxError, __import__, "broken")
    """
    changed(write_shop(project).write({f"{TESTS}/z_test.py": test, "broken.py": "("}), *ALONE)
    replace(project, "shop.py", "return 1\n", "return 2\n")
    ran = changed(project.write({"broken.py": "()"}), *ALONE, code=1)
    assert ran == {"tax", "first", "second", "broken"}


def test_the_tracer_outlasts_a_test_that_removes_what_it_uses(project):
    test = """
        import os, sys, shop
        def test_bare(monkeypatch):
            with monkeypatch.context() as patch:
                for name in ("_getframe", "_current_frames", "getprofile"):
                    patch.delattr(sys, name)
                assert shop.tax() == 1 and os.path.exists(".") and "UNSET" not in os.environ
                open("shop.py").close()
    """
    assert "bare" in changed(write_shop(project).write({f"{TESTS}/z_test.py": test}), *ALONE)
    assert changed(project, *ALONE) == set()


@pytest.mark.parametrize("folder", [".", "../site-packages"])
def test_an_edit_that_keeps_the_size_and_the_second_is_not_hidden_by_bytecode(project, folder):
    test = "import library\ndef test_value(): assert library.VALUE == 1"
    project.write({f"{folder}/library.py": "VALUE = 1", f"{TESTS}/a_test.py": test})
    project.env["PYTHONPATH"] = str(project.path / folder)
    source = project.path / folder / "library.py"
    os.utime(source, (1e9, 1e9))
    assert changed(project, *ALONE) == {"value"}
    (cached,) = source.parent.glob("__pycache__/library.*")
    os.utime(cached, (1e9 + 0.1, 1e9 + 0.1))
    replace(project, f"{folder}/library.py", "1", "2")
    os.utime(source, (1e9 + 0.2, 1e9 + 0.2))
    assert changed(project, *ALONE, code=1) == {"value"}
