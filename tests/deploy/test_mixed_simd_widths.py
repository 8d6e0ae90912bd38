"""A cluster whose processes lay out centres for different SIMD widths."""

import pickle
import platform
import sys

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.cluster
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from daskcluster import KMeans, vq
from daskcluster.cluster import dense_kernel, sparse_kernel
from daskcluster.kernels import jit, vectors
from tests.deploy.processes import PATIENCE, QUIET, ROOT, Processes, small_cluster

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86 feature flags")

# With 3 float64 columns, 12 centres need no layout. With 16 columns, 12 centres use 16-bit
# screening only at 32 bytes, so the shape of the bounds differs too; 40 use it at both widths.
SHAPES = [(12, 3), (12, 16), (40, 16)]
ROW_COUNT, ITERATION_COUNT = 1200, 5
OTHER_WIDTH = {32: 64, 64: 32}[vectors.VECTOR_BYTES]

CLIENT_SCRIPT = """
import pickle, sys
from distributed import Client
from tests.deploy.test_mixed_simd_widths import compute_all_results, get_vector_bytes

with Client(sys.argv[1]), open(sys.argv[2], "wb") as file:
    pickle.dump((get_vector_bytes(), compute_all_results()), file)
"""


def get_vector_bytes():
    return vectors.VECTOR_BYTES


def make_rows(cluster_count, column_count):
    rows = np.random.default_rng(0).normal(size=(ROW_COUNT, column_count))
    return rows, rows[:cluster_count]


def compute_results(cluster_count, column_count):
    """Fit and label on the current client. `vq` gets one block, which Dask serialises inline."""
    rows, initial_centres = make_rows(cluster_count, column_count)
    array = da.from_array(rows, chunks=(ROW_COUNT // 4, -1))
    model = KMeans(cluster_count, init=initial_centres, max_iter=ITERATION_COUNT).fit(array)
    codes, _ = vq(array.rechunk(-1), model.cluster_centers_)
    labels = da.compute(model.labels_, model.predict(array), codes)
    return model.cluster_centers_, labels, model.score(array)


def compute_all_results():
    return {shape: compute_results(*shape) for shape in SHAPES}


def assert_matches_scikit_learn(results):
    for shape in SHAPES:
        centres, all_labels, score = results[shape]
        rows, initial_centres = make_rows(*shape)
        expected = sklearn.cluster.KMeans(shape[0], init=initial_centres, max_iter=ITERATION_COUNT)
        assert_allclose(centres, expected.fit(rows).cluster_centers_, atol=1e-9)
        assert score == pytest.approx(-expected.inertia_)
        for labels in all_labels:
            assert_array_equal(labels, expected.labels_)


@pytest.fixture(scope="module")
def other_width_environment(tmp_path_factory):
    """LLVM obeys the last flag for a feature, so it emits only instructions that the host has."""
    features = f"+avx512f,{jit.CPU_FEATURES}"
    if OTHER_WIDTH == 32:
        features = jit.CPU_FEATURES.replace("+avx512", "-avx512")
    return {
        "NUMBA_CPU_FEATURES": features,
        "NUMBA_OPT": "0",  # Shortens compilation.
        "NUMBA_CACHE_DIR": str(tmp_path_factory.mktemp("kernels")),
        "PYTHONPATH": str(ROOT),
    }


@pytest.fixture(scope="module")
def other_width_client(other_width_environment, tmp_path_factory):
    """A client in this process, whose only worker has the other SIMD width."""
    with (
        small_cluster(0) as cluster,
        Processes(tmp_path_factory.mktemp("worker")) as processes,
        Client(cluster, set_as_default=False) as client,
    ):
        options = ["--host", "127.0.0.1", "--nthreads", 1, "--no-nanny", *QUIET]
        command = ["dask", "worker", cluster.scheduler_address, *options]
        processes.start(command, other_width_environment)
        client.wait_for_workers(1, PATIENCE)
        assert client.submit(get_vector_bytes).result() == OTHER_WIDTH
        yield client


def test_worker_has_the_other_width(other_width_client):
    with Client(other_width_client.scheduler.address):
        assert_matches_scikit_learn(compute_all_results())


def test_client_has_the_other_width(other_width_environment, tmp_path):
    with small_cluster(1) as cluster, Processes(tmp_path) as processes:
        command = [sys.executable, "-c", CLIENT_SCRIPT, cluster.scheduler_address, "results"]
        status, output = processes.run(command, other_width_environment)
    assert status == 0, output
    vector_bytes, results = pickle.loads((tmp_path / "results").read_bytes())
    assert vector_bytes == OTHER_WIDTH
    assert_matches_scikit_learn(results)


@pytest.mark.parametrize("shape", SHAPES)
def test_bounds_and_models_move_between_widths(other_width_client, shape):
    """Alternate the processes at each iteration, as work stealing can."""
    rows, initial_centres = make_rows(*shape)
    model = dense_kernel.prepare(initial_centres, "euclidean")
    state, totals = dense_kernel.assign(rows, None, None, model)
    for iteration in range(6):
        if iteration % 2:
            model, totals, _ = other_width_client.submit(
                dense_kernel.recentre, model, totals
            ).result()
            state, change = dense_kernel.assign(rows, None, state, model)
        else:
            model, totals, _ = dense_kernel.recentre(model, totals)
            state, change = other_width_client.submit(
                dense_kernel.assign, rows, None, state, model
            ).result()
        totals = dense_kernel.merge([totals, change])
        expected = cdist(rows, model.centres).argmin(axis=1)
        assert_array_equal(state.labels, expected)
        assert_array_equal(totals.counts, np.bincount(expected, minlength=shape[0]))


def test_sparse_layout_is_independent_of_the_width(other_width_client):
    rows = sp.random(300, 50, density=0.3, format="csr", rng=0)
    centres = rows[:20].toarray()
    model = sparse_kernel.prepare(centres, "euclidean")
    labels = other_width_client.submit(sparse_kernel.nearest, rows, model).result()
    assert_array_equal(labels, cdist(rows.toarray(), centres).argmin(axis=1))
