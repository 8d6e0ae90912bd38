import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import metrics
from sklearn.datasets import make_blobs

import daskcluster
from daskcluster.engine.inputs import aligned, as_rows
from daskcluster.errors import InputError
from daskcluster.metrics.dispersion import cluster_sums

X, Y = make_blobs(900, 5, centers=4, cluster_std=3, random_state=0)
SCORES = ["calinski_harabasz_score", "davies_bouldin_score"]


@pytest.mark.parametrize("name", SCORES)
@pytest.mark.parametrize(
    "convert",
    [np.asarray, sp.csr_matrix, lambda x: x + 1e7, lambda x: da.from_array(x, ((0, 1, 899), 5))],
)
def test_matches_scikit_learn_without_the_unassigned(name, convert):
    labels = np.where(np.arange(900) < 50, -1, Y)
    expected = getattr(metrics, name)(X[50:], Y[50:])
    assert getattr(daskcluster, name)(convert(X), labels) == pytest.approx(expected)


@pytest.mark.parametrize("name", SCORES)
def test_on_a_cluster(client, name):
    found = getattr(daskcluster, name)(da.from_array(X, (250, 5)), da.from_array(Y, 400))
    assert found == pytest.approx(getattr(metrics, name)(X, Y))


@pytest.mark.parametrize("name", SCORES)
def test_one_cluster_is_refused(name):
    with pytest.raises(InputError, match="at least 2 clusters"):
        getattr(daskcluster, name)(X, Y * 0)


@pytest.mark.parametrize("convert", [np.asarray, sp.csr_matrix])
def test_weighted_sums(convert):
    rows = as_rows(convert([[1.0, 0], [0, 2], [5, 5], [3, 0]]), [2, 1, 9, 0.5])
    labels = aligned(np.array([0, 0, -1, 2], np.int32), rows.sizes, "labels")
    sums, weights = cluster_sums(rows, labels, 3)
    assert sums.tolist() == [[2, 2], [0, 0], [1.5, 0]]
    assert weights.tolist() == [3, 0, 0.5]
