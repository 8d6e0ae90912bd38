import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.cluster import hierarchy
from sklearn.datasets import make_blobs
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.metrics import adjusted_rand_score

from daskcluster.cluster.hierarchy import fit_hierarchy, nearest_leaf
from daskcluster.engine.inputs import as_rows
from daskcluster.errors import InputError
from daskcluster.kernels.linkage import METHODS

X, Y = make_blobs([3000, 1500, 400, 100], 6, cluster_std=0.5, shuffle=False, random_state=0)


def fit(data, k=4, weights=None, **settings):
    """Return the hierarchy, and each row's leaf and cluster."""
    settings = {"method": "ward", "metric": "euclidean", "cut_distance": None, **settings}
    tree = fit_hierarchy(as_rows(data, weights), k=k, seed=0, **settings)
    leaves = np.concatenate(tree.leaf_of_row.gather())
    return tree, leaves, tree.leaf_clusters[leaves]


def documents(count):
    """Four topics of 100 terms each, under 200 terms that all share."""
    rng, topics = np.random.default_rng(0), np.arange(count) % 4
    own = 200 + 100 * topics[:, None] + rng.integers(0, 100, (count, 10))
    terms = np.hstack([own, rng.integers(0, 200, (count, 20))])
    counts = sp.csr_matrix((np.ones(terms.size), (np.arange(count).repeat(30), terms.ravel())))
    return TfidfTransformer().fit_transform(counts).astype(np.float32), topics


@pytest.mark.parametrize(
    ("method", "metric"),
    [*((method, "euclidean") for method in METHODS), ("average", "cosine"), ("complete", "l1")],
)
def test_finds_the_blobs_and_places_rows_again(method, metric):
    tree, leaves, labels = fit(X, method=method, metric=metric, max_leaves=200)
    assert not tree.exact
    assert labels.tolist() == Y.tolist()
    assert hierarchy.is_valid_linkage(tree.linkage)
    np.testing.assert_array_equal(nearest_leaf(X, tree.leaf_index), leaves)
    np.testing.assert_array_equal(tree.leaf_weights, np.bincount(leaves))


def test_ward_heights_are_those_of_the_rows():
    tree, _, _ = fit(X[::3], max_leaves=100)
    expected = hierarchy.linkage(X[::3], "ward")[-4:, 2]
    np.testing.assert_allclose(tree.linkage[-3:, 2], expected[1:])
    assert tree.linkage[-4, 2] < tree.cut_height < expected[1]


@pytest.mark.parametrize(("method", "metric"), [("average", "cosine"), ("average", "euclidean")])
def test_average_heights_are_close_to_those_of_the_rows(method, metric):
    points, _ = make_blobs(2000, 50, centers=4, cluster_std=6, random_state=0)
    tree, _, _ = fit(points, method=method, metric=metric, max_leaves=100)
    expected = hierarchy.linkage(points, method, metric)[-3:, 2]
    np.testing.assert_allclose(tree.linkage[-3:, 2], expected, rtol=0.02)


def test_a_far_cluster_of_12_rows_among_a_million_is_found():
    points = np.random.default_rng(0).random((1_000_000, 2), np.float32)
    points[777:789] += 5
    _, _, labels = fit(points, 2, method="average", max_leaves=500)
    assert np.flatnonzero(labels).tolist() == list(range(777, 789))


@pytest.mark.parametrize("distinct", [1, 2, 3])
def test_fewer_distinct_rows_than_k(distinct):
    points = np.zeros((40_000, 2))
    points[1:distinct] = np.eye(2)[: distinct - 1]
    tree, _, labels = fit(points, 5)
    assert len(tree.leaves) == len(set(labels)) == distinct


@pytest.mark.parametrize("max_leaves", [None, 100])
def test_rows_without_weight_shape_nothing_but_get_a_cluster(max_leaves):
    points = np.vstack([X[::5], X[-1] * 50])
    weights = np.append(np.arange(1000) % 3, 0)
    tree, leaves, labels = fit(points, weights=weights, max_leaves=max_leaves)
    assert adjusted_rand_score(labels[:-1], Y[::5]) == 1
    assert tree.leaf_weights.sum() == weights.sum()
    np.testing.assert_array_equal(nearest_leaf(points, tree.leaf_index), leaves)


def test_chunking_and_scheduler_change_nothing(client):
    tree, leaves, _ = fit(X, max_leaves=200)
    lazy, lazy_leaves, _ = fit(da.from_array(X, ((0, 7, 3000, 1993), 6)), max_leaves=200)
    np.testing.assert_array_equal(lazy_leaves, leaves)
    np.testing.assert_allclose(lazy.linkage, tree.linkage)


@pytest.mark.parametrize("max_leaves", [None, 100])
@pytest.mark.parametrize(
    ("method", "metric", "topics"),
    [("ward", "euclidean", False), ("average", "cosine", False), ("complete", "cosine", True)],
)
def test_documents(method, metric, topics, max_leaves):
    rows, truth = documents(1200)
    tree, _, labels = fit(rows, method=method, metric=metric, topics=topics, max_leaves=max_leaves)
    assert adjusted_rand_score(truth, labels) > 0.85
    np.testing.assert_array_equal(tree.leaf_clusters[nearest_leaf(rows, tree.leaf_index)], labels)


def test_topics_of_a_few_documents_and_of_one_repeated():
    rows, _ = documents(4)
    for picks in [0, 1, 0, 1, 0, 2], [0, 0, 0]:
        _, _, labels = fit(rows[picks], 3, method="average", metric="cosine", topics=True)
        assert labels.tolist() == picks


@pytest.mark.parametrize(
    ("corpus", "method", "least"),
    [("bbc", "average", 0.75), ("bbc", "complete", 0.55), ("stackoverflow", "average", 0.45)],
)
def test_real_corpora_give_no_giant_cluster(shared_data, corpus, method, least):
    table = pd.read_parquet(shared_data / f"text/{corpus}.parquet")
    vectorizer = TfidfVectorizer(
        stop_words="english", sublinear_tf=True, min_df=3, dtype=np.float32
    )
    rows, k = vectorizer.fit_transform(table.text), table.label.nunique()
    _, _, labels = fit(rows, k, method=method, metric="cosine", topics=True)
    assert adjusted_rand_score(table.label, labels) > least
    assert np.bincount(labels).max() < 0.4 * len(labels)


def test_ward_on_birch1(shared_data):
    table = pd.read_parquet(shared_data / "points/birch1.parquet")
    _, _, labels = fit(table.iloc[:, :2].to_numpy(float), 100)
    assert adjusted_rand_score(table.iloc[:, -1], labels) > 0.81


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"k": 5001}, "5,000 usable rows"),
        ({"k": None}, "either"),
        ({"k": 80, "max_leaves": 100}, "at most 50"),
        ({"k": None, "cut_distance": 0.01, "max_leaves": 100}, "finer than"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(InputError, match=message):
        fit(X, **settings)


def test_exact_jobs_that_cannot_finish_are_refused():
    with pytest.raises(InputError, match="limited to 200,000"):
        fit(np.zeros((200_001, 1)), max_leaves=10**6)
    with pytest.raises(InputError, match="GB of distances"):
        fit(np.zeros((200_000, 1)), method="average", max_leaves=10**6)
