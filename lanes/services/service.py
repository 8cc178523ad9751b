"""One owned service, from its command to its end."""

from __future__ import annotations

import contextlib
import time

from lanes.context import Run
from lanes.report.model import ServiceSpan
from lanes.services.evidence import Witness, named_file
from lanes.services.logs import Log, describe_exit
from lanes.services.placeholders import Placeholders
from lanes.services.ports import HOST
from lanes.services.readiness import start_check
from lanes.services.runtimes import find_command, start_logged


class Service:
    def __init__(self, run: Run, name: str, port: int, witness: Witness) -> None:
        """Work out and record all that it runs, so that a mistake is found before any starts."""
        self.run, self.name = run, name
        self.settings = settings = run.project.settings.service[name]
        private = run.scratch / "services" / name
        private.mkdir(parents=True)
        values = {"host": HOST, "port": str(port), "address": f"{HOST}:{port}", "tmp": str(private)}
        self._fill = fill = Placeholders(run, f"service.{name}", **values)
        own = {variable: fill.text(value) for variable, value in settings.env.items()}
        # A buffered line would miss both the log check and the log of a killed service.
        self._env = fill.variables = {"PYTHONUNBUFFERED": "1", **run.environment, **own}
        self._cwd = fill.path(settings.cwd)
        if not self._cwd.is_dir():
            raise fill.missing(f"its cwd {self._cwd} is not a folder", "Correct that key.")
        self._command = find_command(fill, settings.command, self._env, self._cwd)
        witness.record(name, self._cwd / self._command[0])
        witness.record_models(fill.table, settings.models)
        for word in self._command[1:]:
            if file := named_file(word, self._cwd):
                witness.record_unlisted(f"{name} file", file)
        self.is_started = self.is_ready = False

    def start(self, cleanup: contextlib.ExitStack) -> None:
        span = self._span = ServiceSpan(self.name, self._now(), log=f"services/{self.name}.log")
        self._log = cleanup.enter_context(Log(self.run.report_dir / span.log))
        self._check = start_check(
            self.settings.ready, self._fill, self._env, self._cwd, self._log.fd
        )
        self.tree = cleanup.enter_context(
            start_logged(
                self._fill,
                self._command,
                self._env,
                self._cwd,
                self._log.fd,
                self.settings.stop_timeout,
            )
        )
        cleanup.callback(self.tree.kill)  # only a second Ctrl-C leaves anything to kill
        cleanup.callback(self._check.close)
        self.run.report.services.append(span)
        self._deadline = time.monotonic() + self.settings.ready_timeout
        self.is_started = True

    def poll(self) -> None:
        """Advance the readiness check. Raise if the service has ended or is out of time."""
        problem = None if self.is_ready else next(self._check, None)
        self.assert_alive()
        if problem is None and not self.is_ready:
            self.is_ready, self._span.ready = True, self._now()
        elif problem and time.monotonic() > self._deadline:
            raise self._log.failure(
                f"service {self.name!r} was not ready after {self.settings.ready_timeout:g} s:"
                f" {problem}\nCheck that it listens on {{port}}, or raise its ready-timeout."
            )

    def assert_alive(self) -> None:
        status = self.tree.wait(0)
        if status is None or self.tree.was_stopped:
            return
        moment = "during the run" if self.is_ready else "before it was ready"
        hint = " It must stay in the foreground." if status == 0 else ""
        raise self._log.failure(f"service {self.name!r} {describe_exit(status)} {moment}.{hint}")

    def wait(self) -> None:
        self.tree.wait()
        self._span.stop = self._now()

    def _now(self) -> float:
        return time.time() - self.run.report.started
