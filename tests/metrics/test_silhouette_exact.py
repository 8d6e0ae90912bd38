import tracemalloc

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

from daskcluster import silhouette_samples, silhouette_score
from daskcluster.errors import InputError
from daskcluster.metrics.silhouette import mean_silhouette

X, Y = make_blobs(700, 5, centers=4, cluster_std=3, random_state=0)
EXPECTED = metrics.silhouette_samples(X, Y)


def by_definition(points, labels, metric="euclidean"):
    return metrics.silhouette_samples(cdist(points, points, metric), labels, metric="precomputed")


@pytest.mark.parametrize("chunk", [600, 130])
@pytest.mark.parametrize(("k", "value"), [(3, 0.60094204), (4, 0.63755644), (5, 0.56289711)])
def test_published_values(k, value, chunk):
    points, _ = make_blobs(n_samples=600, n_features=2, centers=4, random_state=1)
    labels = KMeans(k, n_init=30, tol=0, random_state=0).fit_predict(points)
    lazy = da.from_array(points, chunks=(chunk, 2))
    assert silhouette_score(lazy, labels) == pytest.approx(value, abs=1e-8)
    if positive := {3: 595, 5: 600}.get(k):
        assert (silhouette_samples(lazy, labels) > 0).sum().compute() == positive


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "sqeuclidean"])
@pytest.mark.parametrize("convert", [np.asarray, sp.csr_matrix, np.float32])
def test_matches_scikit_learn(metric, convert):
    expected = metrics.silhouette_samples(X, Y, metric=metric)
    found = silhouette_samples(convert(X), Y, metric=metric)
    np.testing.assert_allclose(found, expected, atol=1e-6 if convert is np.float32 else 1e-10)


@pytest.mark.parametrize(
    ("metric", "options"),
    [("correlation", {}), ("seuclidean", {}), ("mahalanobis", {}), ("minkowski", {"p": 3})],
)
def test_scipy_metrics(metric, options):
    expected = metrics.silhouette_score(X, Y, metric=metric, **options)
    assert silhouette_score(X, Y, metric=metric, **options) == pytest.approx(expected)


def test_precomputed():
    found = silhouette_samples(cdist(X, X), Y, metric="precomputed")
    np.testing.assert_allclose(found, EXPECTED)


def test_empty_blocks_unknown_sizes_and_text_labels():
    lazy = da.from_array(X, chunks=((0, 3, 397, 0, 300), (2, 3)))
    scores = silhouette_samples(lazy[lazy[:, 0] < np.inf], da.from_array(Y.astype(str), chunks=99))
    assert isinstance(scores, da.Array)
    np.testing.assert_allclose(scores.compute(), EXPECTED)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_on_a_cluster(client, metric):
    points, labels = make_blobs(2500, 3, random_state=0)
    lazy = da.from_array(points, chunks=(900, 3))
    expected = metrics.silhouette_samples(points, labels, metric=metric)
    assert silhouette_score(lazy, labels, metric=metric) == pytest.approx(expected.mean())
    found = silhouette_samples(lazy, labels, metric=metric).compute()
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "cityblock"])
def test_unassigned_rows_are_left_out(metric):
    kept = np.arange(700) % 5 > 0
    scores = silhouette_samples(X, np.where(kept, Y, -1), metric=metric)
    expected = metrics.silhouette_samples(X[kept], Y[kept], metric=metric)
    assert np.isnan(scores[~kept]).all()
    np.testing.assert_allclose(scores[kept], expected)
    missing = np.where(kept, Y, np.nan)
    assert silhouette_score(X, missing, metric=metric) == pytest.approx(expected.mean())


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_lone_row_a_zero_row_and_equal_rows(metric):
    points, labels = np.vstack([X, np.zeros(5)]), np.append(Y, 0)
    labels[0] = 9
    scores = silhouette_samples(points, labels, metric=metric)
    assert scores[0] == 0
    expected = metrics.silhouette_samples(points, labels, metric=metric)
    np.testing.assert_allclose(scores, expected, atol=1e-10)
    assert not silhouette_samples(np.tile(X[0], (700, 1)), Y, metric=metric).any()


@pytest.mark.parametrize(
    "change",
    [
        lambda x, y: (x + 1e6).astype(np.float32),
        lambda x, y: (x * 1e-25).astype(np.float32),
        lambda x, y: x * 1e60,
        lambda x, y: x * 1e-3 + 1e9 * (y % 2)[:, None],
        lambda x, y: x[np.arange(len(x)) % 7],
    ],
)
def test_offsets_scales_and_duplicates_cost_no_digits(change):
    points, labels = make_blobs(2100, 4, centers=4, cluster_std=2, random_state=0)
    points = change(points, labels)
    found = silhouette_samples(points, labels)
    np.testing.assert_allclose(found, by_definition(points, labels), atol=1e-5)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_weights_count_as_repeats(metric):
    repeats = np.arange(700) % 4
    expected = metrics.silhouette_score(X.repeat(repeats, 0), Y.repeat(repeats), metric=metric)
    assert mean_silhouette(X, Y, metric, repeats.astype(float)) == pytest.approx(expected)
    light = mean_silhouette(X, Y, metric, np.full(700, 1e-4))
    assert light == pytest.approx(metrics.silhouette_score(X, Y, metric=metric))


def test_wide_sparse_rows_in_many_clusters_stay_sparse():
    rng = np.random.default_rng(0)
    cells = np.arange(900).repeat(30), rng.integers(0, 2000, 27_000) * 131
    rows = sp.csr_matrix((rng.random(27_000), cells), (900, 262_144))
    labels = np.arange(900) % 300
    found = silhouette_score(rows, labels, metric="cosine")
    assert found == pytest.approx(metrics.silhouette_score(rows, labels, metric="cosine"))
    tracemalloc.start()
    silhouette_score(rows, labels, metric="cosine")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # Dense sums would take 630 MB.


@pytest.mark.parametrize(
    ("data", "labels", "options", "message"),
    [
        (X, Y[1:], {}, "699 rows and the data has 700"),
        (X, Y * 0, {}, "at least 2 clusters"),
        (X, Y * 0 - 1, {}, "there are none"),
        (X, np.arange(700), {}, "cluster of its own"),
        (X * np.nan, Y, {}, "NaN"),
        (X, Y, {"metric": "cosin"}, "Did you mean 'cosine'"),
        (X, Y, {"metric": "precomputed"}, "square matrix"),
        (X @ X.T, Y, {"metric": "precomputed"}, "1 - similarity"),
        (X * 0, Y, {"metric": "correlation"}, "undefined for some rows"),
        (sp.csr_matrix(X), Y, {"metric": "chebyshev"}, "needs dense rows"),
        (X, Y, {"sample_size": 0.5}, "number of rows"),
        (X, Y, {"samples": 5}, "takes no samples"),
    ],
)
def test_refusals(data, labels, options, message):
    with pytest.raises(InputError, match=message):
        silhouette_score(data, labels, **options)


def test_an_exact_job_that_cannot_finish_is_refused():
    with pytest.raises(InputError, match="sample_size"):
        silhouette_score(np.zeros((2_000_001, 1), np.float32), np.arange(2_000_001) % 2)
