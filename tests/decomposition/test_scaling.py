import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import vq
from sklearn import preprocessing

from daskcluster import StandardScaler, whiten
from daskcluster.decomposition.moments import scatter_moments
from daskcluster.engine.inputs import as_rows

DATA = np.random.default_rng(0).normal([0, 5, -300], [1, 0.01, 40], (60, 3))
WEIGHTS = np.random.default_rng(1).integers(0, 4, 60).astype(float)


@pytest.mark.parametrize("with_mean", [False, True])
@pytest.mark.parametrize("with_std", [False, True])
def test_as_in_scikit_learn(with_mean, with_std):
    ours = StandardScaler(with_mean=with_mean, with_std=with_std).fit(DATA)
    theirs = preprocessing.StandardScaler(with_mean=with_mean, with_std=with_std).fit(DATA)
    for name in ("mean_", "var_", "scale_", "n_samples_seen_"):
        assert getattr(ours, name) == pytest.approx(getattr(theirs, name))
    assert_allclose(ours.transform(DATA), theirs.transform(DATA), atol=1e-10)
    assert_allclose(ours.inverse_transform(ours.transform(DATA)), DATA)


@settings(max_examples=20)
@given(st.lists(st.integers(0, 60), max_size=12), st.booleans())
def test_weighted_moments_for_any_blocks(cuts, sparse):
    data = np.where(DATA > 0, DATA, 0) if sparse else DATA
    lazy = da.from_array(data, (tuple(np.diff([0, *sorted(cuts), 60]).tolist()), 3))
    lazy = lazy.map_blocks(sp.csr_matrix) if sparse else lazy
    covariance = np.cov(data.T, aweights=WEIGHTS, ddof=0)
    scaler = StandardScaler(with_mean=False).fit(lazy, sample_weight=WEIGHTS)
    assert_allclose(scaler.mean_, np.average(data, axis=0, weights=WEIGHTS))
    assert_allclose(scaler.var_, covariance.diagonal())
    moments = scatter_moments(as_rows(lazy, WEIGHTS))
    assert_allclose(moments.scatter / moments.weight, covariance, atol=1e-12)


def test_batches_add_up_and_fit_starts_afresh():
    scaler = StandardScaler().fit(DATA + 9).fit(DATA[:1]).partial_fit(DATA[1:])
    assert_allclose(scaler.var_, DATA.var(axis=0))
    assert scaler.n_samples_seen_ == 60


def test_a_tiny_spread_on_a_large_offset():
    data = np.random.default_rng(0).normal(1e5, 1e-3, (50_000, 3))
    assert_allclose(StandardScaler().fit(data).var_, (data - 1e5).var(axis=0), rtol=1e-7)


def test_more_float32_rows_than_float32_can_count():
    data = np.full((2**24 + 2**20, 1), 0.1, np.float32)
    data[-(2**20) :] = 1
    scaler = StandardScaler().fit(data)
    assert scaler.n_samples_seen_ == len(data)
    assert_allclose(scaler.mean_, (16 * float(np.float32(0.1)) + 1) / 17, rtol=1e-9)


def test_a_constant_column_is_not_divided():
    data = np.column_stack([np.full(60, 0.1), [0.3, 0.1 + 0.2] * 30, np.zeros(60)])
    scaler = StandardScaler().fit(da.from_array(data, (7, 3)))
    assert_array_equal(scaler.scale_, 1)
    assert_allclose(scaler.transform(data), 0, atol=1e-15)
    with pytest.warns(RuntimeWarning, match="standard deviation zero"):
        assert_array_equal(whiten(data), data)


def test_sparse_input_stays_sparse():
    data = sp.random(50, 8, density=0.3, random_state=0, format="csr")
    expected = preprocessing.StandardScaler(with_mean=False).fit_transform(data)
    assert_allclose(
        StandardScaler(with_mean=False).fit_transform(data).toarray(), expected.toarray()
    )
    with pytest.raises(ValueError, match="with_mean=False"):
        StandardScaler().fit(data)


def test_values_that_overflow_when_squared_are_refused():
    with pytest.raises(ValueError, match="Scale or drop them"):
        StandardScaler().fit(DATA * 1e200)


@pytest.mark.parametrize("wrap", [list, pd.Series, lambda values: da.from_array(values, 3)])
def test_published_whiten_values(wrap):
    whitened = np.asarray(whiten(wrap([4, 3, 2, 3, 1, 1, 2, 0, 1, 4])))
    assert whitened.shape == (10,)
    assert_allclose(whitened[:3], [3.07692308, 2.30769231, 1.53846154])


def test_whiten_as_in_scipy(client):
    assert_allclose(whiten(DATA), vq.whiten(DATA))
    assert_allclose(whiten(da.from_array(DATA, (11, 2))).compute(), vq.whiten(DATA))
    assert whiten(DATA.astype(np.float32)).dtype == np.float32
