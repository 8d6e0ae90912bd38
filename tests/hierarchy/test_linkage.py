import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from dask.array import from_array
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score

from daskcluster import AgglomerativeClustering
from daskcluster.cluster.hierarchy_linkage import Leaves, check_linkage, cut_linkage, link
from daskcluster.errors import InputError
from daskcluster.kernels.linkage import METHODS

rng = np.random.default_rng(0)


def linked(points, method, metric="euclidean", weights=None):
    weights = np.ones(points.shape[0]) if weights is None else weights
    return link(Leaves(points, weights, metric, {}), method)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(2, 1), (300, 3), (1100, 3), (1100, 30)])
def test_matches_scipy(method, shape):
    points = np.random.default_rng(0).normal(size=shape) + 1e5
    np.testing.assert_allclose(linked(points, method), hierarchy.linkage(points, method), 1e-7)


@pytest.mark.parametrize(
    "metric", ["cosine", "cityblock", "correlation", "chebyshev", "seuclidean", "mahalanobis"]
)
def test_metrics_match_scipy(metric):
    points = np.random.default_rng(0).normal(size=(1050, 6)) * np.arange(1, 7)
    model = AgglomerativeClustering(9, linkage="average", metric=metric).fit(points)
    np.testing.assert_allclose(model.linkage_matrix_, hierarchy.linkage(points, "average", metric))
    np.testing.assert_array_equal(model.predict(points), model.labels_)


@pytest.mark.parametrize(
    ("method", "metric"), [("ward", "euclidean"), ("average", "cosine"), ("single", "cityblock")]
)
def test_sparse_rows_match_scipy(method, metric):
    rows = sp.random(1050, 40, 0.5, "csr", rng=0)
    expected = hierarchy.linkage(rows.toarray(), method, metric)
    np.testing.assert_allclose(linked(rows, method, metric), expected)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("columns", [2, 30])
def test_weights_count_as_repeats(method, columns):
    points, repeats = rng.normal(size=(60, columns)), rng.integers(1, 6, 60)
    expected = hierarchy.linkage(points.repeat(repeats, axis=0), method)[-59:, 2]
    tree = linked(points, method, weights=repeats.astype(float))
    assert hierarchy.is_valid_linkage(tree)
    np.testing.assert_allclose(tree[:, 2], expected)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("copies", "columns"), [(100, 2), (400, 2), (400, 30)])
def test_copies_of_three_points_give_three_clusters(method, copies, columns):
    points = np.tile(rng.normal(size=(3, columns)), (copies, 1))
    model = AgglomerativeClustering(5, linkage=method).fit(points)
    assert model.n_clusters_ == 3
    assert model.labels_.tolist() == [0, 1, 2] * copies


@pytest.mark.parametrize("method", METHODS)
def test_cuts_of_a_grid_full_of_ties_have_k_clusters_largest_first(method):
    tree = linked(np.indices((35, 35)).reshape(2, -1).T.astype(float), method)
    for k in (1, 2, 17, 1225):
        sizes = np.bincount(cut_linkage(tree, k, None))
        assert len(sizes) == k
        assert (np.diff(sizes) <= 0).all()


@pytest.mark.parametrize("method", ["ward", "centroid"])
def test_a_cut_by_distance_is_scipys(method):
    tree = linked(rng.normal(size=(200, 2)), method)
    expected = hierarchy.fcluster(tree, tree[-9, 2], "distance")
    assert adjusted_rand_score(cut_linkage(tree, None, tree[-9, 2]), expected) == 1


@pytest.mark.parametrize("chunk", [42, 10])
def test_published_complete_linkage(shared_data, chunk):
    seeds = pd.read_csv(shared_data / "tables/seeds.csv")[1::5]
    points = from_array(seeds.iloc[:, :7].to_numpy(), chunks=(chunk, 7))
    model = AgglomerativeClustering(None, linkage="complete", distance_threshold=6).fit(points)
    table = pd.crosstab(model.labels_.compute(), seeds.iloc[:, -1].to_numpy())
    assert sorted(table.to_numpy().tolist()) == [[0, 0, 14], [0, 11, 0], [14, 3, 0]]


@pytest.mark.parametrize(
    ("method", "metric", "message"),
    [
        ("ward", "cosine", "Euclidean distance alone"),
        ("median", "manhattan", "Euclidean distance alone"),
        ("wart", "euclidean", "Did you mean 'ward'"),
        ("single", "euclid", "Did you mean 'euclidean'"),
    ],
)
def test_bad_pairs_are_refused(method, metric, message):
    with pytest.raises(InputError, match=message):
        check_linkage(method, metric)
