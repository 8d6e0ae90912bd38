import dask.array as da
import numpy as np
import pytest
from scipy.cluster.hierarchy import dendrogram, fcluster
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from daskcluster import AgglomerativeClustering
from daskcluster.errors import InputError

X, _ = make_blobs(400, 3, centers=5, cluster_std=2, random_state=0)


@parametrize_with_checks([AgglomerativeClustering()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("linkage", ["ward", "complete", "average", "single"])
def test_matches_scikit_learn(linkage):
    settings = {"n_clusters": 6, "linkage": linkage, "compute_distances": True}
    theirs = cluster.AgglomerativeClustering(**settings).fit(X)
    ours = AgglomerativeClustering(**settings).fit(X)
    assert ours.exact_
    assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    np.testing.assert_array_equal(ours.children_, np.sort(theirs.children_, axis=1))
    np.testing.assert_allclose(ours.distances_, theirs.distances_)


def test_a_merge_at_the_threshold_is_not_made():
    model = AgglomerativeClustering(None, linkage="single", distance_threshold=2)
    assert model.fit_predict([[0], [1], [3]]).tolist() == [0, 0, 1]


def test_precomputed_distances():
    expected = AgglomerativeClustering(4, linkage="average").fit(X)
    model = AgglomerativeClustering(4, linkage="average", metric="precomputed").fit(cdist(X, X))
    np.testing.assert_array_equal(model.labels_, expected.labels_)
    np.testing.assert_array_equal(model.predict(cdist(X + 1, X)), expected.predict(X + 1))


@pytest.mark.parametrize("max_leaves", [None, 50])
def test_scipy_draws_and_cuts_the_tree_again(max_leaves):
    model = AgglomerativeClustering(2, max_leaves=max_leaves).fit(X)
    drawn_leaves = dendrogram(model.linkage_matrix_, no_plot=True)["leaves"]
    assert sorted(drawn_leaves) == np.unique(model.leaf_labels_).tolist()
    again = fcluster(model.linkage_matrix_, 7, "maxclust")[model.leaf_labels_]
    assert adjusted_rand_score(again, model.set_params(n_clusters=7).fit_predict(X)) == 1


def test_new_rows_follow_their_nearest_leaf_even_if_the_input_changes():
    points, new = X.copy(), X[::-1] + 0.7
    model = AgglomerativeClustering(5).fit(points)
    points[:] = 0
    np.testing.assert_array_equal(model.predict(new), model.labels_[cdist(new, X).argmin(axis=1)])


def test_dask_in_gives_dask_out(client):
    lazy = da.from_array(X, ((0, 150, 250), 3))
    model = AgglomerativeClustering(5).fit(lazy[lazy[:, 0] < np.inf])
    expected = AgglomerativeClustering(5).fit_predict(X)
    np.testing.assert_array_equal(model.labels_.compute(), expected)
    np.testing.assert_array_equal(model.predict(lazy).compute(), expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"distance_threshold": 1}, "exactly one"),
        ({"n_clusters": 2.5}, "whole number"),
        ({"n_clusters": 401}, "400 usable rows"),
        ({"n_clusters": None, "distance_threshold": np.nan}, "0 or more"),
        ({"metric": "cosine"}, "Euclidean distance alone"),
        ({"metric": "precomputed", "linkage": "single"}, "square matrix"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(InputError, match=message):
        AgglomerativeClustering(**settings).fit(X)
