"""Which tests no pass may be remembered for. Plain runs ask too, so this imports little."""

from collections.abc import Sequence

from lanes.context import Run
from lanes.results import StageResults


def failed_tests(run: Run, done: Sequence[StageResults]) -> set[str]:
    """Those that failed at any attempt, or were refused the network."""
    tests = (test for results in done for test in results.tests.values())
    return {test.nodeid for test in tests if test.has_failed or test.flaky} | {
        refusal.nodeid for refusal in run.report.refused
    }
