"""Reading what one stage's pytest processes tell of their work."""

from __future__ import annotations

import json
import signal
import time
from collections import Counter
from pathlib import Path
from typing import Any

from lanes import requirements
from lanes.context import Run
from lanes.engine import boot, pulse
from lanes.engine.plan import SEVERITY, EventLog
from lanes.plan import Stage
from lanes.report.model import SlowStep, TestResult


class StageResults:
    def __init__(self, run: Run, stage: Stage) -> None:
        self._run, self.stage, self.project = run, stage, run.project.path
        self.planned: dict[str, list[str]] = {}
        self.collect_seconds: dict[str, float] = {}
        self.tests: dict[str, TestResult] = {}
        self.finished: list[str] = []
        """A node id for each result, since two tests can share one."""
        self.tiers: dict[str, dict[str, int]] = {}
        self.long_files_seen: set[str] = set()
        self.long_files_left_out: set[str] = set()
        self.shard_plans: set[tuple[str, int]] = set()
        self.usage_error = ""
        self.coverage_file: str | None = None
        self.was_interrupted = self.has_ended = self.is_whole_lane = False
        self.is_cut_short = False
        """Stopped by -x or --maxfail."""
        self.failed_teardowns: set[str] = set()
        self._exiting: tuple[int, int] | None = None
        self.status: int | None = None
        self._running: tuple[str, int, float] | None = None
        self._cannot_start = "its Python is older than 3.10"
        self._has_versions = False

    def follow(self, folder: Path) -> None:
        self._folder, self._offset = folder, 0
        self._is_resumed = bool(self.finished)

    def read(self) -> None:
        try:
            with open(self._folder / EventLog.NAME, "rb") as file:
                file.seek(self._offset)
                data = file.read()
        except FileNotFoundError:
            return
        whole_lines = data[: data.rfind(b"\n") + 1]
        self._offset += len(whole_lines)
        for line in whole_lines.splitlines():
            try:
                kind, *values = json.loads(line)
            except ValueError:  # cut short by a kill or a full disk; its test stays missing
                continue
            (self._run.listeners.get(kind) or getattr(self, f"_on_{kind}"))(*values)

    def missing(self) -> list[str]:
        planned = Counter(nodeid for ids in self.planned.values() for nodeid in ids)
        return list(planned - Counter(self.finished))

    def count(self, label: str) -> int:
        return sum(counts.get(label, 0) for counts in self.tiers.values())

    def check_interpreter(self) -> None:
        if self.status == boot.CANNOT_START and not self.planned:
            raise requirements.unusable(self._run.python, self._cannot_start)

    def blame_running_test(self) -> bool:
        """Fail the test during which pytest's only process died. True if the rest should run."""
        if self._exiting and self.status == -signal.SIGKILL:
            self.status, pid = self._exiting
            self._on_exit_hung(pulse.explain_death(str(self._folder), pid, None))
        if self._running is None or self.was_interrupted:
            return False
        nodeid, pid, start = self._running
        cause = pulse.explain_death(str(self._folder), pid, self.status)
        print(f"\nFAILED {nodeid}\n{cause}", flush=True)
        times = {"start": start, "duration": time.time() - start}
        texts = {"message": cause.partition("\n")[0], "details": cause}
        self._on_test({"nodeid": nodeid, "outcome": "failed", "worker": "main", **times, **texts})
        self.status = 1
        return not self.is_cut_short

    def _on_versions(self, versions: dict[str, str]) -> None:
        if not self._has_versions:
            self._has_versions = True
            requirements.check_versions(self._run.project.state, self._run.python, versions)

    def _on_cannot_start(self, cause: str) -> None:
        self._cannot_start = cause

    def _on_planned(self, path: str, ids: list[str], seconds: float | None) -> None:
        if not self._is_resumed:
            self.planned[path] = ids
        if seconds is not None:
            self.collect_seconds[path] = seconds

    def _on_started(self, nodeid: str, pid: int, is_last_chance: bool) -> None:
        self._running, self.is_cut_short = (nodeid, pid, time.time()), is_last_chance

    def _on_ending(self, is_cut_short: bool) -> None:
        self._running, self.has_ended, self.is_cut_short = None, True, is_cut_short

    def _on_exiting(self, status: int, pid: int) -> None:
        self._exiting = (status, pid)

    def _on_whole_lane(self) -> None:
        self.is_whole_lane = True

    def _on_teardown_failed(self, nodeid: str) -> None:
        self.failed_teardowns.add(nodeid)

    def _on_skipped_file(self, fields: dict[str, Any]) -> None:
        _add_once(self._run.report.skipped_files, fields)

    def _on_test(self, fields: dict[str, Any]) -> None:
        test = TestResult(**fields)
        test.start = round(max(test.start - self._run.report.started, 0.0), 6)
        test.duration = round(test.duration, 6)
        self._running = None
        self.finished.append(test.nodeid)
        if first := self.tests.get(test.nodeid):
            worse = max(first, test, key=lambda result: SEVERITY.index(result.outcome))
            worse.start, worse.duration = first.start, first.duration + test.duration
            test = worse
        self.tests[test.nodeid] = test

    def _on_collection_error(self, fields: dict[str, Any]) -> None:
        _add_once(self._run.report.collection_errors, fields)

    def _on_slow(
        self, kind: Any, name: str, seconds: float, path: str, line: int, user: str
    ) -> None:
        self._run.report.slow.append(SlowStep(kind, name, round(seconds, 6), path, line, root=user))

    def _on_tiers(self, tally: dict[str, dict[str, int]]) -> None:
        self.tiers.update(tally)

    def _on_long_file_seen(self, path: str) -> None:
        self.long_files_seen.add(path)

    def _on_long_file_left_out(self, path: str) -> None:
        self.long_files_left_out.add(path)

    def _on_coverage(self, data_file: str) -> None:
        self.coverage_file = data_file

    def _on_shard(self, digest: str, size: int) -> None:
        self.shard_plans.add((digest, size))

    def _on_interrupted(self) -> None:
        self.was_interrupted = True

    def _on_usage_error(self, message: str) -> None:
        self.usage_error = message

    def _on_note(self, text: str) -> None:
        if text not in self._run.report.notes:
            self._run.report.notes.append(text)

    def _on_problem(self, text: str) -> None:
        self._run.report.problems.append(text)

    def _on_exit_hung(self, stack: str) -> None:
        self._on_note(
            "Ended a pytest process that did not exit. A test left a thread or a child"
            f" process running:\n{stack.partition(chr(10))[2]}"
        )


def _add_once(files: list[TestResult], fields: dict[str, Any]) -> None:
    if all(file.nodeid != fields["nodeid"] for file in files):
        files.append(TestResult(**fields))
