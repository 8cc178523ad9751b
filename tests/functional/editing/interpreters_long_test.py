import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.functional.editing.kinds import KINDS, spoil, write_kinds
from tests.functional.editing.loop import TESTS, changed, failed, replace, write_shop
from tests.functional.editing.watching import SERVICE

pytestmark = pytest.mark.functionallong

EXTENSION = """
#include <Python.h>
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "native", NULL, -1, NULL};
PyMODINIT_FUNC PyInit_native(void) {
    PyObject *module = PyModule_Create(&definition);
    FILE *file = fopen("letter.txt", "r");
    PyModule_AddIntConstant(module, "VALUE", fgetc(file) + OFFSET);
    return module;
}
"""


def other_tracers_python():
    """One with `sys.monitoring` if ours has none, and the other way round."""
    version = "3.11" if hasattr(sys, "monitoring") else "3.13"
    pyenv = map(str, Path.home().glob(f".pyenv/versions/{version}.*/bin/python"))
    python = next(pyenv, None) or shutil.which(f"python{version}")
    assert python, f"Put python{version} on PATH: sh scripts/find-python.sh {version}"
    return python


def test_the_other_tracer_gives_the_same_answers(project):
    write_kinds(project)
    project.env["PYTHONPATH"] = sysconfig.get_path("purelib")  # pytest is pure Python
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    words = ("--python", other_tracers_python(), "--", "-p", "xdist.plugin", "-pxdist.looponfail")
    changed(project, *words)
    broken = set()
    for kind in KINDS:
        broken |= spoil(project, kind)
        assert changed(project, *words, code=1) == broken == failed(project)


@pytest.mark.parametrize("scheduler", ["xdist", "spawn"])
def test_other_schedulers_leave_out_the_same(project, scheduler):
    write_shop(project).write({"pyproject.toml": f"[tool.lanes]\nscheduler = '{scheduler}'"})
    changed(project)
    assert changed(project) == set()
    replace(project, "shop.py", "return 10", "return 11")
    assert changed(project, code=1) == {"price"}


def test_a_compiled_extension_and_what_it_opens_count(project):
    def build(offset):
        include = f"-I{sysconfig.get_path('include')}"
        command = ["gcc", "-shared", "-fPIC", include, f"-DOFFSET={offset}", "-xc", "-"]
        target = os.fspath(project.path / "native.so")
        subprocess.run([*command, "-o", target], input=EXTENSION, text=True, check=True)

    test = "import native\ndef test_native(): assert native.VALUE == ord('a')"
    project.write({"letter.txt": "a", f"{TESTS}/native_test.py": test})
    build(0)
    changed(project)
    assert changed(project) == set()
    changed(project.write({"letter.txt": "b"}), code=1)
    changed(project.write({"letter.txt": "a"}))
    build(1)
    changed(project, code=1)


def test_a_services_code_counts_for_the_tests_that_talk_to_it(project):
    changed(write_shop(project).write(SERVICE))
    assert changed(project) == set()
    replace(project, "answer.py", "yes", "no")
    assert changed(project, code=1) == {"api"}


def test_an_installed_package_counts(project):
    project.write({"../site-packages/one-1.dist-info/RECORD": ""})
    project.env["PYTHONPATH"] = str(project.path.parent / "site-packages")
    everything = changed(write_shop(project))
    assert changed(project) == set()
    assert changed(project.write({"../site-packages/two-1.dist-info/RECORD": ""})) == everything


def test_a_long_lane_with_nothing_to_do_passes(project):
    test = "import pytest\npytestmark = pytest.mark.functionallong\ndef test_long(): pass"
    write_shop(project).write({f"{TESTS}/big_long_test.py": test})
    assert "long" in changed(project, lane="functional_long")
    assert changed(project, lane="functional_long") == set()
    replace(project, "shop.py", "return 10", "return 5 + 5")
    assert changed(project, lane="functional_long") == {"price"}
