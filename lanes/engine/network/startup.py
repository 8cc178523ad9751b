"""Installs the socket guard when an interpreter starts. A run links it as `sitecustomize`.

Any Python that a test starts reads this file, however old, so it keeps to the oldest syntax.
"""

import os
import sys


def _start():
    # type: () -> None
    folder = os.path.dirname(__file__)
    if sys.version_info >= (3, 7):  # noqa: UP036
        __import__("_lanes_network.guard").guard.install(folder)

    # Hand over to the sitecustomize that this one hides.
    places = [index for index, entry in enumerate(sys.path) if entry == folder]
    this = sys.modules.pop("sitecustomize")
    for index in reversed(places):
        del sys.path[index]
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


if __name__ == "sitecustomize":
    _start()
