"""Choosing how one invocation runs: on our workers, on stock xdist, or in this process."""

from __future__ import annotations

import argparse
import contextlib
import os
from collections.abc import Generator

import pytest

from lanes.engine import pytest_bridge
from lanes.engine.heap import collector_resting, resume_collector
from lanes.engine.limits import Limits
from lanes.engine.parallel import xdist_bridge
from lanes.engine.parallel.controller import Controller
from lanes.engine.parallel.pool import Pool, inherited_seat
from lanes.engine.parallel.worker import Worker
from lanes.engine.plan import EventLog, Plan
from lanes.engine.plugin import EVENTS


def import_ahead() -> None:
    """What each process would import for itself, were it not done before the fork."""
    pytest_bridge.import_builtin_plugins()
    xdist_bridge.allow_early_import()


def launch(plan: Plan, arguments: list[str]) -> int:
    import_ahead()
    pool = Pool(plan)
    seat = inherited_seat() or pool.fork()
    resume_collector()
    if seat:
        return Worker(plan, seat).main(arguments)
    try:
        status = int(pytest.main(arguments, [_Launcher(plan, pool)]))
    finally:
        workers_are_content = pool.close()
        if Limits.current:
            Limits.current.exiting()
    status = status or int(not workers_are_content)
    with contextlib.closing(EventLog(plan)) as events:
        events.add("exiting", status, os.getpid())
    return status


class _Launcher:
    def __init__(self, plan: Plan, pool: Pool) -> None:
        self._plan, self._pool = plan, pool
        self._uses_pool = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(
        self, early_config: pytest.Config, args: list[str]
    ) -> Generator[None, object, object]:
        options = early_config.known_args_namespace
        if hasattr(options, "numprocesses"):  # else xdist is turned off
            if options.tx and not self._plan.allows_remote and _is_remote(options):
                raise pytest.UsageError(
                    "--tx names a remote worker, which would run outside this lane's seal."
                    " Drop it, or run with --network open."
                )
            is_serial = _needs_one_process(options)
            if is_serial or not options.tx:
                count = 0 if is_serial else self._worker_count(early_config, options)
                options.numprocesses = count  # pytest-cov reads it before the real parse
                args.insert(args.index("--") if "--" in args else len(args), f"-n{count}")
                self._uses_pool = bool(count) and not self._wants_stock(options)
        if not self._uses_pool:
            self._pool.dismiss()
        elif isinstance(options.numprocesses, int) and os.path.exists(
            self._plan.file("history.json")
        ):
            # They import the conftest files while we do. In a fresh checkout we go first, as
            # xdist does, since those may have something to generate.
            count = min(options.numprocesses, options.maxprocesses or options.numprocesses)
            self._pool.start(count, options.testrunuid)
        with collector_resting() if self._uses_pool else contextlib.nullcontext():
            return (yield)

    def _worker_count(self, config: pytest.Config, options: argparse.Namespace) -> int | str:
        typed = config.invocation_params.args
        is_typed = any(word.startswith(("-n", "--numprocesses")) for word in typed)
        if options.numprocesses is None or (self._plan.workers_are_chosen and not is_typed):
            return self._plan.workers
        return options.numprocesses  # type: ignore[no-any-return]

    def _wants_stock(self, options: argparse.Namespace) -> bool:
        return (
            self._plan.scheduler == "xdist"
            or options.dist != "no"
            or options.distload
            or options.looponfail
            or bool(getattr(options, "ramp", 0))
        )

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        if not self._uses_pool:
            return (yield)
        controller = Controller(self._plan, self._pool, config.stash[EVENTS])
        with xdist_bridge.sessions_run_by(controller, on_stock=self._pool.dismiss):
            return (yield)

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        if not session.config.pluginmanager.has_plugin("dsession"):  # a conftest turned xdist off
            self._pool.dismiss()


def _needs_one_process(options: argparse.Namespace) -> bool:
    names = (
        *("usepdb", "trace", "stepwise", "stepwise_skip", "collectonly", "help", "markers"),
        *("showfixtures", "show_fixtures_per_test", "setupshow", "setuponly", "setupplan"),
    )
    is_uncaptured = getattr(options, "capture", "no") in ("no", "tee-sys")
    return is_uncaptured or any(getattr(options, name, False) for name in names)


def _is_remote(options: argparse.Namespace) -> bool:
    keys = {part.partition("=")[0] for spec in options.tx for part in spec.split("//")}
    return bool(options.px) or not keys.isdisjoint(("socket", "ssh", "vagrant_ssh", "via"))
