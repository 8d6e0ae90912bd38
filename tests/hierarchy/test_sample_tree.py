"""`children_`, `distances_` and `n_leaves_` index samples, also above the exact limit."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.cluster.hierarchy import cophenet, fcluster, is_valid_linkage
from scipy.spatial.distance import squareform
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from daskcluster import AgglomerativeClustering

X, _ = make_blobs([500, 200, 90, 1], 3, cluster_std=0.3, random_state=0)


def build_linkage(model):
    """Follow scikit-learn's example "Plot Hierarchical Clustering Dendrogram"."""
    sizes = [1] * len(model.labels_)
    for left, right in model.children_:
        sizes.append(sizes[left] + sizes[right])
    return np.column_stack([model.children_, model.distances_, sizes[len(model.labels_) :]])


@pytest.mark.parametrize("linkage", ["ward", "single", "average"])
@pytest.mark.parametrize("rows", [X, da.from_array(X, (300, 3))], ids=["numpy", "dask"])
def test_the_dendrogram_recipe_describes_samples(rows, linkage):
    model = AgglomerativeClustering(4, linkage=linkage, max_leaves=60).fit(rows)
    assert not model.exact_
    assert model.n_leaves_ == len(X)
    tree = build_linkage(model)
    is_valid_linkage(tree, throw=True)
    assert tree[-1, 3] == len(X)
    assert adjusted_rand_score(fcluster(tree, 4, "maxclust"), np.asarray(model.labels_)) == 1
    leaves = np.asarray(model.leaf_labels_)
    expected = squareform(cophenet(model.linkage_matrix_))[np.ix_(leaves, leaves)]
    assert_array_equal(squareform(cophenet(tree)), expected)


def test_a_second_fit_replaces_the_tree():
    model = AgglomerativeClustering(max_leaves=60)
    assert not hasattr(model, "children_")
    for row_count in (700, 40, 2):
        model.fit(X[:row_count])
        assert model.children_.shape == (row_count - 1, 2)
        assert model.distances_.shape == (row_count - 1,)
