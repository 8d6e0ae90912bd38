import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.extmath import svd_flip

from daskcluster import TruncatedSVD
from daskcluster.decomposition.svd import project, randomized_svd
from daskcluster.engine.inputs import as_rows
from daskcluster.engine.rows import Rows
from daskcluster.errors import InputError

SHAPES = {"very tall": (900, 120), "tall": (300, 120), "wide": (120, 400)}


def decaying(shape, dtype=np.float64):
    matrix = sp.random(*shape, 0.2, format="csr", random_state=0)
    return (matrix @ sp.diags(0.85 ** np.arange(shape[1]) + 1e-5)).astype(dtype)


def chunked(matrix, chunks):
    return da.from_array(matrix, chunks=(chunks, -1), asarray=False)


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("sparse", [True, False])
@pytest.mark.parametrize("centred", [True, False])
def test_matches_the_exact_svd(shape, dtype, sparse, centred):
    matrix = decaying(shape, dtype)
    dense = matrix.toarray()
    mean = dense.mean(axis=0, dtype=np.float64) if centred else None
    left, values, right = np.linalg.svd(dense - (mean if centred else np.float64(0)), False)
    _, right = svd_flip(left, right, u_based_decision=False)
    rows = as_rows(chunked(matrix if sparse else dense, (2, 0, shape[0] - 2)))
    found, components = randomized_svd(rows, 25, 0, mean=mean)
    assert components.dtype == dtype
    assert_allclose(found, values[:25], rtol=1e-4)
    assert_allclose(components, right[:25], atol=1e-3)


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize("scale", [0, 1e-12, 1, 1e12])
def test_low_rank_at_any_scale_gives_orthonormal_components(shape, scale):
    matrix = decaying(shape, np.float32)[np.arange(shape[0]) % 3] * scale
    values, components = randomized_svd(Rows.of(matrix), 8, 0)
    exact = np.linalg.svd(matrix.toarray().astype(float), compute_uv=False)[:8]
    assert_allclose(values, exact, atol=1e-5 * exact[0])
    assert_allclose(components @ components.T, np.eye(8), atol=1e-5)


def test_a_large_mean_costs_no_precision():
    small = np.random.default_rng(0).normal(size=(500, 40)) * 0.8 ** np.arange(40)
    rows = (small + 1e5).astype(np.float32)
    mean = rows.mean(axis=0, dtype=np.float64)
    values, _ = randomized_svd(Rows.of(rows), 5, 0, mean=mean)
    assert_allclose(values, np.linalg.svd(rows - mean, compute_uv=False)[:5], rtol=1e-4)


@pytest.mark.parametrize("rank", [1, 16, 33])
@pytest.mark.parametrize("types", ["ff", "fd", "df"])
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_project_is_the_product(rank, types, index_type):
    block = decaying((50, 70), types[0])
    block.indices, block.indptr = block.indices.astype(index_type), block.indptr.astype(index_type)
    components = np.random.default_rng(0).normal(size=(rank, 70)).astype(types[1])
    assert_allclose(project(block, components), block @ components.T, atol=1e-5)


def test_estimator_matches_scikit_learn():
    matrix = decaying((300, 120))
    ours, theirs = TruncatedSVD(10), decomposition.TruncatedSVD(10, algorithm="arpack")
    points = ours.fit_transform(matrix)
    assert_allclose(points, theirs.fit_transform(matrix), atol=1e-6)
    assert_allclose(ours.inverse_transform(points), theirs.inverse_transform(points), atol=1e-6)
    for name in ("singular_values_", "explained_variance_", "explained_variance_ratio_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-6)


def test_a_flat_spectrum_is_caught_as_well_as_by_scikit_learn(documents):
    matrix, _ = documents(1500, 10)
    ours = TruncatedSVD(40).fit(matrix)
    theirs = decomposition.TruncatedSVD(40, random_state=0).fit(matrix)
    assert ours.explained_variance_.sum() >= theirs.explained_variance_.sum()


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_a_cluster_gives_the_same_bits_and_a_lazy_result(shape, request):
    matrix = decaying(shape)
    on_threads = TruncatedSVD(5).fit(chunked(matrix, 100))
    request.getfixturevalue("client")
    on_cluster = TruncatedSVD(5)
    points = on_cluster.fit_transform(chunked(matrix, 100))
    assert_array_equal(on_cluster.components_, on_threads.components_)
    assert_allclose(points.compute(), matrix @ on_threads.components_.T, atol=1e-12)


@pytest.mark.parametrize(
    "parameters", [{"n_components": 0}, {"n_components": 21}, {"n_iter": -1}, {"algorithm": "x"}]
)
def test_bad_parameters_are_refused(parameters):
    with pytest.raises(InputError, match=next(iter(parameters))):
        TruncatedSVD(**parameters).fit(decaying((30, 20)))


@parametrize_with_checks([TruncatedSVD(n_components=1)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
