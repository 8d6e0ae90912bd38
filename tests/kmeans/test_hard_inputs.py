"""Numbers that other K-Means programs get wrong."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from daskcluster import KMeans
from daskcluster.cluster.fit import fit_matrix
from daskcluster.errors import InputError

THREE_POINTS = np.array([[0.1, 0.7], [5.3, 0.1], [0.3, 9.1]])
INITS = ["auto", "k-means++", "k-means||", "random"]


@pytest.mark.parametrize("count", [900, 30_000])
@pytest.mark.parametrize("columns", [3, 30])
def test_awkward_blocks_give_the_clusters_of_one_clean_block(count, columns):
    points = np.random.default_rng(0).normal(size=(count, columns))
    awkward = da.from_array(points, chunks=((0, 2, 400, 0, 1, count - 403), columns))
    awkward = awkward[awkward[:, 0] < np.inf]  # Hides the chunks' sizes.
    clean, fitted = (KMeans(6, random_state=0).fit(rows) for rows in (points, awkward))
    assert_array_equal(fitted.labels_, clean.labels_)
    assert_allclose(fitted.cluster_centers_, clean.cluster_centers_, atol=1e-9)


@pytest.mark.parametrize("init", [*INITS, np.arange(10.0).reshape(5, 2)])
@pytest.mark.parametrize("copies", [100, 5000])
def test_fewer_distinct_rows_than_clusters(init, copies):
    with pytest.warns(ConvergenceWarning, match="Found 3 clusters"):
        fitted = KMeans(5, init=init, random_state=0).fit(THREE_POINTS.repeat(copies, axis=0))
    assert_allclose(sorted(fitted.cluster_centers_.tolist()), sorted(THREE_POINTS.tolist()))
    assert_array_equal(np.bincount(fitted.labels_), [copies] * 3)


def test_a_matrix_of_fewer_distinct_rows_than_clusters():
    points = THREE_POINTS.repeat(9, axis=0)
    for init in ("auto", points[:5]):
        centres, labels, inertia = fit_matrix(points, 5, init=init)
        assert len(centres) == 3
        assert_allclose(centres[labels], points)
        assert inertia == pytest.approx(0, abs=1e-20)


@pytest.mark.parametrize("init", INITS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_many_copies_of_one_point_and_a_single_other(init, dtype):
    points = np.full((200_000, 3), 0.1, dtype)
    points[123_456] = 0.3
    assert KMeans(2, init=init, n_init=1, random_state=0).fit(points).inertia_ == 0


def test_a_far_cluster_of_12_rows_among_a_million():
    points = make_blobs(1_000_000, 4, centers=4, random_state=0)[0].astype(np.float32)
    points[500_000:500_012] += 300
    for seed in range(5):
        labels = KMeans(5, random_state=seed).fit_predict(points)
        assert_array_equal(np.flatnonzero(labels == labels[500_000]), range(500_000, 500_012))


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (THREE_POINTS, "k=4 is more than the number of usable rows"),
        (np.empty((0, 2)), "0 sample"),
        (da.zeros((0, 2)), "no rows"),
        (np.array([[0.0], [1], [np.nan], [2]]), "NaN or infinity"),
        (da.from_array(np.array([[0.0], [1], [np.inf], [2]])), "NaN or infinity"),
        (np.arange(50, dtype=np.float32)[:, None] * 1e30, "overflow"),
        (np.arange(50, dtype=np.float32)[:, None] * 1e-30, "underflow"),
    ],
)
def test_refusals(points, message):
    with pytest.raises(ValueError, match=message):
        KMeans(4).fit(points)


def test_cosine_needs_a_row_with_a_direction():
    for init in ("auto", np.eye(2)):
        with pytest.raises(InputError, match="all zeros"):
            KMeans(2, metric="cosine", init=init).fit(np.zeros((9, 2)))


@pytest.mark.parametrize(
    ("factor", "offset", "dtype"),
    [(1, 1e6, np.float32), (1e-6, 0, np.float32), (1e-3, 1e5, np.float64), (1e-60, 0, np.float64)],
)
@pytest.mark.parametrize(("count", "columns"), [(2000, 3), (20_000, 30)])
def test_offset_and_scale_change_nothing(factor, offset, dtype, count, columns):
    points, classes = make_blobs(count, columns, centers=5, cluster_std=0.5, random_state=4)
    centred = KMeans(5, random_state=0).fit(points)
    moved = KMeans(5, random_state=0).fit((points * factor + offset).astype(dtype))
    assert adjusted_rand_score(classes, moved.labels_) == 1
    assert moved.inertia_ / factor**2 == pytest.approx(centred.inertia_, rel=0.01)


def test_more_float32_rows_in_one_cluster_than_float32_can_count():
    points = np.full((2**24 + 1001, 1), 0.1, np.float32)
    points[::2], points[-1] = 0.3, 1e4
    fitted = KMeans(2, init=[[0], [1e4]]).fit(points)
    assert_array_equal(fitted.cluster_centers_.ravel(), np.float32([0.2, 1e4]))
    assert fitted.inertia_ == pytest.approx(0.01 * (len(points) - 1), rel=1e-6)


@pytest.mark.parametrize("max_iter", [1, 300])
def test_a_centre_that_no_row_is_near_is_moved(max_iter):
    points = make_blobs(500, 2, centers=3, random_state=0)[0]
    fitted = KMeans(3, init=[points[0], points[1], [1e6, 1e6]], max_iter=max_iter).fit(points)
    assert np.bincount(fitted.labels_, minlength=3).all()
    assert_array_equal(fitted.labels_, fitted.predict(points))
    errors = cdist(points, fitted.cluster_centers_, "sqeuclidean").min(axis=1)
    assert fitted.inertia_ == pytest.approx(errors.sum())


@pytest.mark.parametrize("count", [50, 20_000])
def test_one_cluster_and_a_constant_column(count):
    points = np.column_stack([np.arange(count), np.full(count, 7.0)])
    assert_allclose(KMeans(1).fit(points).cluster_centers_, [points.mean(axis=0)])
    assert KMeans(1).fit(points[:, 1:]).inertia_ == 0


def test_as_many_clusters_as_rows():
    points = np.random.default_rng(0).normal(size=(70, 2))
    assert sorted(KMeans(70).fit_predict(points)) == list(range(70))


def test_nearly_every_weight_is_zero():
    points, weights = np.random.default_rng(0).normal(size=(50_000, 2)), np.zeros(50_000)
    weights[[7, 30_000, 44_444]] = 1
    assert KMeans(3, random_state=0).fit(points, sample_weight=weights).inertia_ == 0


def test_input_sorted_by_class():
    points, classes = make_blobs(60_000, 6, centers=30, shuffle=False, random_state=0)
    labels = KMeans(30, random_state=0).fit_predict(da.from_array(points, chunks=(2000, 6)))
    assert adjusted_rand_score(classes, labels.compute()) > 0.99


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_wide_sparse_rows_are_never_made_dense():
    shape = (20_000, 262_144)
    matrix = sp.random_array(shape, density=4e-5, format="csr", dtype=np.float32, rng=0)
    assert peak_bytes(lambda: KMeans(50, random_state=0, max_iter=3).fit(matrix)) < 2**30
