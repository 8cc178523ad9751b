"""Download the wheels that the long tests install, since those tests run sealed."""

import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

REPOSITORY = Path(__file__).resolve().parent.parent
WHEELS = REPOSITORY / ".cache" / "wheels"
# Each line is resolved by itself, since some hold other versions of the same packages.
REQUESTS = (
    ".[tox] flit_core setuptools poetry-core tox-uv six",
    "six==1.16.0 pytest==8.1.1 pytest-xdist==3.6.1",
    "django hypothesis pytest-asyncio pytest-cov pytest-django pytest-order pytest-randomly"
    " pytest-rerunfailures pytest-timeout freezegun",
)


def main():
    stamp = WHEELS / "requested.txt"
    wanted = repr((REQUESTS, sys.version, (REPOSITORY / "pyproject.toml").read_text()))
    if stamp.exists() and stamp.read_text() == wanted:
        return
    pip = [find_uv_bin(), "tool", "run", "--quiet", "--python", sys.executable, "pip"]
    for request in REQUESTS:
        words = request.split()
        download = ["download", "--quiet", "--dest", WHEELS, *words]
        subprocess.run([*pip, *download], cwd=REPOSITORY, check=True)
    stamp.write_text(wanted)


if __name__ == "__main__":
    main()
