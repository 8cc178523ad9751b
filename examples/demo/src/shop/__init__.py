"""A tiny shop, so that the lanes have something to test. Prices are in cents."""

PRICES = {"tea": 350, "mug": 900}


def discount(subtotal: int) -> int:
    """A tenth off from 20.00."""
    return subtotal // 10 if subtotal >= 2000 else 0


def total(basket: dict[str, int]) -> int:
    subtotal = sum(PRICES[item] * count for item, count in basket.items())
    return subtotal - discount(subtotal)


def receipt(basket: dict[str, int]) -> str:
    lines = [f"{count} x {item}" for item, count in basket.items() if count]
    return "\n".join([*lines, f"total {total(basket) / 100:.2f}"])
