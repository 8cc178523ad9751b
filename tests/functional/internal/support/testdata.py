"""The way to committed fixture data."""

import shutil
from pathlib import Path

_TESTDATA = Path(__file__).parents[3] / "functional_test" / "testdata"


def copy_testdata(name, destination):
    return shutil.copytree(_TESTDATA / name, destination, dirs_exist_ok=True)
