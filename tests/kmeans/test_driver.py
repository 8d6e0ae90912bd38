"""The driver on threads and on a cluster: the same result, whatever happens on the way."""

import os
import signal

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client
from numpy.testing import assert_array_equal

from daskcluster import KMeans
from daskcluster.cluster.fit import fit_kmeans
from daskcluster.cluster.lloyd import CHAIN_LENGTH
from daskcluster.cluster.nearest import nearest_centres
from daskcluster.engine.inputs import as_rows
from daskcluster.engine.progress import counting_blocks
from daskcluster.engine.scheduler import local_cluster

NOISE = da.random.default_rng(0).random((24_000, 24), chunks=(6000, 24)).astype(np.float32)
START = NOISE[:40].compute()


def outcome(fit):
    labels, distances = map(np.concatenate, zip(*fit.assignment.gather(), strict=True))
    return fit.centres, labels, distances, fit.inertia, fit.passes, fit.inertia_history


def assert_identical(one, other):
    for ours, theirs in zip(one, other, strict=True):
        assert_array_equal(ours, theirs)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_nearest_centres_gives_the_labels_of_the_fit(metric):
    centres, *assignment = outcome(fit_kmeans(as_rows(NOISE), 40, metric=metric))[:3]
    assert_identical(assignment, nearest_centres(NOISE.compute(), centres, metric))


@pytest.mark.parametrize("init", ["auto", START])
def test_resuming_from_any_checkpoint_gives_the_identical_fit(init):
    rows, checkpoints, settings = as_rows(NOISE), [], {"init": init, "tol": 1e-6, "max_iter": 40}
    whole = outcome(fit_kmeans(rows, 40, on_checkpoint=checkpoints.append, **settings))
    assert [checkpoint.passes for checkpoint in checkpoints] == [0, 16, 32]
    for checkpoint in checkpoints:
        assert_identical(outcome(fit_kmeans(rows, 40, resume=checkpoint, **settings)), whole)


def test_threads_lazy_blocks_and_a_cluster_agree_exactly(cluster):
    expected = outcome(fit_kmeans(as_rows(NOISE), 40))
    with dask.config.set(num_workers=1):
        assert_identical(outcome(fit_kmeans(as_rows(NOISE, hold=False), 40)), expected)
    with Client(cluster):
        rows = as_rows(NOISE)
        assert rows.blocks.client
        assert_identical(outcome(fit_kmeans(rows, 40)), expected)
        fitted = KMeans(40, random_state=0).fit(NOISE, sample_weight=np.ones(len(NOISE)))
        assert_array_equal(fitted.labels_.compute(), fitted.predict(NOISE).compute())


def test_a_worker_killed_in_mid_fit_changes_nothing():
    settings = {"init": START, "tol": 0, "max_iter": 24}
    expected = outcome(fit_kmeans(as_rows(NOISE), 40, **settings))
    with local_cluster(workers=2) as cluster, Client(cluster) as client:
        rows, passes, killed = as_rows(NOISE), [], []

        def kill_during_pass_21(done, total):
            passes.append(done == total)
            if sum(passes) == 20 and not killed:
                address, _ = max(client.has_what().items(), key=lambda held: len(held[1]))
                killed.append(client.run(os.getpid, workers=[address])[address])
                os.kill(killed[0], signal.SIGKILL)

        with counting_blocks(kill_during_pass_21):
            fit = fit_kmeans(rows, 40, **settings)
        assert killed
        assert_identical(outcome(fit), expected)


def test_tasks_and_bytes_held_do_not_grow_with_the_passes(client):
    def load(dask_scheduler):
        workers = dask_scheduler.workers.values()
        return len(dask_scheduler.tasks), sum(worker.nbytes for worker in workers)

    loads = []
    fit_kmeans(
        as_rows(NOISE),
        40,
        init=START,
        tol=0,
        max_iter=4 * CHAIN_LENGTH + 1,
        on_checkpoint=lambda _: loads.append(client.run_on_scheduler(load)),
    )
    assert len(loads) == 5
    # The scheduler may not yet have heard that the pass before the last was released.
    assert (np.array(loads[-1]) <= 1.3 * np.array(loads[1])).all()
