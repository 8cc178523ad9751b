import pytest

from lanes.environments.poetry import specifier


@pytest.mark.parametrize(
    ("constraint", "expected"),
    [
        ("^1.2.3", ">=1.2.3,<2"),
        ("^0.2.3", ">=0.2.3,<0.3"),
        ("^0.0.3", ">=0.0.3,<0.0.4"),
        ("^0", ">=0,<1"),
        ("~1.2.3", ">=1.2.3,<1.3"),
        ("~1", ">=1,<2"),
        ("~=1.2", "~=1.2"),
        (">= 1.2, < 1.5", ">=1.2,<1.5"),
        ("1.2.*", "==1.2.*"),
        ("*", ""),
    ],
)
def test_a_poetry_constraint_becomes_the_same_range(constraint, expected):
    assert specifier(constraint) == expected
