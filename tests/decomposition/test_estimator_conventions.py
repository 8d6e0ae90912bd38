"""The scaler and the decompositions, wherever scikit-learn's own are used."""

import pickle
import subprocess
import sys

import dask.array as da
import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from daskcluster import FactorAnalysis, IncrementalPCA, StandardScaler

IRIS = load_iris(as_frame=True)
DATA = IRIS.data.to_numpy()
each_estimator = pytest.mark.parametrize(
    "estimator", [StandardScaler(), IncrementalPCA(2), FactorAnalysis(2)], ids=repr
)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [StandardScaler(), StandardScaler(with_mean=False), IncrementalPCA(), FactorAnalysis()],
    ids=repr,
)
def test_scikit_learn_s_own_checks(estimator):
    check_estimator(estimator)


@each_estimator
def test_every_kind_of_input_gives_the_same_result(estimator):
    import dask.dataframe as dd

    expected = clone(estimator).fit_transform(DATA)
    for data in (IRIS.data, pa.table(IRIS.data), pa.array(DATA.tolist())):
        assert_allclose(clone(estimator).fit_transform(data), expected, atol=1e-9)
    lazy = clone(estimator).fit_transform(dd.from_pandas(IRIS.data, npartitions=4))
    assert_allclose(lazy.compute(), expected, atol=1e-9)


@each_estimator
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_values_that_are_not_finite_are_refused(estimator, bad):
    data = DATA.astype(np.float32)
    data[101, 2] = bad
    with pytest.raises(ValueError, match="Drop or fill"):
        clone(estimator).fit(da.from_array(data, (70, 4)))


@each_estimator
def test_pickle_and_named_output(estimator):
    fitted = clone(estimator).set_output(transform="pandas").fit(IRIS.data)
    result = pickle.loads(pickle.dumps(fitted)).transform(IRIS.data)
    assert_array_equal(result, fitted.transform(IRIS.data))
    assert list(result.columns) == list(fitted.get_feature_names_out())


@pytest.mark.parametrize("reducer", [IncrementalPCA(), FactorAnalysis()], ids=repr)
def test_grid_search_over_a_pipeline(reducer):
    pipeline = make_pipeline(StandardScaler(), reducer, LogisticRegression())
    parameter = f"{pipeline.steps[1][0]}__n_components"
    search = GridSearchCV(pipeline, {parameter: [1, 3]}, cv=3).fit(IRIS.data, IRIS.target)
    assert search.best_score_ > 0.9


@each_estimator
def test_dask_ml_s_wrappers(estimator):
    from dask_ml.wrappers import Incremental, ParallelPostFit

    lazy, expected = da.from_array(DATA, (40, 4)), clone(estimator).fit_transform(DATA)
    assert_allclose(
        ParallelPostFit(clone(estimator)).fit(DATA).transform(lazy), expected, atol=1e-9
    )
    if hasattr(estimator, "partial_fit"):
        # Incremental insists on a scorer, even for a transformer.
        assert_allclose(
            Incremental(estimator, scoring="r2").fit(lazy).transform(lazy), expected, atol=1e-9
        )


def test_the_plain_functions_load_without_scikit_learn():
    modules = ", ".join(
        f"daskcluster.decomposition.{name}" for name in ("pca", "factors", "whiten")
    )
    code = f"import sys, {modules}; sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
