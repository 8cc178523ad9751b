"""This package's steps of a run. A lane that names nothing of ours imports no more than this."""

import contextlib
from collections.abc import Iterator

from lanes.context import Run


def admit_outside_services(run: Run) -> None:
    """Before the seal: check names, find runtimes, and let the user's own servers through."""
    if not _is_wanted(run):
        return
    from lanes.services.needs import needs_of
    from lanes.services.runtimes import find_runtimes

    needs = needs_of(run)
    find_runtimes(run, needs.runtimes)
    if needs.outside:
        from lanes.services.outside import admit

        for name in needs.outside:
            admit(run, name)


@contextlib.contextmanager
def running_services(run: Run) -> Iterator[None]:
    """Inside the seal: provide the model cache, derive files, and keep the services running."""
    if not _is_wanted(run):
        yield
        return
    from lanes.services.derived import derive
    from lanes.services.evidence import Witness
    from lanes.services.fleet import running_fleet
    from lanes.services.needs import needs_of
    from lanes.services.runtimes import find_runtimes, provide_model_cache

    needs = needs_of(run)
    with Witness(run) as witness:
        cache = provide_model_cache(run)
        runtimes = find_runtimes(run, needs.runtimes)
        for name in needs.setup:
            derive(run, name, witness)
        for name, path in runtimes.items():
            witness.record(name, path)
            witness.record_models(f"runtime.{name}", run.project.settings.runtime[name].models)
        if "local_inference" in run.lane.in_root:
            witness.record_resources()
        with running_fleet(run, needs.owned, witness):
            yield
        if run.lane.settings.model_cache_env or "local_inference" in run.lane.in_root:
            witness.record_unlisted("model cache", cache)


def _is_wanted(run: Run) -> bool:
    own = run.lane.settings
    names_something = own.runtimes or own.services or own.setup or own.model_cache_env
    return run.opted_in and bool(names_something or "local_inference" in run.lane.in_root)
