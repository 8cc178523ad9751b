import random

import pytest

from tests.functional.editing.kinds import KINDS, spoil, write_kinds
from tests.functional.editing.loop import ALONE, changed, failed


@pytest.mark.parametrize(("seed", "workers"), [(1, ALONE), (2, ())])
def test_each_edit_reruns_exactly_the_tests_that_it_breaks(project, seed, workers):
    write_kinds(project)
    changed(project, *workers)
    assert changed(project, *workers) == set()
    kinds = random.Random(seed).sample(KINDS, len(KINDS))
    broken = set()
    for start in range(0, len(kinds), 6):
        for kind in kinds[start : start + 6]:
            broken |= spoil(project, kind)
        assert changed(project, *workers, code=1) == broken
        assert failed(project) == broken
    project.lanes("run", *workers).expect(1)
    assert failed(project) == broken
