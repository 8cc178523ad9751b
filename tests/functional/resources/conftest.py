import pytest

from tests.functional.internal.support.origins import Authority, Origin
from tests.functional.resources.workspace import Workspace


@pytest.fixture
def origin():
    with Origin() as server:
        yield server


@pytest.fixture
def authority(tmp_path, project):
    trusted = Authority(tmp_path)
    project.env |= trusted.env
    return trusted


@pytest.fixture
def secure(authority):
    with Origin(authority) as server:
        yield server


@pytest.fixture
def work(project):
    return Workspace(project)
