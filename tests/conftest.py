from pathlib import Path

import pyarrow.parquet as pq
import pytest
from hypothesis import settings

from daskcluster.cli import main
from daskcluster.engine.scheduler import local_cluster
from jobs.demo import messages
from tests.s3_server import s3_bucket, s3_server  # noqa: F401 (fixtures)

settings.register_profile("quick", derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets, which is not part of the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def cluster():
    """Two worker processes, shared by all tests. A test that kills workers starts its own.

    It uses plain TCP, so that a test can join it by its address alone.
    """
    with local_cluster(workers=2, encrypted=False) as started:
        yield started


@pytest.fixture
def client(cluster):
    from distributed import Client

    with Client(cluster) as connected:
        yield connected


@pytest.fixture
def inbox(tmp_path):
    """The demo's 900 messages on six topics, with the columns id, text and topic."""
    pq.write_table(messages(), tmp_path / "inbox.parquet")
    return tmp_path / "inbox.parquet"


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the command line in this process, and returns its status, stdout and stderr."""

    def run(*words):
        monkeypatch.setattr("sys.argv", ["daskcluster", *map(str, words)])
        monkeypatch.setattr("signal.signal", lambda *_: None)
        with pytest.raises(SystemExit) as stopped:
            main()
        return (stopped.value.code, *capsys.readouterr())

    return run
