"""A job leaves nothing on a shared cluster, disturbs no other work, and opens no outside port."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import pandas as pd
import pytest
from distributed import Client

from daskcluster import cluster_text
from daskcluster.engine.blocks import Blocks
from daskcluster.errors import GateError, InputError
from daskcluster.pipeline import labels
from tests.deploy.processes import PATIENCE, listeners, small_cluster, started_job, wait_until

BLOCKS = {"block_size": "30kB", "report": False}


@pytest.fixture
def neighbour():
    """Somebody else's client, whose data and whose cluster must end as they began."""
    with small_cluster(2) as cluster, Client(cluster, set_as_default=False) as client:
        scheduler, workers = cluster.scheduler, list(cluster.workers.values())
        theirs = client.scatter(["their data"])[0]

        def state():
            return (
                [set(part) for part in (scheduler.tasks, scheduler.clients, scheduler.workers)],
                [set(scheduler.plugins), client.list_datasets(), dask.config.get("scheduler", 0)],
                [(set(own.data), set(own.state.tasks), set(own.plugins)) for own in workers],
            )

        before = state()
        client.is_undisturbed = lambda: state() == before
        yield client
        wait_until(client.is_undisturbed)
        assert theirs.result() == "their data"


def test_two_jobs_at_once_give_what_each_gives_alone(neighbour, inbox, tmp_path):
    def labelled(k, scheduler):
        out = tmp_path / f"{k}-{scheduler[:3]}"
        cluster_text(inbox, out, k, scheduler=scheduler, **BLOCKS)
        return pd.read_parquet(out / "labels")

    with ThreadPoolExecutor() as pool:
        together = list(pool.map(labelled, (3, 6), [neighbour.scheduler.address] * 2))
    for k, found in zip((3, 6), together, strict=True):
        pd.testing.assert_frame_equal(found, labelled(k, "threads"))


def test_a_failed_job_frees_the_users_client_though_its_traceback_is_kept(
    neighbour, inbox, tmp_path
):
    with Client(neighbour.cluster) as own:
        with pytest.raises(GateError) as kept:
            cluster_text(inbox, tmp_path / "out", 3, max_cluster_share=0.1, **BLOCKS)
        wait_until(lambda: len(own.cluster.scheduler.tasks) == 1)
        assert kept.tb


def test_a_failed_pass_drops_its_other_tasks(neighbour, tmp_path):
    def first_fails(index):
        if not index:
            raise InputError("Bad row.")
        (tmp_path / str(index)).touch()
        time.sleep(0.2)

    with pytest.raises(InputError, match="Bad row") as kept:
        Blocks.of(range(500), neighbour).map(first_fails).hold()
    wait_until(neighbour.is_undisturbed)
    assert kept.tb
    assert len(os.listdir(tmp_path)) < 400


def test_ctrl_c_while_writing_to_s3_leaves_no_late_part(neighbour, inbox, s3_bucket, monkeypatch):
    import s3fs

    real, interrupted, written = labels.write_parquet, [], []

    def write_late(table, url):
        if url.endswith("00000.parquet"):
            interrupted.append(url)
            os.kill(os.getpid(), signal.SIGINT)
        time.sleep(1)
        real(table, url)
        written.append(url)

    monkeypatch.setattr(labels, "write_parquet", write_late)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            cluster_text(inbox, s3_bucket, 3, scheduler=neighbour.scheduler.address, **BLOCKS)
    finally:
        signal.signal(signal.SIGINT, usual)
    wait_until(lambda: interrupted[0] in written and neighbour.is_undisturbed())
    left = s3fs.S3FileSystem(use_listings_cache=False).find(s3_bucket)
    assert [name for name in left if "/checkpoint/" not in name] == []  # That is kept to resume.


def test_a_local_cluster_listens_on_loopback_alone_and_ends_at_ctrl_c(processes, inbox):
    job = started_job(processes, inbox, "--scheduler", "local", "--workers", 1)
    seen = listeners(job.pid)
    os.killpg(job.pid, signal.SIGINT)  # As a terminal does.
    assert job.wait(PATIENCE) == 130
    assert "Traceback" not in job.log.read_text()
    assert len(seen) == 2  # The scheduler and the worker; neither has an HTTP server.
    assert {address.ip for address in seen} == {"127.0.0.1"}
