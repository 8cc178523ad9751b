import pytest

from tests.functional.internal.support.projects import Project


@pytest.fixture
def project(tmp_path):
    """An empty project outside this checkout, in a path with a space and an accent."""
    return Project(tmp_path / "my café")
