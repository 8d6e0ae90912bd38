"""Memory limits: seeing them, sizing a local cluster, and refusing what cannot fit."""

import json
from contextlib import nullcontext

import distributed.system
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client

from daskcluster.engine import memory, scheduler
from daskcluster.engine.rows import block_spans
from daskcluster.errors import InputError
from daskcluster.pipeline import plan

MB = 10**6


@pytest.fixture
def free(monkeypatch):
    """Sets the memory that is free."""

    def leave(size):
        for module in (memory, plan):
            monkeypatch.setattr(module, "available_memory", lambda: size)

    return leave


@pytest.fixture
def vectors(tmp_path):
    """20 MB of vectors."""
    values = np.random.default_rng(0).random(5 * MB, np.float32)
    table = pa.table({"vector": pa.FixedSizeListArray.from_arrays(values, 1000)})
    pq.write_table(table, tmp_path / "vectors.parquet", use_dictionary=False)
    return tmp_path / "vectors.parquet"


def test_the_limit_is_the_one_that_dask_finds():
    assert memory.memory_limit() == distributed.system.MEMORY_LIMIT


def test_a_containers_limit_counts_rather_than_the_machines(monkeypatch):
    used = psutil.Process().memory_info().rss
    monkeypatch.setattr(memory, "memory_limit", lambda: used + 100 * MB)
    assert memory.fits_in_memory(30 * MB)
    assert not memory.fits_in_memory(70 * MB)


@pytest.mark.parametrize(
    ("cores", "megabytes", "workers", "limit", "expected"),
    [
        (2, 8350, None, None, (2, 4000)),
        (64, 4350, None, None, (8, 500)),
        (64, 4350, None, 1000, (4, 1000)),
        (2, 4350, 4, None, (4, 1000)),
    ],
)
def test_local_workers_fit_the_memory(
    monkeypatch, free, cores, megabytes, workers, limit, expected
):
    monkeypatch.setattr(memory, "CPU_COUNT", cores)
    free(megabytes * MB)
    count, each = memory.local_size(workers, limit and limit * MB, 500 * MB)
    assert (count, each // MB) == expected


def test_more_local_workers_than_fit_are_refused(free):
    free(2350 * MB)
    with pytest.raises(InputError, match=r"4\.0 GB for 8 .* 2\.0 GB is free.*Lower --workers"):
        memory.local_size(8, None, 500 * MB)


def test_auto_leaves_threads_when_the_features_would_not_fit(monkeypatch, free, cluster):
    asked = []

    def lend(*size):
        asked.append(size)
        return nullcontext(cluster)

    monkeypatch.setattr(scheduler, "local_cluster", lend)
    free(2350 * MB)
    with scheduler.open_scheduler("auto", 2, None, 1000 * MB) as client:
        assert client is None
    with scheduler.open_scheduler("auto", 2, None, 1500 * MB) as client:
        assert client is not None
    assert asked == [(2, 1000 * MB, {})]


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_a_low_limit_is_refused_with_the_need_that_a_dry_run_states(command, vectors, flags):
    words = ["table", vectors, "-k", 2000, "-o", vectors.with_name("out")]
    need = json.loads(command(*words, "--dry-run", "--json")[1])["plan"]["estimated_worker_bytes"]
    assert need > memory.WORKER_BYTES + 2000 * 1000 * 4
    status, _, stderr = command(*words, "--memory-limit", "320MB", *flags)
    assert status == 2
    message = " ".join(stderr.split())
    assert f"about {need / MB:.0f} MB on each worker, and --memory-limit is 320 MB" in message
    assert not vectors.with_name("out").exists()


@pytest.mark.parametrize(("k", "remedy"), [(2, "--scheduler local"), (4000, "Lower k")])
def test_threads_refuse_what_they_cannot_hold(command, vectors, free, k, remedy):
    free(15 * MB)
    out = vectors.with_name("out")
    status, _, stderr = command("table", vectors, "-k", k, "-o", out, "--scheduler", "threads")
    assert status == 2
    assert "15 MB is free" in " ".join(stderr.split())
    assert remedy in " ".join(stderr.split())


def test_a_running_cluster_is_asked_for_its_memory_and_disk(client):
    plan.require_room(plan.Needs(features=MB, task=MB, model=MB), client)
    with pytest.raises(InputError, match=r"100,000\.3 GB on a worker of 1 .*--memory-limit"):
        plan.require_room(plan.Needs(features=MB, task=10**14, model=MB), client)
    with pytest.raises(InputError, match=r"of disk to spill to.*DASK_TEMPORARY_DIRECTORY"):
        plan.require_room(plan.Needs(features=10**18, task=MB, model=MB), client)


def test_a_cluster_that_may_grow_is_not_refused_for_its_disks(cluster):
    with Client(cluster.scheduler_address) as client:
        plan.require_room(plan.Needs(features=10**18, task=MB, model=MB), client)
        with pytest.raises(InputError, match="--nthreads"):
            plan.require_room(plan.Needs(features=10**18, task=10**14, model=MB), client)


@pytest.mark.parametrize(("gigabytes", "blocks"), [(4, 64), (64, 1024), (200, 1024), (1000, 4096)])
def test_blocks_grow_rather_than_swamp_the_scheduler(gigabytes, blocks):
    assert len(block_spans(10**9, gigabytes * 10**9)) == blocks
