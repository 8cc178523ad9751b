"""Setting a run up as one shard of its lane. `engine.shard` does the dividing."""

from __future__ import annotations

from lanes.context import Run
from lanes.plan import Options
from lanes.report import timings
from lanes.report.model import Shard


def take_shard(run: Run, options: Options) -> None:
    if not options.shard:
        return
    from lanes.services.evidence import source_commit

    run.may_be_empty = True
    run.report.shard = Shard(*options.shard, project=str(run.project.path))
    run.report.commit = source_commit(run.project.path)
    if options.timings:
        run.inputs["timings"] = timings.read(options.timings)
