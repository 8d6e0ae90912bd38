import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning

from daskcluster import FactorAnalysis


def with_factors(rows, columns, count=3):
    rng = np.random.default_rng(0)
    data = rng.normal(size=(rows, count)) @ rng.normal(size=(count, columns))
    return data + rng.normal(size=(rows, columns)) * rng.uniform(0.5, 1.5, columns) + 10


@pytest.mark.parametrize("rotation", [None, "varimax", "quartimax"])
@pytest.mark.parametrize("shape", [(500, 12), (30, 50), (400, 100)])
def test_as_in_scikit_learn_from_the_same_start(shape, rotation):
    data = with_factors(*shape)
    options = {"rotation": rotation, "noise_variance_init": data.var(axis=0), "tol": 1e-3}
    theirs = decomposition.FactorAnalysis(3, svd_method="lapack", **options).fit(data)
    ours = FactorAnalysis(3, **options).fit(da.from_array(data, (17, -1)))
    signs = np.sign((ours.components_ * theirs.components_).sum(axis=1))
    assert_allclose(ours.components_ * signs[:, None], theirs.components_, atol=1e-3)
    assert_allclose(ours.noise_variance_, theirs.noise_variance_, rtol=1e-3)
    assert_allclose(ours.transform(data) * signs, theirs.transform(data), atol=1e-3)
    assert ours.loglike_[-1] == pytest.approx(theirs.loglike_[-1])


def test_scores_are_the_model_s_log_density():
    data = with_factors(200, 6)
    model = FactorAnalysis(2).fit(data)
    expected = multivariate_normal(model.mean_, model.get_covariance()).logpdf(data)
    assert_allclose(model.score_samples(data), expected)
    assert model.score(da.from_array(data, (50, 6))) == pytest.approx(expected.mean())
    assert model.loglike_[-1] == pytest.approx(expected.sum())
    assert_allclose(model.get_precision(), np.linalg.inv(model.get_covariance()))


def test_units_and_offsets_do_not_change_the_scores():
    data = with_factors(300, 8)
    plain = FactorAnalysis(3).fit_transform(data)
    assert_allclose(FactorAnalysis(3).fit_transform(data * 1e-9), plain, atol=1e-6)
    mixed = FactorAnalysis(3).fit_transform(data * np.logspace(-3, 6, 8) + 1e5)
    assert_allclose(np.abs(mixed), np.abs(plain), atol=1e-5)


def test_a_constant_column_has_no_loading():
    data = with_factors(300, 8)
    padded = np.column_stack([data, np.full(300, 0.1)])
    model = FactorAnalysis(3).fit(padded)
    assert_allclose(model.components_[:, -1], 0, atol=1e-12)
    assert_allclose(model.transform(padded), FactorAnalysis(3).fit_transform(data), atol=1e-6)


def test_running_out_of_iterations_warns():
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        assert FactorAnalysis(3, max_iter=2).fit(with_factors(100, 8)).n_iter_ == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rotation": "promax"}, "'varimax'"),
        ({"n_components": 0.5}, "count of 0 or more"),
        ({"noise_variance_init": [1, 1]}, "8 positive values"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        FactorAnalysis(**options).fit(with_factors(20, 8))


def test_too_wide_data_is_refused_before_it_is_read():
    with pytest.raises(ValueError, match="at most 4,096 columns"):
        FactorAnalysis(2).fit(da.zeros((10**7, 5000), chunks=(10**6, -1)))
