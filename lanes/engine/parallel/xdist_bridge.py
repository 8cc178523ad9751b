"""Every use of xdist's and execnet's internals. `lanes.requirements` bounds their versions.

xdist's own session, node manager and worker controller stay in place, so its hooks, `workerinput`
and `workeroutput` are what plugins expect. Only the gateway and the event loop are ours.
"""

from __future__ import annotations

import contextlib
import os
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import pytest
import xdist.dsession
import xdist.looponfail
import xdist.newhooks
import xdist.remote
import xdist.workermanage

Node = Any
"""xdist's WorkerController."""
Interrupted: type[KeyboardInterrupt] = xdist.dsession.Interrupted


class Driver(Protocol):
    def begin(self, session: pytest.Session, nodes: Nodes) -> None: ...

    def loop(self) -> None: ...


def allow_early_import() -> None:
    """pytest warns of a plugin that was imported before it could rewrite its asserts."""
    for module in (xdist, xdist.plugin, xdist.looponfail):
        module.__doc__ = f"{module.__doc__} PYTEST_DONT_REWRITE"


def _has_custom_scheduler(config: pytest.Config) -> bool:
    hooks = (config.hook.pytest_xdist_make_scheduler, config.hook.pytest_xdist_getremotemodule)
    return any(hook.get_hookimpls() for hook in hooks)


@contextlib.contextmanager
def sessions_run_by(driver: Driver, on_stock: Callable[[], None]) -> Iterator[None]:
    stock = xdist.dsession.DSession

    class Session(stock):  # type: ignore[misc,valid-type]
        def __init__(self, config: pytest.Config) -> None:
            super().__init__(config)
            if self.terminal:
                config.pluginmanager.unregister(self.trdist)
            config.pluginmanager.register(driver, "lanes-controller")

        @pytest.hookimpl(trylast=True)
        def pytest_sessionstart(self, session: pytest.Session) -> None:
            self._session = session
            driver.begin(session, Nodes(self))

        @pytest.hookimpl
        def pytest_runtestloop(self) -> bool:
            driver.loop()
            return True

    def make_session(config: pytest.Config) -> object:
        xdist.dsession.DSession = stock  # for any pytest that a plugin runs in this process
        if config.option.dist == "load" and not _has_custom_scheduler(config):
            return Session(config)
        on_stock()  # a conftest.py asked for it
        return stock(config)

    xdist.dsession.DSession = make_session
    try:
        yield
    finally:
        xdist.dsession.DSession = stock


class Nodes:
    """Sets workers up through xdist's NodeManager, on gateways that lead to our processes."""

    def __init__(self, session: Any) -> None:
        self._session = session
        self._manager = session.nodemanager = xdist.workermanage.NodeManager(session.config)
        self.count = len(self._manager.specs)

    def set_up(
        self, run_id: str, configure: Callable[[str, dict[str, Any], Any], None]
    ) -> list[Node]:
        """`configure` receives each worker's id, `workerinput` and base temporary folder."""
        self._manager.testrunuid = run_id
        self._manager.group.makegateway = lambda spec: _Gateway(spec, configure)
        return list(self._manager.setup_nodes(putevent=None))

    def add(self) -> Node:
        spec = xdist.workermanage.execnet.XSpec("execmodel=main_thread_only//popen")
        self._manager.group.allocate_id(spec)
        return self._manager.setup_node(spec, None)

    def publish(self, scheduler: Any) -> None:
        self._session.sched, scheduler.config = scheduler, self._session.config


class _Gateway:
    def __init__(self, spec: Any, configure: Callable[[str, dict[str, Any], Any], None]) -> None:
        self.id, self.spec, self._configure = spec.id, spec, configure

    def _rinfo(self) -> Any:
        return types.SimpleNamespace(
            executable=sys.executable,
            version_info=tuple(sys.version_info),
            platform=sys.platform,
            cwd=os.getcwd(),
            pid=os.getpid(),
        )

    def remote_exec(self, _module: object) -> _Gateway:
        return self

    def send(self, message: Any) -> None:
        workerinput, _arguments, options, _path = message
        self._configure(self.id, workerinput, options.get("basetemp"))


def mark_ready(node: Node) -> None:
    node.workerinfo = {
        "version": sys.version,
        "version_info": tuple(sys.version_info),
        "sysplatform": sys.platform,
        "platform": sys.platform,
        "executable": sys.executable,
        "cwd": os.getcwd(),
        "id": node.gateway.id,
        "spec": node.gateway.spec,
    }
    node.config.hook.pytest_testnodeready(node=node)


def become_worker(config: Any, workerinput: dict[str, Any], basetemp: str | None) -> None:
    xdist.remote.setup_config(config, basetemp)
    config.workerinput, config.workeroutput = workerinput, {}


def pid_of(node: Node) -> int:
    return int(node.gateway._rinfo().pid)


def do_not_repeat(scheduler: Any, nodeid: str) -> None:
    """xdist's scope schedulers put a test that crashed back in the queue, to crash again."""
    queue = getattr(scheduler, "workqueue", {})
    for scope, unit in list(queue.items()):
        if nodeid in unit:
            unit[nodeid] = True
            if all(unit.values()):
                del queue[scope]
