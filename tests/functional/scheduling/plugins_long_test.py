"""Real plugins, and the oldest pytest and xdist that Lanes accepts."""

import pytest

from tests.functional.internal.support.plain_pytest import run_pytest, tally
from tests.functional.internal.support.projects import Project
from tests.functional.internal.support.wheels import make_environment

pytestmark = pytest.mark.functionallong

PLUGINS = {
    "pytest-django": {
        "pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = settings\npythonpath = .",
        "settings.py": """
            DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db"}}
            INSTALLED_APPS = ["django.contrib.contenttypes", "django.contrib.auth"]
        """,
        "conftest.py": """
            import pytest
            @pytest.fixture(scope="session")
            def django_db_setup(django_db_setup, django_db_blocker):
                from django.contrib.auth.models import User
                with django_db_blocker.unblock(): User.objects.create(username="seed")
        """,
        **{
            f"f{n}_test.py": """
                import pytest
                from django.contrib.auth.models import User
                @pytest.mark.django_db(transaction=True)
                def test_flushes(): User.objects.create(username="new")
                def test_needs_the_seed(db): assert User.objects.get().username == "seed"
                def test_blocked():
                    with pytest.raises(RuntimeError): User.objects.count()
            """
            for n in range(6)
        },
    },
    "pytest-asyncio": {
        f"f{n}_test.py": """
            import asyncio, pytest, pytest_asyncio
            @pytest_asyncio.fixture(scope="session", loop_scope="session")
            async def loop(): yield asyncio.get_running_loop()
            @pytest.mark.asyncio(loop_scope="session")
            async def test_shared(loop): assert loop is asyncio.get_running_loop()
            @pytest.mark.asyncio
            async def test_fails(): assert await asyncio.sleep(0)
        """
        for n in range(3)
    },
    "pytest-randomly": {
        f"f{n}_test.py": """
            import random, pytest
            @pytest.mark.parametrize("n", range(5))
            def test_it(n, request):
                open("seeds.txt", "a").write(f"{request.config.option.randomly_seed} ")
                assert len(set(open("seeds.txt").read().split()[-2:])) == 1
        """
        for n in range(3)
    },
    "pytest-timeout": {
        "a_test.py": """
            import time, pytest
            @pytest.mark.timeout(0.2)
            def test_slow(): time.sleep(30)
            def test_after(): pass
        """
    },
    "hypothesis": {
        f"f{n}_test.py": """
            from hypothesis import given, settings, strategies
            @settings(deadline=None, database=None)
            @given(strategies.integers())
            def test_fails(n): assert n < 5
            def test_marked(request): assert not request.node.get_closest_marker("hypothesis")
        """
        for n in range(2)
    },
    "pytest-order": {
        "shared.py": "LOG = []",
        **{
            f"{name}_test.py": f"""
                import pytest, shared
                @pytest.mark.order({n})
                def test_it():
                    assert len(shared.LOG) == {n}
                    shared.LOG.append(1)
            """
            for n, name in enumerate("cab")
        },
    },
    "pytest-rerunfailures": {
        f"f{n}_test.py": """
            import pytest
            tries = []
            @pytest.mark.flaky(reruns=2)
            def test_second_time():
                tries.append(1)
                assert len(tries) == 2
            def test_after(): pass
        """
        for n in range(3)
    },
    "freezegun": {
        f"f{n}_test.py": """
            import freezegun, pytest
            @pytest.fixture(scope="session", autouse=True)
            def frozen():
                with freezegun.freeze_time("1999-01-01"): yield
            def test_it(): pass
        """
        for n in range(3)
    },
}


@pytest.mark.parametrize("plugin", PLUGINS)
def test_a_plugin_gives_what_it_gives_under_plain_pytest(project, plugin, tmp_path):
    extra = ["django"] if plugin == "pytest-django" else []
    python = make_environment(project, tmp_path / "venv", "pytest-xdist", plugin, *extra) / "python"
    twin = Project(tmp_path / "twin").write(PLUGINS[plugin])
    plain = run_pytest(twin, python=python)
    assert "passed" in " ".join(tally(plain))
    result = project.write(PLUGINS[plugin]).lanes("run", "--python", python).expect(plain.code)
    assert tally(result) == tally(plain)


def test_rerunfailures_reruns_a_crash(project, tmp_path):
    folder = make_environment(project, tmp_path / "venv", "pytest-xdist", "pytest-rerunfailures")
    crashes_once = (
        "import os\ndef test_it():\n    if not os.path.exists('x'): os.mkdir('x'); os._exit(1)"
    )
    project.write({"a_test.py": crashes_once})
    project.lanes("run", "--python", folder / "python", "--", "--reruns=1").expect(0, "1 passed")


@pytest.mark.parametrize("scheduler", ["lanes", "spawn", "xdist"])
def test_the_oldest_pytest_and_xdist_have_the_internals_that_we_use(project, scheduler, tmp_path):
    folder = make_environment(project, tmp_path / "venv", "pytest==8.1.1", "pytest-xdist==3.6.1")
    project.write(
        {
            "pyproject.toml": f"[tool.lanes]\nscheduler = '{scheduler}'",
            "a_test.py": """
                import os, time, warnings, pytest
                @pytest.fixture(scope="session")
                def server(): yield
                @pytest.mark.parametrize("n", range(3))
                def test_shared(n, server, worker_id): time.sleep(0.3)
            """,
            "b_test.py": "import os\ndef test_dies(): os._exit(1)\ndef test_after(): pass",
        }
    )
    project.lanes("run", "--python", folder / "python").expect(1, "4 passed, 1 failed")
