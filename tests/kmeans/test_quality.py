"""The default fit reaches published results and the best known optima."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, load_iris, make_blobs
from sklearn.preprocessing import scale

from daskcluster import KMeans
from daskcluster.cluster.fit import fit_matrix

SEEDS = range(10)


@pytest.fixture(params=["one block", "several blocks"])
def blocked(request):
    if request.param == "one block":
        return np.asarray
    return lambda points: da.from_array(points, chunks=(47, -1))


@pytest.mark.parametrize(
    ("name", "prepare", "expected"),
    [
        ("seeds", np.asarray, [(68, 9, 0), (0, 1, 60), (2, 60, 10)]),
        ("fish", scale, [(0, 0, 0, 13), (33, 0, 1, 0), (0, 17, 0, 0), (1, 0, 19, 1)]),
    ],
)
def test_published_crosstabs(shared_data, blocked, name, prepare, expected):
    table = pd.read_csv(shared_data / "tables" / f"{name}.csv")
    points = blocked(prepare(table.select_dtypes("number")))
    classes = table.select_dtypes(exclude="number").iloc[:, 0]
    for seed in SEEDS:
        labels = np.asarray(KMeans(len(expected), random_state=seed).fit_predict(points))
        assert sorted(map(tuple, pd.crosstab(labels, classes).to_numpy())) == sorted(expected)


def test_best_optimum_of_overlapping_blobs(blocked):
    points = blocked(make_blobs(n_samples=600, n_features=2, centers=4, random_state=1)[0])
    for seed in SEEDS:
        assert KMeans(4, random_state=seed).fit(points).inertia_ == pytest.approx(
            1125.262, abs=1e-3
        )


@pytest.mark.parametrize(("load", "k"), [(load_iris, 3), (load_iris, 8), (load_digits, 20)])
def test_one_fit_is_as_good_as_ten_of_scikit_learn(load, k):
    points = load().data
    theirs = sklearn.cluster.KMeans(k, n_init=10, random_state=0).fit(points)
    assert KMeans(k, random_state=0).fit(points).inertia_ <= theirs.inertia_ * (1 + 1e-9)


def clusters_found(points, classes, centres):
    """Count true clusters whose mean and nearest centre are each other's nearest."""
    means = pd.DataFrame(points).groupby(classes).mean().to_numpy()
    distances = cdist(means, centres)
    return (distances.argmin(axis=0)[distances.argmin(axis=1)] == np.arange(len(means))).sum()


@pytest.mark.parametrize("name", ["s1", "s3", "a1", "a3", "unbalance", "birch1"])
def test_every_true_cluster_of_the_public_point_sets(shared_data, name):
    table = pd.read_parquet(shared_data / "points" / f"{name}.parquet")
    points, classes = table.iloc[:, :2].to_numpy(float), table.iloc[:, -1].to_numpy()
    k = len(set(classes))
    for seed in SEEDS:
        centres = KMeans(k, random_state=seed).fit(points).cluster_centers_
        assert clusters_found(points, classes, centres) == k


@pytest.mark.parametrize("count", [6000, 40_000])
def test_the_search_mends_what_seeding_misses(count):
    grid = [(x, y) for x in range(8) for y in range(8)]
    points, classes = make_blobs(count, centers=grid, cluster_std=0.22, random_state=0)
    found = {
        effort: [
            clusters_found(points, classes, fit_matrix(points, 64, seed=seed, effort=effort)[0])
            for seed in range(4)
        ]
        for effort in (0, 1)
    }
    assert min(found[0]) < 64
    assert min(found[1]) == 64


def test_a_few_heavy_rows_are_not_lost_to_sampling():
    points, weights = np.random.default_rng(0).random((100_000, 3)), np.ones(100_000)
    weights[:5] = 1e9
    centres = fit_matrix(points, 5, weights=weights)[0]
    assert cdist(points[:5], centres).min(axis=1).max() < 1e-3


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_momentum_nears_the_end_of_long_slopes_and_never_raises_the_inertia(metric):
    rows = np.random.default_rng(0).normal(size=(40_000, 20)).astype(np.float32)
    model = KMeans(60, metric=metric, random_state=0).fit(rows)
    assert (np.diff([*model.inertia_history_, model.inertia_]) <= 0).all()
    end = KMeans(60, metric=metric, init=model.cluster_centers_, tol=0).fit(rows)
    assert model.inertia_ < end.inertia_ * 1.002
