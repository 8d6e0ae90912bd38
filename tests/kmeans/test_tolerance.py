"""With an `init` that scikit-learn has, `tol` stops the fit where scikit-learn's does."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal

from daskcluster import KMeans


def make_rows(row_count):
    return np.random.default_rng(0).random((row_count, 6))


def assert_matches_scikit_learn(rows, weights=None, convert=lambda rows: rows, **settings):
    actual = KMeans(9, **settings).fit(convert(rows), sample_weight=weights)
    expected = sklearn.cluster.KMeans(9, **settings).fit(rows, sample_weight=weights)
    assert actual.n_iter_ == expected.n_iter_
    assert_array_equal(actual.labels_, expected.labels_)
    assert_allclose(actual.cluster_centers_, expected.cluster_centers_, atol=1e-10)


@pytest.mark.parametrize("row_count", [2_000, 20_000])  # Below and above the small-input limit.
@pytest.mark.parametrize("tol", [1e-1, 1e-2, 1e-4])
def test_given_centres(row_count, tol):
    rows = make_rows(row_count)
    assert_matches_scikit_learn(rows, init=rows[:9], tol=tol)


@pytest.mark.parametrize("convert", [sp.csr_matrix, lambda rows: da.from_array(rows, (5_000, -1))])
def test_sparse_and_dask_input_with_a_callable(convert):
    rows = make_rows(12_000)
    assert_matches_scikit_learn(
        rows, convert=convert, init=lambda X, k, random_state: X[:k].copy(), n_init=1, tol=1e-3
    )


def test_the_variance_ignores_sample_weights():
    rows = make_rows(12_000)
    rows[-3_000:] *= 3
    weights = np.where(np.arange(len(rows)) < 9_000, 1, 1e-6)
    assert_matches_scikit_learn(rows, weights, init=rows[:9], tol=1e-3)


@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("row_count", [2_000, 20_000])
def test_random_initialisations_stop_at_the_first_small_shift(init, row_count):
    rows, tol = make_rows(row_count), 1e-3
    model = KMeans(9, init=init, n_init=1, tol=tol, random_state=0).fit(rows)
    shifts = np.square(np.diff(model.cluster_centers_history_, axis=0)).sum(axis=(1, 2))
    assert shifts[-1] <= tol * rows.var(axis=0).mean() < shifts[:-1].min()


def test_the_cosine_tolerance_is_independent_of_row_lengths():
    rows = make_rows(2_000) - 0.5
    model = KMeans(9, init=rows[:9], metric="cosine", tol=1e-2)
    assert model.fit(rows).n_iter_ == model.fit(rows * 1024).n_iter_ > 2
