"""The `lanes` command. Each subcommand is a module that is imported only when it is used."""

from __future__ import annotations

import argparse
import contextlib
import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from lanes.errors import Exit, LanesError, UsageError, suggest

COMMANDS = {
    "run": "run a lane",
    "watch": "run the tests that each save affects",
    "list": "show a lane's packages and files, and why each is in or out",
    "lint": "check lane boundaries and helper placement",
    "resources": "declare, fetch, bundle and verify test resources",
    "exec": "run any command offline, with a resource set replayed",
    "merge": "join the reports of a lane's shards",
    "init": "add Lanes to an existing project",
    "doctor": "check that this machine can run the lanes",
}


def console() -> NoReturn:
    """The `lanes` command. All is closed by now, so it skips Python's slow exit."""
    gc.set_threshold(50_000)  # it makes few cycles, and many objects
    status = main()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()
    os._exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind through every clean-up
    try:
        exit_code = _dispatch(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
        return exit_code
    except LanesError as error:
        print(f"lanes: {error}", file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        print("lanes: interrupted", file=sys.stderr)
        return Exit.INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.FAILED
    except OSError as error:
        print(f"lanes: {error}", file=sys.stderr)
        return Exit.PRECONDITION


def _dispatch(argv: list[str]) -> int:
    if not argv or argv[0].startswith("-"):
        return _overview(argv)
    name, *words = argv
    if name not in COMMANDS:
        raise UsageError(f"unknown command {name!r}. {suggest(name, COMMANDS)}")
    _import_msgspec_lightly()
    command = importlib.import_module(f"lanes.cli.{name}")
    parser = argparse.ArgumentParser(
        f"lanes {name}", description=COMMANDS[name], allow_abbrev=False
    )
    command.add_arguments(parser)
    cut = words.index("--") if "--" in words else len(words)
    arguments, unknown = parser.parse_known_args(words[:cut])
    # A command takes the words after "--" by giving `passed_on` a default.
    if "passed_on" in arguments:
        arguments.passed_on = words[cut + 1 :]
        if unknown:
            parser.error(f"unknown: {' '.join(unknown)}. Arguments to pass on go after --")
    elif unknown or words[cut:]:
        parser.error(f"unknown: {' '.join(unknown + words[cut:])}")
    return int(command.main(arguments))


def _import_msgspec_lightly() -> None:
    """It does without typing_extensions, which would add a tenth to a command's start-up."""
    if "typing_extensions" not in sys.modules:
        sys.modules["typing_extensions"] = None  # type: ignore[assignment]
        try:
            import msgspec  # noqa: F401
        finally:
            del sys.modules["typing_extensions"]


def _overview(argv: list[str]) -> int:
    parser = argparse.ArgumentParser("lanes", description="Run a project's tests in lanes.")
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    if parser.parse_args(argv).version:
        from importlib.metadata import version

        print(f"lanes {version('nox-lanes')}")
        return Exit.PASSED
    parser.print_help(sys.stderr)
    return Exit.USAGE
