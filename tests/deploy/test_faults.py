"""A cluster that fails ends the work with a clear error. Nothing here may hang."""

import errno
import os
import signal
import socket
import time

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from distributed import Client, KilledWorker
from distributed.core import Status

from daskcluster import KMeans, cluster_text
from daskcluster.engine.blocks import Blocks
from daskcluster.engine.connect import connected
from daskcluster.engine.scheduler import local_cluster
from daskcluster.errors import RunError
from daskcluster.io import failures
from tests.deploy.processes import (
    PATIENCE,
    QUIET,
    free_port,
    small_cluster,
    started_job,
    wait_until,
)

SOON = {"distributed.comm.timeouts.connect": "0.5s"}


def fit():
    return KMeans(3).fit(da.random.default_rng(0).normal(size=(400, 2), chunks=(100, 2)))


@pytest.fixture
def job(command, inbox):
    """Runs a job that is to fail, and returns its status and last message."""

    def run(scheduler):
        out = inbox.parent / "out"
        status, stdout, stderr = command(
            "text", inbox, "-k", 3, "-o", out, "--scheduler", scheduler, "--quiet"
        )
        assert (stdout, os.listdir(inbox.parent)) == ("", [inbox.name])
        assert "Traceback" not in stderr
        return status, " ".join(stderr.split())

    return run


@pytest.mark.parametrize("listening", [False, True], ids=["closed port", "silent port"])
def test_an_address_that_does_not_answer(job, listening):
    with socket.socket() as own, dask.config.set(SOON):
        own.bind(("127.0.0.1", 0))
        if listening:
            own.listen()
        address = f"tcp://127.0.0.1:{own.getsockname()[1]}"
        status, message = job(address)
    assert status == 1
    assert f"Cannot reach a scheduler at {address}: no answer in 0.5 s" in message


@pytest.mark.parametrize(
    ("form", "settings", "expected"),
    [
        ("thread", {}, "takes auto, threads, local or an address"),
        ("htp://{}", {}, "takes auto, threads, local or an address"),
        ("tcp://me:secret@{}", {}, "takes no user or password"),
        ("tls://{}", {}, "needs a client certificate"),
        ("tls://{}", {"tls.ca-file": "absent", "tls.client.cert": "absent"}, "Cannot load the TLS"),
        ("tcp://{}", {"require-encryption": True}, "require encryption"),
    ],
)
def test_an_address_that_cannot_work_is_bad_usage(job, form, settings, expected):
    with dask.config.set({f"distributed.comm.{key}": value for key, value in settings.items()}):
        status, message = job(form.format(f"127.0.0.1:{free_port()}"))
    assert status == 2
    assert expected in message
    assert "secret" not in message


def test_a_cluster_with_no_workers(job):
    with small_cluster(0) as cluster, dask.config.set({"daskcluster.worker-timeout": "0.5s"}):
        status, message = job(cluster.scheduler_address)
        assert (status, "no workers for 0.5 s" in message) == (1, True)
        with Client(cluster), pytest.raises(RunError, match="no workers"):
            fit()


def test_an_adaptive_cluster_is_given_a_reason_to_start_a_worker():
    with small_cluster(0) as cluster, Client(cluster):
        cluster.adapt(minimum=0, maximum=1, interval="50ms", wait_count=1000)
        assert fit().cluster_centers_.shape == (3, 2)


def test_workers_that_all_pause_or_leave_in_the_middle():
    patience = {"daskcluster.worker-timeout": "0.5s"}
    with small_cluster(1) as cluster, connected(cluster) as client, dask.config.set(patience):
        held = Blocks.of([1, 2], client).hold()
        client.run(lambda dask_worker: setattr(dask_worker, "status", Status.paused))
        with pytest.raises(RunError, match=r"paused for 0\.5 s, being short of memory"):
            held.map(abs).gather()
        cluster.scale(0)
        wait_until(lambda: not cluster.scheduler.workers)
        with pytest.raises(RunError, match="no workers"):
            held.map(abs).gather()


def test_a_task_that_kills_its_workers():
    once = {"distributed.scheduler.allowed-failures": 0}
    with (
        dask.config.set(once),
        local_cluster(1) as cluster,
        connected(cluster) as client,
        pytest.raises(RunError, match="usual cause is memory") as raised,
    ):
        Blocks.of([1], client).map(os._exit).gather()
    assert isinstance(raised.value.__context__, KilledWorker)


@pytest.mark.parametrize(
    ("blow", "limit", "expected"),
    [(signal.SIGKILL, PATIENCE, "the connection"), (signal.SIGSTOP, 1, "stopped answering")],
    ids=["killed", "frozen"],
)
def test_a_scheduler_that_is_lost_during_a_fit(processes, blow, limit, expected):
    port = free_port()
    scheduler = processes.start(
        ["dask", "scheduler", "--host", "127.0.0.1", "--port", port, *QUIET]
    )
    address = f"tcp://127.0.0.1:{port}"
    processes.start(["dask", "worker", address, "--host", "127.0.0.1", "--no-nanny", *QUIET])

    def strike(block, pid=scheduler.pid):
        os.kill(pid, blow)
        time.sleep(PATIENCE)

    rows = da.ones((4, 2), chunks=(2, 2)).map_blocks(strike, meta=np.ones((0, 0)))
    with Client(address, timeout=PATIENCE) as client:
        Blocks.of([1], client).gather()
        with (
            dask.config.set({"daskcluster.scheduler-timeout": limit}),
            pytest.raises(RunError, match=f"Lost the scheduler: .*{expected}"),
        ):
            KMeans(2).fit(rows)


def test_a_scheduler_that_shuts_down_leaves_one_error_in_the_log(processes, inbox):
    with small_cluster(1) as cluster:
        job = started_job(processes, inbox, "--scheduler", cluster.scheduler_address)
    assert job.wait(PATIENCE) == 1
    log = job.log.read_text()
    assert log.count("Lost the scheduler") == 1
    assert "distributed.client - ERROR" not in log


def test_passing_read_and_write_errors_change_nothing(inbox, tmp_path, monkeypatch):
    cluster_text(inbox, tmp_path / "calm", 6, block_size="40kB", workers=1)
    failed = []

    def flaky(real, code):
        calls = []

        def call(*arguments, **options):
            calls.append(arguments)
            if len(calls) % 2:
                failed.append(code)
                raise OSError(code, os.strerror(code))
            return real(*arguments, **options)

        return call

    monkeypatch.setattr(failures, "RETRY_PAUSES", (0, 0, 0))
    monkeypatch.setattr(pq, "ParquetFile", flaky(pq.ParquetFile, errno.ENETUNREACH))
    monkeypatch.setattr(os, "replace", flaky(os.replace, errno.ESTALE))
    cluster_text(inbox, tmp_path / "rough", 6, block_size="40kB", workers=1)
    assert set(failed) == {errno.ENETUNREACH, errno.ESTALE}
    calm, rough = (pd.read_parquet(tmp_path / name / "labels") for name in ("calm", "rough"))
    pd.testing.assert_frame_equal(calm, rough)
