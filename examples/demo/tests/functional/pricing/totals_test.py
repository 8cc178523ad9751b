from shop import total
from tests.functional.internal.support.baskets import basket


def test_a_small_basket_pays_full_price():
    assert total(basket(tea=2)) == 700


def test_a_large_basket_gets_a_tenth_off():
    assert total(basket(tea=2, mugs=2)) == 2250
