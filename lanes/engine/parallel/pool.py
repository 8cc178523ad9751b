"""The worker processes: forked before any user code is imported, or else spawned."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
from typing import Any, NamedTuple

from lanes.engine import pulse
from lanes.engine.parallel.link import Cursor, FrameReader, frame
from lanes.engine.plan import EventLog, Plan

_SEAT_VARIABLE = "LANES_WORKER_SEAT"
# The system libraries of macOS are not safe in a forked child.
CAN_FORK = hasattr(os, "fork") and sys.platform != "darwin"


class Seat(NamedTuple):
    """A worker's end of its link."""

    number: int
    orders: int
    bell: int

    def file(self, plan: Plan, kind: str) -> str:
        return plan.file(f"gw{self.number}.{kind}")


def inherited_seat() -> Seat | None:
    """The seat of this process, if it is a spawned worker."""
    if not (text := os.environ.pop(_SEAT_VARIABLE, "")):
        return None
    seat = Seat(*map(int, text.split()))
    os.set_inheritable(seat.orders, False)
    os.set_inheritable(seat.bell, False)
    return seat


class Process:
    """The controller's end of a worker's link."""

    def __init__(self, plan: Plan, number: int) -> None:
        (orders, self.orders), (self.bell, bell) = os.pipe(), os.pipe()
        self.plan, self.seat = plan, Seat(number, orders, bell)
        self.pid = 0
        self.status: int | None = None
        self.is_started = False
        self.expected_statuses = {0}
        """Any other exit status tells of a failure that no report has told of."""

    def attach(self, pid: int) -> None:
        self.pid = pid
        os.close(self.seat.orders)
        os.close(self.seat.bell)

    def open(self) -> None:
        os.close(os.open(self.seat.file(self.plan, "journal"), os.O_CREAT))
        self.journal = FrameReader(self.seat.file(self.plan, "journal"))
        self.cursor = Cursor(self.seat.file(self.plan, "cursor"))
        self.is_started = True

    def send(self, *order: Any) -> None:
        data = memoryview(frame(order))
        with contextlib.suppress(BrokenPipeError):  # its death is noticed by `poll`
            while data:
                data = data[os.write(self.orders, data) :]

    def poll(self, flags: int = os.WNOHANG) -> int | None:
        if self.status is None:
            try:
                pid, status = os.waitpid(self.pid, flags)
            except ChildProcessError:  # a plugin reaped it, or ignores SIGCHLD
                pid, status = self.pid, 0
            self.status = os.waitstatus_to_exitcode(status) if pid else None
        return self.status

    def take_output(self) -> str:
        """What it wrote outside pytest's capture."""
        path = self.seat.file(self.plan, "output")
        with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
            os.unlink(path)
            return file.read().decode(errors="replace")
        return ""


class Pool:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.processes: list[Process] = []
        self.run_id = os.urandom(16).hex()
        self.environment = dict(os.environ)
        self._command = [sys.executable, *sys.orig_argv[1:]]
        self._size = plan.workers

    def fork(self) -> Seat | None:
        """Returns a seat in each new worker, and None in the controller."""
        for number in range(self._size if CAN_FORK and self._plan.scheduler == "lanes" else 0):
            process = Process(self._plan, number)
            self.processes.append(process)
            if pid := os.fork():
                process.attach(pid)
                continue
            for sibling in self.processes:
                os.close(sibling.orders)
                os.close(sibling.bell)
            os.environ.update(self._variables(number))
            return process.seat
        return None

    def start(self, size: int, run_id: str | None) -> None:
        """Let `size` workers go on to load the project."""
        self._size, self.run_id = size, run_id or self.run_id
        self.dismiss(keep=size)
        for number in range(size):
            self.started(number)

    def started(self, number: int) -> Process:
        if number >= len(self.processes):
            self._spawn(number)
        process = self.processes[number]
        if not process.is_started:
            process.open()
            process.send("start", self._variables(number), self._size)
        return process

    def _spawn(self, number: int) -> None:
        process = Process(self._plan, number)
        os.set_inheritable(process.seat.orders, True)
        os.set_inheritable(process.seat.bell, True)
        seat = {_SEAT_VARIABLE: " ".join(map(str, process.seat))}
        environment = {**self.environment, **self._variables(number), **seat}
        process.attach(os.posix_spawn(sys.executable, self._command, environment))
        self.processes.append(process)

    def _variables(self, number: int) -> dict[str, str]:
        return {
            "PYTEST_XDIST_WORKER": f"gw{number}",
            "PYTEST_XDIST_WORKER_COUNT": str(self._size),
            "PYTEST_XDIST_TESTRUNUID": self.run_id,
        }

    def dismiss(self, keep: int = 0) -> None:
        """End workers that will not be used. None has begun a session."""
        while len(self.processes) > keep:
            process = self.processes.pop()
            os.kill(process.pid, signal.SIGKILL)
            os.close(process.orders)
            os.close(process.bell)
            process.poll(0)
            if process.is_started:
                process.journal.close()

    def close(self) -> bool:
        """Wait for every worker. False if one failed after its last report, as at exit."""
        for process in self.processes:
            os.close(process.orders)
        events = EventLog(self._plan)
        is_content = True
        for process in self.processes:
            status = process.poll(0)
            if not process.is_started:
                continue
            process.journal.close()
            sys.stderr.write(process.take_output())
            cause = pulse.explain_death(self._plan.folder, process.pid, status)
            if status == -signal.SIGKILL and cause.startswith(pulse.TIMEOUT_PREFIX):
                events.add("exit_hung", cause)
            elif status not in process.expected_statuses:
                is_content = False
                events.add(
                    "problem", f"After worker gw{process.seat.number} had run its tests, {cause}."
                )
        events.close()
        return is_content
