import tracemalloc

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition
from sklearn.datasets import load_iris, make_blobs

from daskcluster import IncrementalPCA
from daskcluster.decomposition.spread import EXACT_COLUMNS

ATTRIBUTES = [
    "components_",
    "explained_variance_",
    "explained_variance_ratio_",
    "singular_values_",
    "mean_",
    "noise_variance_",
    "n_components_",
]


def correlated(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, columns)) @ rng.normal(size=(columns, columns)) + 3


def exact(data, count=None, **options):
    return decomposition.PCA(count, svd_solver="full", **options).fit(data.astype(np.float64))


def assert_same_model(ours, theirs, tolerance=1e-8):
    for name in ATTRIBUTES:
        assert_allclose(
            getattr(ours, name), getattr(theirs, name), tolerance, tolerance, True, name
        )


@pytest.mark.parametrize("chunk", [None, 1300])
def test_published_variances(chunk):
    centres = [[3, 3, 3], [0, 0, 0], [1, 1, 1], [2, 2, 2]]
    data, _ = make_blobs(
        10000, 3, centers=centres, cluster_std=[0.2, 0.1, 0.2, 0.2], random_state=9
    )
    data = da.from_array(data, (chunk, 3)) if chunk else data
    pca = IncrementalPCA(2).fit(data)
    assert_allclose(pca.explained_variance_ratio_, [0.98318212, 0.00850037], atol=1e-8)
    assert_allclose(pca.explained_variance_, [3.78521638, 0.03272613], atol=1e-8)
    assert IncrementalPCA(0.95).fit(data).n_components_ == 1


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("wanted", [None, 2, 0.99])
def test_iris_as_in_scikit_learn(wanted, whiten):
    data = load_iris().data
    ours, theirs = (
        IncrementalPCA(wanted, whiten=whiten).fit(data),
        exact(data, wanted, whiten=whiten),
    )
    assert_same_model(ours, theirs)
    reduced = theirs.transform(data)
    assert_allclose(ours.transform(data), reduced, atol=1e-9)
    assert_allclose(ours.inverse_transform(reduced), theirs.inverse_transform(reduced))
    assert_allclose(ours.var_, data.var(axis=0))
    assert ours.n_samples_seen_ == 150
    assert_allclose(ours.get_precision(), exact(data, wanted).get_precision())


@settings(max_examples=25)
@given(st.lists(st.integers(0, 40), max_size=12), st.sampled_from([6, 30, 90]))
def test_any_blocks_or_batches_give_the_exact_result(cuts, columns):
    data = correlated(40, columns)
    sizes = tuple(np.diff([0, *sorted(cuts), 40]).tolist())
    assert_same_model(IncrementalPCA(4).fit(da.from_array(data, (sizes, 5))), exact(data, 4))
    batched = IncrementalPCA(4)
    for batch in filter(len, np.split(data, sorted(cuts))):
        assert len(batched.partial_fit(batch).components_) == min(4, batched.n_samples_seen_)
    assert_same_model(batched, exact(data, 4))


def test_unknown_chunk_sizes_stay_lazy():
    data = correlated(300, 5)
    lazy = da.from_array(data, (70, 5))
    pca = IncrementalPCA(2).fit(lazy[lazy[:, 0] > 3])
    kept = data[data[:, 0] > 3]
    reduced = pca.transform(lazy[lazy[:, 0] > 3])
    assert isinstance(reduced, da.Array)
    assert_allclose(reduced.compute(), exact(kept, 2).transform(kept), atol=1e-9)
    assert pca.inverse_transform(reduced).compute().shape == kept.shape


def test_a_cluster_gives_the_same_bits_as_threads(request):
    data = da.from_array(correlated(3000, 20).astype(np.float32), (250, 20))
    on_threads = IncrementalPCA(3).fit(data)
    request.getfixturevalue("client")
    assert_array_equal(IncrementalPCA(3).fit(data).components_, on_threads.components_)


@pytest.mark.parametrize(
    ("offset", "scale", "dtype"),
    [(1e6, 1, "f4"), (0, 1e-6, "f4"), (0, 1e-25, "f4"), (0, 1e25, "f4"), (1e5, 1e-3, "f8")],
)
def test_offset_and_scale_cost_no_precision(offset, scale, dtype):
    data = (correlated(20_000, 8) * scale + offset).astype(dtype)
    centred = data.astype(np.float64) - offset
    ours, theirs = IncrementalPCA(3).fit(data), exact(centred, 3)
    assert_allclose(ours.explained_variance_, theirs.explained_variance_, rtol=1e-5)
    assert_allclose(ours.components_, theirs.components_, atol=1e-5)
    assert_allclose(ours.transform(data), theirs.transform(centred), atol=1e-3 * scale)


def test_faint_components_of_float32_data_are_exact():
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(rng.normal(size=(10, 10)))[0]
    data = (rng.normal(size=(5000, 10)) * np.logspace(0, -4, 10) @ rotation).astype(np.float32)
    variance = IncrementalPCA().fit(data).explained_variance_
    assert_allclose(variance, exact(data).explained_variance_, rtol=1e-6)


@pytest.mark.parametrize("rows", [3, 50])
def test_constant_and_repeated_columns(rows):
    column = np.random.default_rng(0).normal(size=rows)
    data = np.column_stack([column, column, np.full(rows, 0.1), np.zeros(rows)])
    pca = IncrementalPCA(whiten=True).fit(data)
    assert (pca.explained_variance_ >= 0).all()
    assert_allclose(pca.components_ @ pca.components_.T, np.eye(min(rows, 4)), atol=1e-12)
    assert_allclose(pca.transform(data)[:, 1:], 0, atol=1e-9)
    assert_array_equal(IncrementalPCA(0.9).fit(data[:, 2:]).explained_variance_ratio_, [0])


def test_narrow_sparse_data_is_exact_even_with_an_offset_column():
    data = sp.random(400, 30, density=0.1, random_state=0).toarray()
    data[:, 0] = np.random.default_rng(0).normal(1e7, 1, 400)
    ours = IncrementalPCA(3).fit(sp.csr_array(data))
    assert_same_model(ours, exact(data, 3), 1e-6)
    assert_allclose(ours.transform(sp.csr_array(data)), ours.transform(data), atol=1e-6)


def wide_groups(rows, columns):
    """Sparse rows in four groups of unequal strength, each with its own 30 columns."""
    rng = np.random.default_rng(0)
    groups = rng.integers(0, 4, rows)
    own = groups[:, None] * 30 + np.arange(30)
    indices = np.hstack([own, np.sort(rng.integers(120, columns, (rows, 10)))])
    values = np.hstack([np.repeat(groups[:, None] + 2.0, 30, 1), rng.normal(size=(rows, 10))])
    return sp.csr_matrix(
        (values.ravel(), indices.ravel(), np.arange(rows + 1) * 40), (rows, columns)
    )


def leading_variances(sparse, count):
    gram = (sparse @ sparse.T).toarray()
    gram += gram.mean() - gram.mean(axis=0) - gram.mean(axis=1)[:, None]
    return np.linalg.eigvalsh(gram)[::-1][:count] / (len(gram) - 1)


def test_wide_sparse_data_is_never_densified():
    data = wide_groups(2000, 100_000)
    IncrementalPCA(3).fit(data[:20])  # Compiling takes memory too.
    tracemalloc.start()
    pca = IncrementalPCA(3).fit(data)
    reduced = pca.transform(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 100_000 * 8 / 10
    assert_allclose(pca.explained_variance_, leading_variances(data, 3), rtol=1e-6)
    assert_allclose(reduced.var(axis=0, ddof=1), pca.explained_variance_, rtol=1e-6)


def test_a_fraction_of_wide_data_grows_the_rank_until_it_is_reached():
    data = sp.random(150, EXACT_COLUMNS + 1, density=0.01, random_state=0, format="csr")
    assert IncrementalPCA(0.7).fit(data).n_components_ == exact(data.toarray(), 0.7).n_components_


@pytest.mark.parametrize("dense", [False, True])
def test_wide_batches_keep_a_small_sketch(dense):
    data = wide_groups(400, EXACT_COLUMNS + 1)
    pca = IncrementalPCA(3)
    for start in range(0, 400, 100):
        batch = data[start : start + 100]
        pca.partial_fit(batch.toarray() if dense else batch)
    assert len(pca._fit.spread.root) == 16
    assert_allclose(pca.explained_variance_, leading_variances(data, 3), rtol=1e-3)
    with pytest.raises(ValueError, match="as a count, or use fit"):
        IncrementalPCA(0.5).partial_fit(data)


def test_a_fit_takes_little_memory_and_leaves_its_input_alone():
    data = correlated(100_000, 40).astype(np.float32)
    data.flags.writeable = False
    IncrementalPCA(5).fit(data[:100])
    tracemalloc.start()
    IncrementalPCA(5).fit(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.nbytes / 2


@pytest.mark.parametrize(
    ("wanted", "message"),
    [(0, "count of 1 or more"), (1.5, "fraction"), ("mle", "not valid"), (7, "6 or fewer")],
)
def test_impossible_component_counts_are_refused(wanted, message):
    with pytest.raises(ValueError, match=message):
        IncrementalPCA(wanted).fit(correlated(20, 6))


def test_inverse_transform_refuses_another_width():
    with pytest.raises(ValueError, match="rows of 2 columns"):
        IncrementalPCA(2).fit(correlated(20, 6)).inverse_transform(np.ones((3, 6)))
