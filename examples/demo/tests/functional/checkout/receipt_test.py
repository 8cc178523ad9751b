from shop import receipt
from tests.functional.internal.support.baskets import basket


def test_the_receipt_lists_only_what_was_bought():
    assert receipt(basket(mugs=1)) == "1 x mug\ntotal 9.00"
