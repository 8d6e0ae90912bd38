"""The dense kernels, against SciPy's distances."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from daskcluster.cluster import dense_kernel
from daskcluster.cluster.nearest import centre_distances, nearest_centres
from daskcluster.cluster.points import as_centres

shapes = st.tuples(st.integers(0, 700), st.integers(1, 70), st.integers(1, 300))
dtypes = st.sampled_from([np.float32, np.float64])
metrics = st.sampled_from(["euclidean", "cosine"])


@given(shapes, dtypes)
def test_ties_go_to_the_lowest_label(shape, dtype):
    count, columns, k = shape
    rng = np.random.default_rng(shape)
    rows, centres = (rng.integers(0, 3, (size, columns)).astype(dtype) for size in (count, k))
    expected = cdist(rows, centres)
    labels, distances = nearest_centres(rows, centres)
    assert_array_equal(labels, expected.argmin(axis=1))
    assert_allclose(distances, expected.min(axis=1), rtol=1e-6)
    assert_allclose(centre_distances(rows, centres, "euclidean"), expected, rtol=1e-6)


@settings(max_examples=60)
@given(shapes, dtypes, metrics)
def test_bounds_and_running_sums_agree_with_starting_afresh(shape, dtype, metric):
    count, columns, k = shape
    rng = np.random.default_rng(shape)
    mixing = rng.normal(size=(3, columns))
    rows, centres = ((rng.normal(size=(size, 3)) @ mixing).astype(dtype) for size in (count, k))
    weights = rng.integers(0, 4, count).astype(float)
    model = dense_kernel.prepare(as_centres(centres, metric), metric)
    state, totals = dense_kernel.assign(rows, weights, None, model)
    for _ in range(6):
        model, totals, _ = dense_kernel.recentre(model, totals)
        state, change = dense_kernel.assign(rows, weights, state, model)
        totals = dense_kernel.merge([totals, change])
        fresh_state, fresh = dense_kernel.assign(rows, weights, None, model)
        assert_array_equal(state.labels, fresh_state.labels)
    assert_array_equal(totals.counts, fresh.counts)
    assert_allclose(totals.sums, fresh.sums, atol=1e-8)
    errors = cdist(rows, model.centres, "cosine" if metric == "cosine" else "sqeuclidean")
    assert totals.inertia == pytest.approx(errors.min(axis=1) @ weights, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("columns", [3, 40])
def test_a_pass_leaves_its_arguments_alone(columns):
    rows = np.random.default_rng(0).normal(size=(500, columns))
    model = dense_kernel.prepare(rows[:20], "euclidean")
    state, totals = dense_kernel.assign(rows, None, None, model)
    moved = dense_kernel.recentre(model, totals).model
    arrays = [rows, *state, totals.sums]
    for one in model, moved:
        arrays += [one.centres, one.panels, one.drift, *(one.coarse or ())]
    copies = [np.copy(array) for array in arrays]
    dense_kernel.assign(rows, None, state, moved)
    dense_kernel.recentre(model, totals)
    for array, copy in zip(arrays, copies, strict=True):
        assert_array_equal(array, copy)


def test_a_row_of_zeros_is_at_cosine_distance_one():
    distances = nearest_centres(np.array([[0.0, 0.0], [3.0, 0.0]]), np.eye(2), "cosine")[1]
    assert_allclose(distances, [1, 0], atol=1e-15)


def test_narrow_vectors_stay_within_bounds(tmp_path):
    """A CPU without AVX-512 gets other vector code, with fewer lanes than a batch has rows."""
    script = """
import numpy as np
from scipy.spatial.distance import cdist
from daskcluster.cluster.fit import fit_matrix
from daskcluster.kernels.vectors import VECTOR_BYTES
assert VECTOR_BYTES == 32
for columns, k in (3, 11), (37, 45):
    rows = np.random.default_rng(0).normal(size=(1001, columns))
    centres, labels, _ = fit_matrix(rows, k)
    assert (labels == cdist(rows, centres).argmin(axis=1)).all()
"""
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "1"}
    environment = {**os.environ, **settings, "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def far_tight_blobs(rng, shape):
    return (
        rng.normal(size=shape) + 1e4 * rng.normal(size=(3, shape[1]))[rng.integers(0, 3, shape[0])]
    )


def one_huge_row(rng, shape):
    return rng.normal(size=shape) * np.where(np.arange(shape[0]) == shape[0] - 1, 1e17, 1)[:, None]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(
    "draw",
    [
        far_tight_blobs,
        one_huge_row,
        lambda rng, shape: rng.standard_cauchy(shape),
        lambda rng, shape: rng.random(shape) + 1e3,
        lambda rng, shape: rng.normal(size=shape) * 1e-14,
        lambda rng, shape: rng.normal(size=shape) * 0.5 ** np.arange(shape[1]),
        lambda rng, shape: (rng.random(shape) < 0.05) * 1.0,
    ],
)
def test_coarse_distances_never_change_a_label(draw, metric, dtype):
    rows = draw(np.random.default_rng(0), (3001, 37)).astype(dtype)
    model = dense_kernel.prepare(as_centres(rows[:70], metric), metric)
    assert model.coarse
    state, totals = dense_kernel.assign(rows, None, None, model)
    for _ in range(8):
        exact = dense_kernel.label(rows, None, model._replace(coarse=None))[0]
        assert_array_equal(state.labels, exact)
        model, totals, _ = dense_kernel.recentre(model, totals)
        state, change = dense_kernel.assign(rows, None, state, model)
        totals = dense_kernel.merge([totals, change])
