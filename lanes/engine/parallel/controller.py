"""The controller's loop: replay the workers' reports through pytest's hooks, and deal out work."""

from __future__ import annotations

import gc
import os
import select
import signal
import time
import warnings
from typing import Any

import pytest

from lanes.engine import pulse
from lanes.engine.parallel import terminal, xdist_bridge
from lanes.engine.parallel.estimates import Estimates
from lanes.engine.parallel.files import FileView
from lanes.engine.parallel.pool import Pool, Process
from lanes.engine.parallel.queues import WorkQueue
from lanes.engine.parallel.scheduler import Scheduler
from lanes.engine.parallel.warnings import Packed, Repeats, pack_warning, unpack_warning
from lanes.engine.plan import EventLog, Plan

TICK_SECONDS = 0.05


class _Member:
    """One worker: xdist's node for it, its process and its queue."""

    def __init__(self, node: xdist_bridge.Node, process: Process) -> None:
        self.node, self.process = node, process
        self.queue = WorkQueue(process.cursor)
        self.is_done = False
        self.importing = ""


class Controller:
    def __init__(self, plan: Plan, pool: Pool, events: EventLog) -> None:
        self._plan, self._pool, self._events = plan, pool, events
        self._members: list[_Member] = []
        self._repeats = Repeats()
        self._is_replaying = self._has_header = False
        self._crashes = 0
        self._ending: BaseException | None = None

    def begin(self, session: pytest.Session, nodes: xdist_bridge.Nodes) -> None:
        self._session, self._config, self._nodes = session, session.config, nodes
        self._hook = session.config.hook
        self._terminal: Any = session.config.pluginmanager.get_plugin("terminalreporter")
        self._pool.start(nodes.count, session.config.option.testrunuid)
        self._estimates = Estimates(self._plan.read_input("history") or {})
        self._owners = self._estimates.deal_files(nodes.count)
        self._scheduler = Scheduler(self._estimates, self._announce)
        nodes.publish(self._scheduler)
        os.mkdir(self._plan.file("claims"))
        for node in nodes.set_up(self._pool.run_id, self._configure):
            self._enrol(node)

    def _configure(self, name: str, workerinput: dict[str, Any], basetemp: str | None) -> None:
        number = int(name.removeprefix("gw"))
        is_replacement = number >= self._nodes.count
        owners = None if is_replacement else {p: n == number for p, n in self._owners.items()}
        variables = (self._pool.environment, dict(os.environ))
        self._pool.started(number).send("configure", workerinput, basetemp, owners, *variables)

    def _enrol(self, node: xdist_bridge.Node) -> None:
        member = _Member(node, self._pool.processes[int(node.gateway.id.removeprefix("gw"))])
        self._members.append(member)
        self._scheduler.workers.append(member.queue)

    def _announce(self, path: str, view: FileView) -> None:
        self._events.add("planned", path, view.ids, view.seconds)

    def loop(self) -> None:
        gc.disable()  # reports are kept until the summary, so sweeping would free nothing
        # The workers hear Ctrl-C too, and we stay to report their teardowns.
        previous = signal.signal(signal.SIGINT, lambda *_: self._end(KeyboardInterrupt()))
        try:
            while self._members:
                with terminal.flushing_once(self._terminal):
                    self._turn()
        finally:
            signal.signal(signal.SIGINT, previous)
            for member in self._members:
                self._withdraw_tests(member)
        gc.freeze()
        if self._ending:
            raise self._ending

    def _turn(self) -> None:
        bells = {member.process.bell: member for member in self._members}
        for bell in select.select(list(bells), [], [], TICK_SECONDS)[0]:
            if not os.read(bell, 4096):
                time.sleep(0.001)  # it is closing, and will be gone in a moment
        for member in list(self._members):
            has_exited = member.process.poll() is not None
            self._replay(member)
            if has_exited and not member.is_done:
                self._on_death(member)
        if self._session.shouldfail:
            self._end(self._session.Failed(self._session.shouldfail))
        elif self._session.shouldstop:
            self._end(xdist_bridge.Interrupted(self._session.shouldstop))
        now = time.monotonic()
        for member in self._members:
            if self._ending:
                self._withdraw_tests(member)
            if member.queue.is_idle:
                order = (
                    ("finish",) if self._ending else self._scheduler.next_order(member.queue, now)
                )
                if order:
                    member.queue.is_idle, member.queue.busy_since = False, now
                    if order == ("finish",):
                        self._scheduler.remove(member.queue, len(member.queue.tests))
                    member.process.send(*order)

    def _replay(self, member: _Member) -> None:
        for events in member.process.journal.available():
            for name, *values in events:
                getattr(self, f"_on_{name}")(member, *values)

    def _end(self, reason: BaseException) -> None:
        self._ending = self._ending or reason

    def _withdraw_tests(self, member: _Member) -> None:
        while not member.queue.cursor.set_limit(member.queue.cursor.taken):
            pass

    def _on_ready(self, member: _Member) -> None:
        xdist_bridge.mark_ready(member.node)

    def _on_importing(self, member: _Member, path: str) -> None:
        member.importing = path

    def _on_collected(self, member: _Member, found: dict[str, Any]) -> None:
        scheduler = self._scheduler
        member.importing = ""
        scheduler.add_collection(member.queue, found)
        self._session.testscollected = sum(len(view.ids) for view in scheduler.planned.values())
        if found.get("sequenced_by"):
            self._events.add(
                "note",
                f"One worker ran every test, to keep the order that {found['sequenced_by']} gave"
                ' them across files. Where order is only a preference, set scheduler = "xdist".',
            )
        elif found.get("why_full") and self._config.option.verbose > 0:
            self._events.add("note", f"Each worker collected every file: {found['why_full']}.")
        if scheduler.is_collected and not self._has_header:
            self._has_header = True
            ids = [nodeid for view in scheduler.planned.values() for nodeid in view.ids]
            for each in self._members:
                self._hook.pytest_xdist_node_collection_finished(node=each.node, ids=ids)

    def _on_idle(self, member: _Member, can_wait: bool) -> None:
        member.queue.is_idle, member.queue.can_wait = True, can_wait

    def _on_logstart(self, _: _Member, nodeid: str, location: object) -> None:
        self._hook.pytest_runtest_logstart(nodeid=nodeid, location=location)

    def _on_logfinish(self, _: _Member, nodeid: str, location: object) -> None:
        self._hook.pytest_runtest_logfinish(nodeid=nodeid, location=location)

    def _on_report(self, member: _Member, data: dict[str, Any]) -> None:
        queue, node = member.queue, member.node
        data["worker_id"], data["testrun_uid"] = node.gateway.id, self._pool.run_id
        report = self._hook.pytest_report_from_serializable(config=self._config, data=data)
        report.node = node
        if queue.completed < len(queue.tests):
            self._estimates.observe(queue.tests[queue.completed][0], report.when, report.duration)
        self._hook.pytest_runtest_logreport(report=report)

    def _on_completed(self, member: _Member) -> None:
        member.queue.completed += 1
        member.queue.busy_since = time.monotonic()

    def _on_collectreport(self, member: _Member, data: dict[str, Any]) -> None:
        report = self._hook.pytest_report_from_serializable(config=self._config, data=data)
        if self._repeats.is_new(member, report.nodeid):
            self._hook.pytest_collectreport(report=report)

    def _on_warning(
        self, member: _Member, warning: Packed, when: str, nodeid: str, location: object
    ) -> None:
        if when == "runtest" or self._repeats.is_new(member, warning):
            self._is_replaying = True
            arguments = {"when": when, "nodeid": nodeid, "location": location}
            self._hook.pytest_warning_recorded.call_historic(
                kwargs={"warning_message": unpack_warning(warning), **arguments}
            )
            self._is_replaying = False

    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage) -> None:
        if not self._is_replaying:
            self._repeats.is_new(self, pack_warning(warning_message))

    def _on_interrupted(self, _: _Member, reason: str) -> None:
        self._end(xdist_bridge.Interrupted(reason))

    def _on_internal_error(self, member: _Member, text: str) -> None:
        self._end(RuntimeError(f"pytest failed in worker {member.node.gateway.id}:\n{text}"))

    def _on_finished(self, member: _Member, output: dict[str, Any]) -> None:
        member.node.workeroutput = output
        member.process.expected_statuses = {0, output["exitstatus"]}
        self._retire(member, member.queue.completed, None)
        if "usage_error" in output:
            self._end(pytest.UsageError(*output["usage_error"]))
        elif output["shouldfail"]:
            self._end(self._session.Failed(output["shouldfail"]))
        elif output["shouldstop"]:
            self._end(xdist_bridge.Interrupted(output["shouldstop"]))
        elif output["exitstatus"] == pytest.ExitCode.TESTS_FAILED and not self._session.testsfailed:
            member.process.expected_statuses = {0}

    def _retire(self, member: _Member, resume_at: int, error: str | None) -> None:
        member.is_done = True
        self._members.remove(member)
        if member.queue in self._scheduler.workers:
            self._scheduler.remove(member.queue, resume_at)
        self._hook.pytest_testnodedown(node=member.node, error=error)

    def _on_death(self, member: _Member) -> None:
        process, queue, name = member.process, member.queue, member.node.gateway.id
        cause = pulse.explain_death(self._plan.folder, process.pid, process.status)
        details = f"{cause}\nworker {name!r} crashed\n{process.take_output()}".rstrip()
        process.expected_statuses = {process.status or 0}
        is_in_test = queue.completed < queue.cursor.taken and not member.importing
        self._retire(member, queue.completed + is_in_test, cause.partition("\n")[0])
        if is_in_test:
            self._fail(member, self._scheduler.nodeid(queue.tests[queue.completed]), details)
        elif not isinstance(self._ending, KeyboardInterrupt):
            place = member.importing or f"worker {name}"
            self._hook.pytest_collectreport(
                report=pytest.CollectReport(place, "failed", details, [])
            )
            if member.importing or not queue.completed:  # another worker would die the same way
                self._end(self._session.Failed(f"{place} crashed outside a test"))
        self._crashes += 1
        limit = self._config.option.maxworkerrestart
        if limit is not None and self._crashes > int(limit):
            self._end(self._session.Failed(f"more than {limit} workers crashed"))
        if not self._ending and self._scheduler.has_unstarted:
            self._enrol(self._nodes.add())

    def _fail(self, member: _Member, nodeid: str, details: str) -> None:
        path = nodeid.partition("::")[0]
        seconds = time.monotonic() - member.queue.busy_since
        report: Any = pytest.TestReport(
            nodeid,
            (path, None, nodeid.partition("::")[2]),
            {},
            "failed",
            details,
            "???",  # type: ignore[arg-type] # as xdist reports a crash
            duration=seconds,
            start=time.time() - seconds,
            stop=time.time(),
            node=member.node,
        )
        self._hook.pytest_handlecrashitem(crashitem=nodeid, report=report, sched=self._scheduler)
        self._hook.pytest_runtest_logreport(report=report)
