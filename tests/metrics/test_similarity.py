import tracemalloc

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import pairwise

from daskcluster import cosine_similarity
from daskcluster.errors import InputError
from daskcluster.metrics import similarity
from tests.published import SIX_SENTENCES

rng = np.random.default_rng(0)
X = rng.normal(size=(130, 12)) * (rng.random((130, 12)) < 0.8)
X[3] = 0
Y = rng.normal(size=(70, 12))


def lazy(matrix):
    return da.from_array(matrix, chunks=(33, -1), asarray=False)


def computed(result):
    return result.compute() if isinstance(result, da.Array) else result


FORMS = [np.asarray, sp.csr_matrix, lazy, lambda x: lazy(sp.csr_matrix(x))]


@pytest.fixture
def small_tiles(monkeypatch):
    for name, size in ("_CHUNK_ROWS", 25), ("_TILE_ROWS", 16), ("_TILE_COLUMNS", 10):
        monkeypatch.setattr(similarity, name, size)


@pytest.mark.parametrize("convert", FORMS)
def test_published_clusters_of_the_cosine_matrix(convert):
    tfidf = TfidfVectorizer(stop_words="english").fit_transform(SIX_SENTENCES).toarray()
    labels = KMeans(2, random_state=0).fit_predict(computed(cosine_similarity(convert(tfidf))))
    assert np.flatnonzero(labels == labels[0]).tolist() == [0, 1, 4]


@pytest.mark.parametrize("convert", FORMS)
@pytest.mark.parametrize("other", [None, Y, sp.csr_matrix(Y)])
def test_matches_scikit_learn(convert, other, small_tiles):
    result = cosine_similarity(convert(X), other)
    assert isinstance(result, da.Array) == isinstance(convert(X), da.Array)
    np.testing.assert_allclose(computed(result), pairwise.cosine_similarity(X, other), atol=1e-12)


@pytest.mark.parametrize("convert", FORMS)
@pytest.mark.parametrize(("count", "own"), [(1, True), (7, False), (40, True), (500, False)])
def test_top_n_keeps_each_rows_highest(convert, count, own, small_tiles):
    expected = pairwise.cosine_similarity(X)
    if not own:
        np.fill_diagonal(expected, -np.inf)
    np.put_along_axis(expected, np.argsort(-expected, axis=1)[:, count:], 0, axis=1)
    found = computed(cosine_similarity(convert(X), top_n=count, include_self=own))
    assert sp.issparse(found)
    np.testing.assert_allclose(found.toarray(), np.nan_to_num(expected, neginf=0), atol=1e-12)


@pytest.mark.parametrize("convert", [np.asarray, lazy])
def test_ties_go_to_the_first_columns(convert, small_tiles):
    others = np.tile([[1.0, 1], [1, 1], [1, 1], [1, 1], [0, 1]], (12, 1))
    others[-1] = 1, 0
    found = computed(cosine_similarity(convert(np.array([[1.0, 0]])), others, top_n=4))
    assert found.indices.tolist() == [0, 1, 2, 59]


def test_a_huge_matrix_is_lazy_and_in_small_blocks():
    rows = da.ones((1_000_000, 4), chunks=(500_000, 4))
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        result = cosine_similarity(rows)
    assert result.shape == (1_000_000, 1_000_000)
    assert max(result.chunksize) <= 4096


def test_top_n_never_holds_the_matrix():
    rows = rng.random((12_000, 4))
    cosine_similarity(rows[:9], top_n=3)
    tracemalloc.start()
    with dask.config.set(num_workers=2):
        assert cosine_similarity(rows, top_n=3).nnz == 36_000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6  # The matrix is 1,150 MB.


def test_on_a_cluster_with_unknown_sizes(client):
    rows = lazy(X)[lazy(X)[:, 0] < np.inf]
    found = cosine_similarity(rows, Y, top_n=2).compute()
    np.testing.assert_allclose(found.toarray(), cosine_similarity(X, Y, top_n=2).toarray())


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((X, Y[:, :5]), {}, "12 columns and Y has 5"),
        ((X * np.nan,), {}, "NaN"),
        ((X[:0],), {}, "no rows"),
        ((X,), {"top_n": 0}, "1 or more"),
        ((X,), {"include_self": False}, "Give top_n"),
        ((np.ones((2_000_000, 1)),), {}, "top_n=10"),
    ],
)
def test_refusals(arguments, options, message):
    with pytest.raises(InputError, match=message):
        cosine_similarity(*arguments, **options)
