import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from daskcluster.cluster import sparse_centres, sparse_kernel
from daskcluster.cluster.fit import fit_kmeans
from daskcluster.engine.inputs import as_rows


def scattered(count=400, columns=60, seed=0):
    return sp.random(count, columns, 0.2, format="csr", random_state=seed)


def fitted(matrix, chunks, k, weights=None, **settings):
    rows = as_rows(da.from_array(matrix, chunks=(chunks, -1), asarray=False), weights)
    fit = fit_kmeans(rows, k, **settings)
    return fit, np.concatenate([labels for labels, _ in fit.assignment.gather()])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("k", [1, 33, 300, 1100])
@pytest.mark.parametrize("signed", [False, True])
def test_labels_and_distances_match_scipy(metric, dtype, k, signed):
    block, centres = scattered().astype(dtype), scattered(k, seed=1).toarray().astype(dtype)
    centres[:, ::3] *= -1
    if signed:
        block.data[::2] *= -1
    centres = normalize(centres) if metric == "cosine" else centres
    labels, distances = sparse_kernel.label(block, None, sparse_kernel.prepare(centres, metric))
    exact = cdist(block.toarray(), centres, metric)
    assert_allclose(distances, exact[np.arange(len(labels)), labels], atol=1e-9)
    assert_allclose(distances, exact.min(axis=1), atol=1e-5)


def test_bounds_skip_panels_and_ties_go_to_the_first_centre(documents, monkeypatch):
    block, _ = documents(640, 20)
    centres = np.vstack([block.toarray()] * 2)
    tried, keep_best = [], sparse_centres.keep_best

    def counted(*arguments):
        tried.append(len(arguments[3]))
        keep_best(*arguments)

    monkeypatch.setattr(sparse_centres, "keep_best", counted)
    labels, distances = sparse_kernel.label(block, None, sparse_kernel.prepare(centres, "cosine"))
    assert_array_equal(labels, np.arange(640))
    assert not distances.any()
    assert sum(tried) < 640 * 40 / 4


@pytest.mark.parametrize("k", [3, 140])
def test_unused_columns_change_nothing(k):
    block, centres = scattered(), scattered(k, seed=1)
    centres.data[centres.indices < 10] = 0

    def labelled(gap):
        rows, wide = (
            sp.csr_matrix((m.data, m.indices * gap, m.indptr), (m.shape[0], 60 * gap))
            for m in (block, centres)
        )
        return sparse_kernel.label(rows, None, sparse_kernel.prepare(wide.toarray(), "euclidean"))

    assert_allclose(labelled(4400), labelled(1))


@pytest.mark.parametrize("chunks", [400, (3, 0, 397), 37])
@pytest.mark.parametrize("weighted", [False, True])
def test_lloyd_matches_scikit_learn(chunks, weighted):
    matrix = scattered()
    weights = np.random.default_rng(0).integers(0, 4, 400) if weighted else None
    start = matrix[:7].toarray() / 4
    theirs = KMeans(7, init=start, max_iter=6, tol=0).fit(matrix, sample_weight=weights)
    fit, labels = fitted(matrix, chunks, 7, weights, init=start, max_iter=6, tol=0)
    assert_array_equal(labels, theirs.labels_)
    assert_allclose(fit.centres, theirs.cluster_centers_, atol=1e-12)
    assert fit.inertia == pytest.approx(theirs.inertia_)


def test_cosine_lloyd_matches_a_plain_loop():
    matrix = scattered()
    unit = normalize(matrix.toarray())
    centres, history = unit[:5], []
    for _ in range(4):
        labels = (unit @ centres.T).argmax(axis=1)
        centres = normalize(np.eye(5)[labels].T @ unit)
        history.append((1 - (unit * centres[labels]).sum(axis=1)).sum())
    fit, _ = fitted(matrix, 150, 5, metric="cosine", init=unit[:5], max_iter=4, tol=0)
    assert_allclose(fit.centres, centres, atol=1e-12)
    assert_allclose(fit.inertia_history, history)


def test_euclidean_history_ends_at_the_final_inertia():
    fit, _ = fitted(scattered(), 150, 5, init=scattered()[:5].toarray(), tol=0)
    assert fit.passes > 3
    assert fit.inertia_history[-1] == pytest.approx(fit.inertia)


@pytest.mark.parametrize(("offset", "scale"), [(1e4, 1), (0, 1e25), (0, 1e-25)])
def test_float32_keeps_its_labels_under_an_offset_or_scale(offset, scale):
    plain = scattered().toarray()
    rows = (np.column_stack([plain, np.full(400, offset)]) * scale).astype(np.float32)
    model = sparse_kernel.prepare(rows[:9], "euclidean")
    labels, _ = sparse_kernel.label(sp.csr_matrix(rows), None, model)
    assert_array_equal(labels, cdist(plain, plain[:9]).argmin(axis=1))


def test_a_cluster_gives_the_same_bits(documents, request):
    matrix, _ = documents(900, 6)
    on_threads, labels = fitted(matrix, 250, 6, metric="cosine")
    request.getfixturevalue("client")
    on_cluster, same = fitted(matrix, 250, 6, metric="cosine")
    assert_array_equal(on_cluster.centres, on_threads.centres)
    assert_array_equal(same, labels)
