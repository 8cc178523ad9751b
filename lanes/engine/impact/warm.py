"""A spare interpreter: it imports pytest and any third-party packages, and waits for its run."""

from __future__ import annotations

import contextlib
import importlib
import importlib.metadata
import json
import os
import sys
import threading
import warnings

from lanes.engine import boot
from lanes.engine.impact.tracer import tracer


def warm_up(folder: str) -> list[str]:
    """Returns the arguments that a cold start would have had."""
    with contextlib.suppress(ImportError, AttributeError):  # the run reports it
        from lanes.engine.launch import import_ahead

        import_ahead()
    with open(f"{folder}/{boot.WARM_MODULES}", "rb") as file:
        names: list[str] = json.load(file)
    if unfit := names and _preload(names):
        with open(f"{folder}/{boot.WARM_MODULES}", "w", encoding="utf-8") as text:
            json.dump([name for name in names if name.partition(".")[0] != unfit], text)
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
    with open(f"{folder}/{boot.WARM_BELL}", "rb", buffering=0) as bell:
        if not bell.read(1):
            sys.exit(0)
    with open(f"{folder}/{boot.WARM_ARGUMENTS}", "rb") as file:
        arguments: list[str] = json.load(file)
    sys.orig_argv[-2:] = arguments  # a replacement for a crashed worker starts cold
    importlib.invalidate_caches()
    if names:
        tracer().senses.forget_folders()
    return arguments


def _preload(names: list[str]) -> str:
    """Stops at, and returns, a package that must not be imported early."""
    plugins = _plugin_packages().difference(sys.modules)  # pytest must rewrite their assertions
    followed = tracer().places.sources
    for name in names:
        package = name.partition(".")[0]
        if name in sys.modules or package in plugins:
            continue
        try:
            importlib.import_module(name)
        except Exception:
            if name == package:
                return package
        if any(followed.values()) or not plugins.isdisjoint(sys.modules) or _has_threads():
            return package
    return ""


def _plugin_packages() -> set[str]:
    points = importlib.metadata.entry_points(group="pytest11")
    files = [file for point in points if point.dist for file in point.dist.files or ()]
    names = [point.module for point in points] + [f.parts[0] for f in files if f.suffix == ".py"]
    return {name.partition(".")[0] for name in names}


def _has_threads() -> bool:
    """Threads that would be missing from a forked worker. Some libraries stop theirs on a fork."""
    with contextlib.suppress(OSError):
        if len(os.listdir("/proc/self/task")) > 1:
            with warnings.catch_warnings(record=True):
                if not (child := os.fork()):
                    os._exit(0)
            os.waitpid(child, 0)
            return len(os.listdir("/proc/self/task")) > 1
    return threading.active_count() > 1
