"""`KMeans` and `vq` as users of scikit-learn, dask-ml and SciPy expect them."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.cluster.vq
import scipy.sparse as sp
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from daskcluster import KMeans, vq
from daskcluster.errors import InputError

BLOBS, CLASSES = make_blobs(1200, 5, centers=4, random_state=3)
RANDOM_START = "Weighted and repeated rows draw different seeds, as in scikit-learn's KMeans."


@parametrize_with_checks(
    [KMeans(3)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": RANDOM_START,
        "check_sample_weight_equivalence_on_sparse_data": RANDOM_START,
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("columns", "k"), [(2, 7), (40, 50)])
@pytest.mark.parametrize("max_iter", [1, 4, 20, 300])
def test_a_given_start_makes_exactly_lloyds_iterations(columns, k, max_iter):
    rng = np.random.default_rng(0)
    points, weights = rng.normal(size=(3000, columns)), rng.random(3000)
    settings = {"init": points[:k], "max_iter": max_iter, "tol": 0, "n_init": 1}
    ours = KMeans(k, **settings).fit(points, sample_weight=weights)
    theirs = sklearn.cluster.KMeans(k, **settings).fit(points, sample_weight=weights)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-12)
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-12)
    assert ours.n_iter_ == theirs.n_iter_ == len(ours.cluster_centers_history_)
    assert ours.converged_ == (ours.n_iter_ < max_iter)
    assert (np.diff(ours.inertia_history_) <= 1e-9).all()
    assert_allclose(ours.transform(points), theirs.transform(points), atol=1e-6)
    assert ours.score(points[:99]) == pytest.approx(theirs.score(points[:99]))


def test_a_larger_tolerance_stops_sooner():
    points = np.random.default_rng(0).random((20_000, 8))
    fits = [
        KMeans(9, init="k-means||", tol=tol, random_state=0).fit(points) for tol in (1e-2, 1e-4, 0)
    ]
    assert fits[0].n_iter_ < fits[1].n_iter_ < fits[2].n_iter_
    history = fits[1].inertia_history_
    assert (-np.diff(history)[:-1] >= 1e-4 * history[1:-1]).all()


@pytest.mark.parametrize("init", ["auto", "k-means++", "k-means||", "random"])
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("count", [600, 12_000])
def test_every_start_finds_plain_blobs(init, layout, count):
    points, classes = make_blobs(count, 5, centers=3, random_state=3)
    labels = KMeans(3, init=init, random_state=0).fit_predict(layout(points))
    assert adjusted_rand_score(classes, labels) == 1


def test_more_starts_are_no_worse():
    points = np.random.default_rng(0).random((500, 2))
    one, many = (KMeans(20, init="random", n_init=n, random_state=0).fit(points) for n in (1, 20))
    assert many.inertia_ < one.inertia_


def test_a_callable_gives_the_start():
    fitted = KMeans(4, init=lambda X, k, random_state: X[:k], max_iter=1).fit(BLOBS)
    assert_array_equal(fitted.labels_, KMeans(4, init=BLOBS[:4], max_iter=1).fit_predict(BLOBS))


def test_weights_count_as_copies():
    copies = np.random.default_rng(0).integers(0, 4, len(BLOBS))
    weighted = KMeans(6, init=BLOBS[:6]).fit(BLOBS, sample_weight=copies)
    repeated = KMeans(6, init=BLOBS[:6]).fit(BLOBS.repeat(copies, axis=0))
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_)
    assert weighted.inertia_ == pytest.approx(repeated.inertia_)


@pytest.mark.parametrize("count", [1500, 15_000])
def test_cosine_ignores_length(count):
    points, classes = make_blobs(count, 20, centers=5, random_state=0)
    points *= np.random.default_rng(0).lognormal(0, 3, (count, 1))
    fitted = KMeans(5, metric="cosine", random_state=0).fit(points)
    distances = cdist(points, fitted.cluster_centers_, "cosine")
    assert adjusted_rand_score(classes, fitted.labels_) == 1
    assert_allclose(np.linalg.norm(fitted.cluster_centers_, axis=1), 1)
    assert_allclose(fitted.transform(points), distances, atol=1e-12)
    assert fitted.inertia_ == pytest.approx(distances.min(axis=1).sum())


def test_frames_and_arrow_vectors_are_accepted():
    expected = KMeans(4, random_state=0).fit_predict(BLOBS)
    fitted = KMeans(4, random_state=0).fit(pd.DataFrame(BLOBS, columns=list("abcde")))
    assert_array_equal(fitted.labels_, expected)
    assert list(fitted.feature_names_in_) == list("abcde")
    assert_array_equal(KMeans(4, random_state=0).fit_predict(pa.array(list(BLOBS))), expected)


def test_dask_in_gives_lazy_dask_out():
    lazy = da.from_array(BLOBS, chunks=(500, 2))
    fitted = KMeans(4, random_state=0).fit(lazy)
    results = fitted.labels_, fitted.predict(lazy), fitted.transform(lazy)
    assert all(isinstance(result, da.Array) for result in results)
    labels, predicted, distances = da.compute(*results)
    assert_array_equal(labels, predicted)
    assert_allclose(distances, cdist(BLOBS, fitted.cluster_centers_))
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).labels_.compute(), labels)


def test_partial_fit_keeps_the_mean_of_all_batches():
    model = KMeans(4, random_state=0)
    for batch in np.array_split(BLOBS, 5):
        model.partial_fit(batch)
    labels = model.predict(BLOBS)
    assert_allclose(model.cluster_centers_, [BLOBS[labels == c].mean(axis=0) for c in range(4)])
    assert_array_equal(model.labels_, labels[-240:])


def test_partial_fit_recovers_from_a_first_batch_of_copies():
    with pytest.warns(UserWarning, match="Found 1 clusters"):
        model = KMeans(4, random_state=0).partial_fit(BLOBS[[0] * 10])
    assert adjusted_rand_score(CLASSES, model.partial_fit(BLOBS).labels_) == 1


def test_pipeline_and_grid_search():
    pipeline = make_pipeline(StandardScaler(), KMeans(random_state=0))
    grid = {"kmeans__n_clusters": [2, 4, 6]}
    search = GridSearchCV(pipeline, grid, scoring="adjusted_rand_score").fit(BLOBS, CLASSES)
    assert search.best_params_ == {"kmeans__n_clusters": 4}
    frame = search.best_estimator_.set_output(transform="pandas").fit_transform(BLOBS)
    assert list(frame.columns) == ["kmeans0", "kmeans1", "kmeans2", "kmeans3"]


@pytest.mark.parametrize("wrapper", ["Incremental", "ParallelPostFit"])
def test_dask_ml_wrappers(wrapper):
    import dask_ml.wrappers

    lazy = da.from_array(BLOBS, chunks=(300, 5))
    wrapped = getattr(dask_ml.wrappers, wrapper)(KMeans(4, random_state=0)).fit(lazy)
    assert adjusted_rand_score(CLASSES, wrapped.predict(lazy).compute()) == 1
    assert wrapped.transform(lazy).compute().shape == (len(BLOBS), 4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_clusters": 0}, "n_clusters is 0"),
        ({"n_clusters": 2.5}, "whole number"),
        ({"n_init": "many"}, "n_init"),
        ({"tol": -1}, "tol"),
        ({"init": "kmeans++"}, "Did you mean 'k-means"),
        ({"init": BLOBS[:3]}, "Give 8 finite centres of 5 features"),
        ({"metric": "cosin"}, "Did you mean 'cosine'"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        KMeans(**settings).fit(BLOBS)


@pytest.mark.parametrize("points", [BLOBS, BLOBS.astype(np.float32), BLOBS[:, 0]])
@pytest.mark.parametrize("lazy", [False, True])
def test_vq_matches_scipy(points, lazy):
    codes, distances = vq(da.from_array(points, chunks=500) if lazy else points, points[:9])
    assert isinstance(codes, da.Array if lazy else np.ndarray)
    expected = scipy.cluster.vq.vq(points.astype(float), points[:9].astype(float))
    assert_array_equal(codes, expected[0])
    assert_allclose(distances, expected[1], atol=1e-5)
    assert distances.dtype == points.dtype


@pytest.mark.parametrize("dtype", [np.int16, np.float32, np.float64])
def test_many_tiles_in_column_order_give_the_results_of_plain_rows(dtype):
    rows = np.random.default_rng(0).integers(0, 99, (90_001, 7)).astype(dtype, order="F")
    plain = np.ascontiguousarray(rows, np.float32 if dtype == np.float32 else np.float64)
    model, expected = (KMeans(5, random_state=0).fit(given) for given in (rows, plain))
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    assert_array_equal(model.predict(rows), expected.labels_)
    assert_allclose(model.transform(rows), cdist(plain, model.cluster_centers_), rtol=1e-5)
