"""The start of the tests' interpreter: import pytest once, then launch it."""

from __future__ import annotations

import atexit
import gc
import os
import sys
from typing import NoReturn

from lanes.engine.plan import OPTION, EventLog, Plan

CANNOT_START = 90
COMMAND = f"""\
import sys
if sys.version_info < (3, 10): sys.exit({CANNOT_START})
if sys.path[0] == "": del sys.path[0]
__import__("lanes.engine.boot").engine.boot.main()"""
"""For `python -c`. As with the `pytest` command, the current folder does not lead the path."""
WARM = "--lanes-warm"
"""In place of the plan, before a folder with the three files below."""
WARM_MODULES, WARM_BELL, WARM_ARGUMENTS = "modules.json", "bell", "arguments.json"


def main() -> NoReturn:
    try:
        sys.exit(_run())
    except KeyboardInterrupt:
        sys.exit(2)


def _run() -> int:
    gc.disable()  # until pytest is imported
    plan_argument, *arguments = sys.argv[1:]
    # Last, so that it shadows no installed package; and before xdist notes the path for workers.
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    if plan_argument == WARM:
        from lanes.engine.impact.warm import warm_up

        plan_argument, *arguments = warm_up(*arguments)
    plan = Plan.parse(plan_argument.removeprefix(f"{OPTION}="))
    sys.argv = ["pytest", *arguments]
    # Registered first, so it runs last: it only spares Python's final sweeps over the heap.
    atexit.register(gc.freeze)
    events = EventLog(plan)
    try:
        import pytest
        import xdist

        events.add("versions", {"pytest": pytest.__version__, "pytest-xdist": xdist.__version__})
        from lanes.engine.launch import launch
    except (ImportError, AttributeError) as error:
        events.add("cannot_start", str(error))
        return CANNOT_START
    finally:
        events.close()
    plugins = [word for name in ("lanes.engine.plugin", *plan.plugins) for word in ("-p", name)]
    return launch(plan, [*plugins, plan_argument, *arguments])


# Python keeps frames in blocks of 16 KiB, and maps and unmaps one for every call that crosses a
# block's end. This frame's unused size earns a block of 1 MiB, whose other half holds all the rest.
main.__code__ = main.__code__.replace(co_stacksize=1 << 16)
