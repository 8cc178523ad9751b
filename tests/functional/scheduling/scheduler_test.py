"""The scheduler's invariants, under random suites, speeds and crashes."""

import random
from collections import Counter

import pytest

from lanes.engine.parallel.estimates import Estimates
from lanes.engine.parallel.files import CUT, NO_CUT
from lanes.engine.parallel.link import Cursor
from lanes.engine.parallel.queues import WorkQueue
from lanes.engine.parallel.scheduler import Scheduler


class Simulation:
    def __init__(self, seed, folder):
        self.random, self.folder = random.Random(seed), folder
        pick = self.random
        self.is_full, self.is_ordered = pick.choice([(False, False), (True, False), (True, True)])
        self.files = {
            f"f{n}": {
                "size": pick.choice([0, 1, 2, 9]),
                "groups": pick.choice([[], [], [], ["a"], ["b"], ["a", "b"]]),
                "cut": pick.choice([CUT, NO_CUT]),
                "is_stable": pick.random() < 0.8,
            }
            for n in range(pick.randint(1, 8))
        }
        self.estimates = Estimates({})
        self.scheduler = Scheduler(self.estimates, lambda *_: None)
        self.queues, self.ran, self.crashes, self.now = {}, [], 0, 0.0
        count = pick.randint(1, 3)
        owners = {path: pick.randrange(count + 1) for path in self.files}  # some have none
        self.uncollected = {
            self.hire(): [path for path in self.files if owners[path] == n] for n in range(count)
        }

    def hire(self):
        worker = WorkQueue(Cursor(str(self.folder / str(self.random.random()))))
        self.scheduler.workers.append(worker)
        self.queues[worker] = []
        return worker

    def found(self, worker, paths):
        views = {}
        for path in paths:
            file = self.files[path]
            ids = [f"{path}::t[{n}]" for n in range(file["size"])]
            fingerprint = b"" if file["is_stable"] else str(id(worker)).encode()
            views[path] = (ids, fingerprint, bytes([file["cut"]]) * len(ids), file["groups"], 0.01)
        return {"views": views, "tests": [(p, n) for p in paths for n in range(len(views[p][0]))]}

    def step(self, worker):
        scheduler = self.scheduler
        self.now += self.random.choice([0.001, 0.5])
        if worker in self.uncollected:
            own = self.uncollected.pop(worker)
            own = list(self.files) if self.is_full else own
            mode = {
                "why_full": "x" * self.is_full,
                "sequenced_by": "",
                "is_ordered": self.is_ordered,
            }
            others = [path for path in self.files if path not in own]
            scheduler.add_collection(
                worker, self.found(worker, own) | mode | {"passed_over": others}
            )
        elif worker.completed < worker.cursor.taken:
            test = self.queues[worker][worker.completed]
            self.ran.append((test, worker))
            self.estimates.observe(test[0], "setup", 0)
            self.estimates.observe(test[0], "call", self.random.random())
            worker.completed += 1
            if self.random.random() < 0.04:
                self.crashes += 1
                scheduler.remove(worker, worker.completed)
                if scheduler.has_unstarted:
                    self.uncollected[self.hire()] = []
        elif worker.cursor.take() is None:
            worker.is_idle = True
            if order := scheduler.next_order(worker, self.now):
                worker.is_idle = False
                if order[0] == "run":
                    self.queues[worker][order[1] :] = order[2]
                elif order[0] == "collect":
                    scheduler.add_collection(worker, self.found(worker, order[1]))
                else:
                    scheduler.remove(worker, len(worker.tests))


@pytest.mark.parametrize("batch", range(4))
def test_every_test_runs_exactly_once_and_nothing_hangs(batch, tmp_path):
    for seed in range(batch * 60, batch * 60 + 60):
        simulation = Simulation(seed, tmp_path)
        for _ in range(20_000):
            if not simulation.scheduler.workers:
                break
            simulation.step(simulation.random.choice(simulation.scheduler.workers))
        assert not simulation.scheduler.workers, f"seed {seed} hangs"
        files = simulation.files
        expected = Counter((path, n) for path, file in files.items() for n in range(file["size"]))
        assert Counter(test for test, _ in simulation.ran) == expected, f"seed {seed}"
        if simulation.crashes:
            continue
        homes = {}
        for (path, _), worker in simulation.ran:
            is_whole = files[path]["cut"] == NO_CUT or not files[path]["is_stable"]
            for key in files[path]["groups"] + [path] * is_whole:
                assert homes.setdefault(key, worker) is worker, f"seed {seed} parts {key}"
