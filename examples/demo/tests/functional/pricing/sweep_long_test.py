import itertools

import pytest
from shop import total
from tests.functional.internal.support.baskets import basket

pytestmark = pytest.mark.functionallong


def test_one_more_mug_always_costs_more():
    for tea, mugs in itertools.product(range(300), repeat=2):
        assert total(basket(tea, mugs + 1)) > total(basket(tea, mugs))
