import pytest
from shop import discount


@pytest.mark.parametrize(("subtotal", "cents"), [(1999, 0), (2000, 200)])
def test_the_discount_starts_at_twenty(subtotal, cents):
    assert discount(subtotal) == cents
