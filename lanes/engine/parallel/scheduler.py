"""Deciding what each idle worker does next. It only decides: the controller does the talking.

A collected file first goes to the worker that collected it. A worker with nothing left takes the
end of another's queue, once it has collected the same tests itself.
"""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Callable, Sequence
from typing import Any

from lanes.engine.parallel.estimates import Estimates
from lanes.engine.parallel.files import FileView, join_by_groups
from lanes.engine.parallel.queues import Batch, Test, WorkQueue
from lanes.engine.parallel.stealing import best_theft
from lanes.engine.partition import Unit, deal

Order = tuple[Any, ...]


class Scheduler:
    config: object
    """Part of xdist's interface, like `mark_test_pending`."""

    def __init__(self, estimates: Estimates, announce: Callable[[str, FileView], None]) -> None:
        self._estimates, self._announce = estimates, announce
        self.workers: list[WorkQueue] = []
        self.planned: dict[str, FileView] = {}
        self._pool: list[Batch] = []
        self._passed_over: set[str] = set()
        self._grouped: list[Batch] = []
        self._homes: dict[str, WorkQueue] = {}
        self._is_full = self._is_ordered = self._is_sequenced = False

    @property
    def is_collected(self) -> bool:
        return all(worker.has_collected for worker in self.workers)

    @property
    def has_unstarted(self) -> bool:
        return bool(self._pool or self._grouped or self._passed_over) or any(
            worker.cursor.taken < len(worker.tests) for worker in self.workers
        )

    def add_collection(self, worker: WorkQueue, found: dict[str, Any]) -> None:
        worker.has_collected = True
        views = {path: FileView(*view) for path, view in found["views"].items()}
        worker.views.update(views)
        if not self.planned and "why_full" in found:
            self._is_full = bool(found["why_full"])
            self._is_sequenced = bool(found["sequenced_by"])
            self._is_ordered = found["is_ordered"] or self._is_sequenced
        new = {path: view for path, view in views.items() if path not in self.planned}
        for path, view in new.items():
            self._plan(path, view)
        self._passed_over.update(found.get("passed_over", ()))
        self._passed_over.difference_update(self.planned)
        self._add_batches([test for test in found["tests"] if test[0] in new])

    def _plan(self, path: str, view: FileView) -> None:
        self.planned[path] = view
        self._announce(path, view)

    def _add_batches(self, tests: list[Test]) -> None:
        if self._is_sequenced:
            self._pool += [Batch(tests)] if tests else []
            return
        runs = [list(run) for _, run in itertools.groupby(tests, lambda test: test[0])]
        batches = [Batch(run, rank) for rank, run in enumerate(runs)]
        # Each worker keeps pytest's order, which suites lean on. Last run's failures go first,
        # unless files come interleaved, as where pytest groups tests by a wide fixture's value.
        if not self._is_ordered and len(runs) == len({run[0][0] for run in runs}):
            batches.sort(key=lambda batch: not self._estimates.failed_last_time(batch.paths[0]))
        if self._is_full and not self._is_ordered:
            self._share_out(batches)
        for batch in batches:
            (self._grouped if self.planned[batch.tests[0][0]].groups else self._pool).append(batch)

    def _share_out(self, batches: list[Batch]) -> None:
        """Where every worker holds every file, deal the files longest first."""
        seconds: dict[Unit, float] = {}
        for batch in batches:
            if not self.planned[batch.paths[0]].groups:
                unit = (batch.paths[0],)
                seconds[unit] = seconds.get(unit, 0.0) + self._seconds(batch.tests)
        for (path,), number in deal(seconds, len(self.workers))[0].items():
            self._homes[path] = self.workers[number]

    def _join_groups(self) -> None:
        """Files that share an `xdist_group` become one batch, once every file is known."""
        by_path: dict[str, list[Batch]] = {}
        for batch in self._grouped:
            by_path.setdefault(batch.paths[0], []).append(batch)
        self._grouped = []
        for paths in join_by_groups({path: self.planned[path].groups for path in by_path}):
            members = [batch for path in paths for batch in by_path[path]]
            if self._is_ordered:
                members.sort(key=lambda batch: batch.rank)
            self._pool.append(Batch([test for b in members for test in b.tests], members[0].rank))
        if self._is_ordered:
            self._pool.sort(key=lambda batch: batch.rank)

    def _seconds(self, tests: Sequence[Test]) -> float:
        return sum(self.estimate(test) for test in tests)

    def estimate(self, test: Test) -> float:
        return self._estimates.of(test[0], self.nodeid(test))

    def nodeid(self, test: Test) -> str:
        return self.planned[test[0]].ids[test[1]]

    def next_order(self, worker: WorkQueue, now: float) -> Order | None:
        """What an idle worker is to do, or None if it is to wait."""
        if self._grouped and (self._is_full or (self.is_collected and not self._passed_over)):
            self._join_groups()
        if order := self._from_pool(worker):
            return order
        if self.is_collected and self._passed_over:  # seen by all, but imported by none
            paths, self._passed_over = sorted(self._passed_over), set()
            worker.has_collected = False
            return ("collect", paths, False)
        if not self._is_sequenced and now >= worker.next_search:
            start = time.perf_counter()
            if order := self._from_others(worker, now):
                return order
            worker.next_search = now + 20 * (time.perf_counter() - start)  # a long queue is costly
        if self._grouped or not self.is_collected:
            return None
        return None if worker.can_wait and self.has_unstarted else ("finish",)

    def _from_pool(self, worker: WorkQueue) -> Order | None:
        share = math.inf
        if self._is_ordered:  # nobody may step back later to help, so deal a little at a time
            share = sum(self._seconds(b.tests) for b in self._pool) / (2 * len(self.workers))
        taken: list[Test] = []
        seconds, left = 0.0, []
        for batch in self._pool:
            if (taken and seconds >= share) or not self._may_run(worker, batch):
                left.append(batch)
                continue
            self._homes.update(dict.fromkeys(batch.paths, worker))
            taken += self._in_view_of(worker, batch)
            seconds += self._seconds(batch.tests) if self._is_ordered else 0.0
            worker.rank = max(worker.rank, batch.rank)
        self._pool = left
        if taken:
            return worker.extend(taken)
        for batch in self._pool:
            if any(other.is_idle and self._may_run(other, batch) for other in self.workers):
                continue
            if missing := [path for path in batch.paths if path not in worker.views]:
                orphans = [b for b in self._pool if not self._has_holder(b)]
                wanted = {path for b in orphans for path in b.paths if path not in worker.views}
                return ("collect", sorted(wanted or missing), not wanted)
        return None

    def _has_holder(self, batch: Batch) -> bool:
        return any(all(self._is_same(w, path) for path in batch.paths) for w in self.workers)

    def _is_same(self, worker: WorkQueue, path: str) -> bool:
        view = worker.views.get(path)
        return view is not None and view.fingerprint == self.planned[path].fingerprint

    def _may_run(self, worker: WorkQueue, batch: Batch) -> bool:
        for path in batch.paths:
            home = self._homes.get(path, worker)
            is_spoken_for = home is not worker and home in self.workers
            if is_spoken_for and (self._is_same(home, path) or not home.has_collected):
                return False
            if path not in worker.views:
                return False
        return all(self._is_same(worker, path) for path in batch.paths) or not self._has_holder(
            batch
        )

    def _in_view_of(self, worker: WorkQueue, batch: Batch) -> list[Test]:
        """The batch's tests in the worker's own collection, whose parameters may differ.

        A test that it lacks stays planned, so the lane fails for want of its result.
        """
        tests = batch.tests
        for path in batch.paths:
            if not self._is_same(worker, path):
                positions = worker.match(
                    path, self.planned[path], [i for p, i in tests if p == path]
                )
                ids, own = list(self.planned[path].ids), worker.views[path]
                for planned, found in positions.items():
                    ids[planned] = own.ids[found]
                worker.aliases.update({(path, old): (path, new) for old, new in positions.items()})
                self._plan(path, self.planned[path]._replace(ids=ids))
                tests = [test for test in tests if test[0] != path or test[1] in positions]
        return tests

    def _from_others(self, thief: WorkQueue, now: float) -> Order | None:
        thefts = [
            theft
            for victim in self.workers
            if victim is not thief and not (self._is_ordered and victim.rank < thief.rank)
            if (theft := best_theft(thief, victim, self.planned, self._estimates, now))
        ]
        if not thefts:
            return None
        theft = max(thefts, key=lambda theft: theft.gain)
        if theft.to_collect:
            return ("collect", theft.to_collect, True)
        if tests := theft.victim.give_up(theft.position):
            thief.rank = max(thief.rank, theft.victim.rank)
            return thief.extend(tests)
        return self._from_others(thief, now)  # the victim got there first

    def remove(self, worker: WorkQueue, resume_at: int) -> None:
        """A worker has ended. Its tests from `resume_at` go to the others."""
        self.workers.remove(worker)
        rest = worker.tests[resume_at:]
        if self._is_sequenced or any(self.planned[path].groups for path, _ in rest):
            self._pool[:0] = [Batch(rest, worker.rank)] if rest else []
        else:
            runs = itertools.groupby(rest, lambda test: test[0])
            self._pool[:0] = [Batch(list(run), worker.rank) for _, run in runs]

    def mark_test_pending(self, nodeid: str) -> None:
        """Part of xdist's interface: pytest-rerunfailures asks it for a test that crashed."""
        for path, view in self.planned.items():
            if nodeid in view.ids:
                self._pool.insert(0, Batch([(path, view.ids.index(nodeid))]))
                self._homes.pop(path, None)
