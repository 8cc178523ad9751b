import random

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from lanes.environments.declared import declared_in
from lanes.environments.poetry import arguments, specifier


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
        ("^v1.2", ">=1.2,<2"),
        ("*", ""),
    ],
)
def test_a_poetry_constraint_becomes_the_same_range(constraint, expected):
    assert specifier(constraint) == expected


def test_a_range_holds_its_own_version_and_not_the_next_major():
    rng = random.Random(1)
    for _ in range(500):
        numbers = [rng.choice([0, 0, 1, 12]) for _ in range(rng.randint(1, 4))]
        version = ".".join(map(str, numbers))
        allowed = SpecifierSet(specifier(rng.choice(["^", "~", "^ ", "", "=", "=="]) + version))
        assert version in allowed and str(numbers[0] + 1) not in allowed


def test_groups_become_requirements(tmp_path):
    dependencies = {
        "a": {"git": "git@git.example.test:a/b.git", "tag": "v1", "subdirectory": "c"},
        "b": {"version": "^1", "python": "<3.9 || >=3.12"},
    }
    groups = {
        "test": {"include-groups": ["base"]},
        "base": {"include-groups": ["test"], "dependencies": dependencies},
    }
    poetry = declared_in(tmp_path, {"tool": {"poetry": {"group": groups}}}).tool.poetry
    a, b = map(Requirement, arguments(tmp_path, poetry, ["test"], True, tmp_path))
    assert a.url == "git+ssh://git@git.example.test/a/b.git@v1#subdirectory=c"
    wanted = [v for v in ("3.8", "3.10", "3.12") if b.marker.evaluate({"python_version": v})]
    assert wanted == ["3.8", "3.12"]
