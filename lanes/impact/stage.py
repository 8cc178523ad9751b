"""One stage of a --changed run: what it leaves out beforehand, and what it remembers after."""

from __future__ import annotations

import copy
import os
from collections.abc import Collection

from lanes.context import Run
from lanes.engine.impact import facts
from lanes.engine.paths import is_long_file
from lanes.impact import memory
from lanes.impact.circumstances import Circumstances
from lanes.impact.digests import Digests
from lanes.impact.memory import File, Pass
from lanes.impact.observations import Observations
from lanes.impact.review import Review
from lanes.impact.world import World
from lanes.plan import Options
from lanes.report.model import TestResult
from lanes.results import StageResults


class ChangedStage:
    def __init__(
        self, run: Run, options: Options, results: StageResults, digests: Digests, services: str
    ) -> None:
        self._run, self.results, self._digests, self._services = run, results, digests, services
        circumstances = Circumstances(run, results.stage, options, self._world(()))
        self._layout, self._view = circumstances.layout, circumstances.view
        self.name = f"{memory.folder_of(run.lane.name)}/{circumstances.key}"
        self.memory = memory.load(run.project.state, self.name)
        self._outlines_before = len(self.memory.outlines)
        self._before = self._world(self.memory.outputs)
        self.review = Review(self.memory, self._before, self._view)
        self.seen = Observations()
        self._settled: list[str] = []
        self._standing: dict[str, Pass] = {}
        self.needs_pytest = True

    def _world(self, outputs: Collection[bytes]) -> World:
        return World(self._run, self._digests, set(map(os.fsdecode, outputs)), self._services)

    def leave_out_standing(self) -> None:
        files, standing = self.memory.files, self.review.standing
        in_view = [path for path, file in files.items() if file.view == self._view]
        self._settled = list(filter(self.review.is_settled, in_view))
        is_all = len(self._settled) == len(in_view)
        self.needs_pytest = not is_all or self.memory.layout != self._layout
        # pytest collects a file that an argument names, whatever it is told to ignore.
        for path in standing.keys() - (() if self._view else self._settled):
            self._standing |= standing[path]
        # As pytest would have told of the files that it will not see.
        self.results.tiers.update((path, files[path].tiers) for path in self._settled)
        self.results.long_files_seen.update(filter(is_long_file, self._settled))
        if not self.needs_pytest:
            self.results.long_files_left_out.update(self.memory.long_files_left_out)
            self.results.status = 0
        self._instruct()

    def leave_out(self, nodeids: Collection[str]) -> None:
        self._standing = dict.fromkeys(nodeids, Pass(0, 0, 0, "passed", inference=True))
        self._instruct()

    def _instruct(self) -> None:
        self._run.inputs["standing"] = {
            "files": self._settled,
            "tests": list(self._standing),
            "submodules": self.memory.submodules if self._settled else [],
        }
        self._run.listeners["used"] = self.seen.add
        if self.needs_pytest:
            self._before.files_below(".")  # to notice a file that goes while tests run

    def _uncollected(self) -> list[str]:
        return [path for path in self._settled if path not in self.seen.ids]

    @property
    def left_out(self) -> int:
        settled = sum(len(self.memory.files[path].ids) for path in self._uncollected())
        return settled + len(self.seen.left_out.difference(self.results.tests))

    def as_if_whole(self) -> StageResults:
        """The results, with one stand-in for each way in which a test that was left out ended."""
        passes = [self._standing[nodeid] for nodeid in self.seen.left_out]
        for path in self._uncollected():
            passes += map(self.review.standing[path].__getitem__, self.memory.files[path].ids)
        whole = copy.copy(self.results)
        whole.tests = dict(whole.tests)
        for ending in {(each.outcome, each.inference) for each in passes}:
            whole.tests[str(ending)] = TestResult("", ending[0], 0.0, inference=ending[1])
        return whole

    def distrust_after_side_effect(self) -> str:
        """Drop every pass if this run imported code that could undo them. Returns its file."""
        if not self.left_out:
            return ""
        from lanes.impact.effects import new_side_effect

        names = [name for kind, name, _ in self.seen.numbers if kind == facts.MODULE]
        if cause := new_side_effect(names, self.memory, self.review, self._before):
            for file in self.memory.files.values():
                file.passes.clear()
            memory.save(self._run.project.state, self.name, self.memory)
        return cause

    def remember(self, failed: Collection[str], began: int, *, is_vouched: bool) -> list[str]:
        """Returns what changed during the run, so that the tests that used it must run again."""
        unsure: list[str] = []
        if self.needs_pytest:
            self.memory.layout = ""
            if is_vouched:
                self.distrust_after_side_effect()  # where an error has cut the stage short
                unsure = self._record(failed, began)
            for error in self._run.report.collection_errors:
                self.memory.files.get(error.path, File()).groups = ()
        has_forgotten = self.memory.forget(failed)
        if self.needs_pytest or has_forgotten or len(self.memory.outlines) > self._outlines_before:
            memory.save(self._run.project.state, self.name, self.memory)
        return unsure

    def _record(self, failed: Collection[str], began: int) -> list[str]:
        from lanes.impact.recording import Recording

        known, seen, results = self.memory, self.seen, self.results
        known.outputs.update(map(os.fsencode, seen.outputs()))
        for name, is_safe in seen.installed_modules:
            known.installed_modules[name] = is_safe and known.installed_modules.get(name, True)
        earlier = known.submodules if self._settled or self._view else []
        known.submodules = list(dict.fromkeys(earlier) | seen.submodules)
        recording = Recording(known, seen, self._before, self._world(known.outputs), began)
        for path, ids in seen.ids.items():
            file = known.files.setdefault(path, File())
            groups = recording.collection(path)
            file.ids, file.groups, file.view = list(ids), groups, self._view
            file.tiers = results.tiers.get(path, {})
            if len(file.passes) > 2 * len(ids) and not self._view:  # a few may be another branch's
                file.passes = {n: passes for n, passes in file.passes.items() if n in ids}
            for nodeid in ids:
                if (test := results.tests.get(nodeid)) and nodeid not in failed:
                    recording.add_pass(path, test, groups, self._view)
        is_cut_short = (
            results.missing() or results.was_interrupted or results.status not in (0, 1, 5)
        )
        is_followed = seen.ids.keys() >= results.planned.keys()
        if is_followed and not (is_cut_short or self._run.report.collection_errors):
            for path in known.files.keys() - seen.ids.keys() - set(self._settled):
                if not self._view:
                    del known.files[path]
                elif known.files[path].view == self._view:
                    known.files[path].view = None
            known.layout, known.long_files_left_out = self._layout, [*results.long_files_left_out]
        return list(dict.fromkeys(recording.unsure))
