import random

from lanes.engine.partition import partition


def random_leaves(pick):
    return [
        ((f"file{file}", f"function{function}", f"case{case}"), int(pick.paretovariate(1.2) * 100))
        for file in range(pick.randint(1, 12))
        for function in range(pick.randint(1, 5))
        for case in range(pick.choice([1, 1, 30]))
    ]


def test_shards_are_complete_balanced_and_blind_to_order():
    for seed in range(150):
        pick = random.Random(seed)
        leaves, count = random_leaves(pick), pick.randint(1, 9)
        shuffled = pick.sample(leaves, len(leaves))
        owners = dict(zip(leaves, partition(leaves, count), strict=True))
        assert owners == dict(zip(shuffled, partition(shuffled, count), strict=True)), seed
        loads = [0] * count
        for (_, weight), (_, owner) in owners.items():
            loads[owner] += weight
        weights = sorted((weight for _, weight in leaves), reverse=True)
        # No split can beat the mean, the heaviest test, or two of the heaviest count + 1.
        bound = max(sum(weights) / count, weights[0], sum(weights[count - 1 : count + 1]))
        assert max(loads) <= bound * (1.1 if len(leaves) > 10 * count else 1.5), seed


def test_files_stay_whole_while_that_is_balanced():
    leaves = [((f"file{file}", f"test{test}"), 10) for file in range(8) for test in range(5)]
    assert {len(unit) for unit, _ in partition(leaves, 4)} == {1}
