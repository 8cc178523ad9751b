"""Running --changed, and saying which tests it ran."""

TESTS = "tests/functional/shop"
ALONE = ("-n", "0")


def changed(project, *words, code=0, texts=(), lane="functional", **options):
    """The names of the tests that ran, without their "test_"."""
    project.lanes("run", lane, "--changed", *words, **options).expect(code, *texts)
    return {name.rpartition("::test_")[2] for name in project.outcomes(lane)}


def failed(project):
    outcomes = project.outcomes().items()
    return {name.rpartition("::test_")[2] for name, how in outcomes if how in ("failed", "error")}


def replace(project, name, old, new):
    text = project.read(name)
    assert old in text
    (project.path / name).write_text(text.replace(old, new), encoding="utf-8")


def write_shop(project):
    return project.write(
        {
            "shop.py": """
                RATE = 2
                def price():
                    return 10
                def tax():
                    return 1
            """,
            f"{TESTS}/price_test.py": """
                import shop
                def test_price(): assert shop.price() == 10
                def test_rate(): assert shop.RATE == 2
            """,
            f"{TESTS}/tax_test.py": """
                import shop
                def test_tax(): assert shop.tax() == 1
            """,
        }
    )
