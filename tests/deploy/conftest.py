import pytest

from tests.deploy.processes import Processes


@pytest.fixture
def processes(tmp_path):
    (tmp_path / "run").mkdir()
    with Processes(tmp_path / "run") as started:
        yield started
