import tracemalloc

import dask.array as da
import numpy as np
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

from daskcluster.cluster import topics
from daskcluster.cluster.fit import fit_matrix
from daskcluster.cluster.sparse_start import centres_from_labels, lsa_embedding, sparse_start
from daskcluster.engine.blocks import Blocks
from daskcluster.engine.inputs import as_rows
from daskcluster.engine.rows import stack
from daskcluster.text.rules import command_rules
from daskcluster.text.tfidf import fit_tfidf
from tests.published import SIX_SENTENCES

METRICS = ["euclidean", "cosine"]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("count", "k"), [(60, 2), (2000, 12), (3000, 70)])
def test_finds_planted_topics_in_sorted_input(documents, metric, count, k):
    matrix, truth = documents(count, k, length=60)
    assert adjusted_rand_score(truth, fit_matrix(matrix, k, metric=metric)[1]) > 0.9


def test_six_sentences():
    matrix = TfidfVectorizer(stop_words="english").fit_transform(SIX_SENTENCES)
    assert adjusted_rand_score([0, 0, 1, 1, 0, 1], fit_matrix(matrix, 2, metric="cosine")[1]) == 1


def test_the_start_does_not_depend_on_the_chunks(documents):
    matrix, _ = documents(800, 5)
    lazy = da.from_array(matrix, chunks=((1, 0, 500, 299), -1), asarray=False)
    whole, cut = (sparse_start(as_rows(data), 5, "cosine", 3) for data in (matrix, lazy))
    assert_array_equal(whole, cut)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("distinct", "k"), [(3, 5), (12, 20), (12, 12), (1, 2)])
def test_copies_give_one_cluster_each(documents, metric, distinct, k):
    matrix = documents(distinct, distinct)[0][np.arange(100 * distinct) % distinct]
    centres, _, inertia = fit_matrix(matrix, k, metric=metric)
    assert (len(centres), inertia) == (distinct, 0)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("linked", [0, 2])
def test_rows_that_share_almost_no_term_still_fill_k_clusters(metric, linked):
    matrix = sp.eye(300, format="lil")
    matrix[:linked, 0] = 1
    labels = fit_matrix(normalize(matrix.tocsr()), 7, metric=metric)[1]
    assert len(set(labels)) == 7


def test_rows_of_zeros_are_one_cluster():
    centres, _, inertia = fit_matrix(sp.csr_matrix((20, 5)), 2)
    assert (len(centres), inertia) == (1, 0)


def test_a_tiny_far_cluster_is_found():
    rng = np.random.default_rng(0)
    count = 400_000
    values, columns = rng.random(count), rng.integers(0, 30, count)
    values[:3], columns[:3] = 1000, 7
    matrix = sp.csr_matrix((values, columns, np.arange(count + 1)))
    for seed in range(3):
        assert sparse_start(as_rows(matrix), 4, "euclidean", seed).max() == pytest.approx(1000)


def test_a_table_stored_sparse_is_clustered_as_well_as_by_scikit_learn():
    matrix = sp.csr_matrix(load_digits().data)
    assert topics.as_documents(matrix) is None
    theirs = KMeans(10, n_init=3, random_state=0).fit(matrix)
    assert fit_matrix(matrix, 10)[2] <= theirs.inertia_ * 1.001


@pytest.mark.parametrize("metric", METRICS)
def test_wide_rows_are_never_made_dense(metric):
    matrix = sp.random(20_000, 262_144, 1e-4, "csr", np.float32, np.random.default_rng(0))
    tracemalloc.start()
    try:
        centres = fit_matrix(matrix, 50, metric=metric)[0]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(centres) == 50
    assert peak < 2**30  # Dense, the rows take 21 GB.


def test_the_embedding_keeps_the_leading_singular_values(documents):
    matrix, _ = documents(400, 4)
    exact = np.linalg.svd(matrix.toarray(), compute_uv=False)[:4]
    assert_allclose(np.linalg.norm(lsa_embedding(matrix, 4, 0), axis=0), exact, rtol=1e-3)


def test_centres_are_weighted_means():
    matrix = sp.csr_matrix([[3.0, 4], [0, 2], [6, 0]])
    labels, weights = np.array([0, 0, 1], np.int32), np.array([1.0, 3, 2])
    assert_allclose(
        centres_from_labels(matrix, labels, "euclidean", weights), [[0.75, 2.5], [6, 0]]
    )
    assert_allclose(
        centres_from_labels(matrix, labels, "cosine", weights), normalize([[0.6, 3.8], [1, 0]])
    )


def test_a_pass_compares_a_row_with_the_other_members(documents, monkeypatch):
    rows, truth = documents(200, 4)
    labels = np.where(np.arange(200) % 3, truth, np.arange(200) % 4).astype(np.int32)
    cosines = (rows @ rows.T).toarray() - np.eye(200)
    members = np.eye(4)[labels]
    scores = cosines @ members / np.sqrt(np.diag(members.T @ cosines @ members))
    monkeypatch.setattr(topics, "_MOST_PASSES", 1)
    assert_array_equal(topics.relabelled(rows, labels), scores.argmax(axis=1))


@pytest.mark.parametrize(
    ("name", "least"),
    [("bbc", 0.90), ("newsgroups", 0.50), ("stackoverflow", 0.58), ("chinese_news", 0.30)],
)
def test_real_corpora(shared_data, name, least):
    table = pq.read_table(shared_data / "text" / f"{name}.parquet")
    _, rows = fit_tfidf(Blocks.of([table["text"].combine_chunks()]), command_rules())
    truth = table["label"].to_pylist()
    labels = fit_matrix(stack(rows.blocks.gather()), len(set(truth)), metric="cosine")[1]
    assert adjusted_rand_score(truth, labels) >= least
