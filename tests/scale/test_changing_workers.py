"""Workers die, join and retire in the middle of a job, and its result stays the same."""

import pyarrow.parquet as pq
import pytest
from distributed import Client

from daskcluster import cluster_text
from daskcluster.engine.scheduler import local_cluster
from jobs.demo import messages
from tests.scale.meters import after_tasks, killing, metered


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    pq.write_table(messages(3000), folder / "in.parquet")

    def labels(**where):
        settings = {"block_size": "100kB", "overwrite": True, "report": False, **where}
        cluster_text(folder / "in.parquet", folder / "out", 6, **settings)
        assert all(path.suffix == ".parquet" for path in (folder / "out/labels").iterdir())
        return pq.read_table(folder / "out/labels")

    return labels


def test_labels_are_those_of_threads_whatever_happens_to_the_workers(job):
    expected = job(scheduler="threads")
    with local_cluster(2) as cluster, Client(cluster) as client:
        with metered(client) as calm:
            assert job().equals(expected)
        seen = set(client.nthreads())

        # One worker dies while the text is read, and another while the labels are written.
        for tasks in (3, calm["tasks"] - 3):
            with after_tasks(cluster, tasks, killing(cluster)):
                assert job().equals(expected)
            client.wait_for_workers(2)
            assert set(client.nthreads()) - seen
            seen |= set(client.nthreads())

        def replace(address):
            cluster.scale(3)
            cluster.loop.add_callback(cluster.scheduler.retire_workers, [address])
            retired.append(address)

        retired = []
        with after_tasks(cluster, calm["tasks"] // 2, replace):
            assert job().equals(expected)
        events = [event for _, event in client.get_events("all")]
        assert any(set(retired) <= set(event.get("retired", ())) for event in events)
