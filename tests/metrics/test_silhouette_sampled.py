import dask.array as da
import numpy as np
import pytest
from sklearn import metrics
from sklearn.datasets import make_blobs

from daskcluster import silhouette_score
from daskcluster.engine.inputs import aligned, as_rows
from daskcluster.metrics.silhouette import (
    QUANTILE_LEVELS,
    estimate_silhouette,
    mean_silhouette,
    silhouette_interval,
)
from daskcluster.metrics.silhouette_sampled import sampled_scores

BALANCED = make_blobs(3000, 2, centers=5, cluster_std=1.5, random_state=0)
UNBALANCED = make_blobs([2700, 250, 40, 10], 8, cluster_std=[4, 2, 1, 1], random_state=0)


def estimate(points, labels, k, weights=None, metric="euclidean"):
    rows = as_rows(points, weights)
    ids = aligned(labels.astype(np.int32), rows.sizes, "labels")
    return estimate_silhouette(rows, ids, k, metric=metric, seed=0)


@pytest.mark.parametrize(
    ("data", "metric"), [(BALANCED, "euclidean"), (UNBALANCED, "euclidean"), (UNBALANCED, "cosine")]
)
def test_interval_covers_and_is_narrower_than_a_uniform_samples_spread(data, metric):
    points, labels = data
    exact = metrics.silhouette_score(points, labels, metric=metric)
    found = [
        silhouette_interval(points, labels, metric=metric, sample_size=400, random_state=seed)
        for seed in range(200)
    ]
    assert np.mean([each.low <= exact <= each.high for each in found]) >= 0.93
    draws = [np.random.default_rng(seed).choice(3000, 400, replace=False) for seed in range(200)]
    uniform = [mean_silhouette(points[draw], labels[draw], metric) for draw in draws]
    spread = np.ptp(np.quantile(uniform, [0.025, 0.975]))
    assert np.mean([each.high - each.low for each in found]) < spread


def test_interval_covers_where_many_clusters_are_about_equally_near():
    points = np.random.default_rng(0).normal(size=(3000, 64))
    labels = points[:, :20].argmax(axis=1)
    exact = metrics.silhouette_score(points, labels)
    found = [
        silhouette_interval(points, labels, sample_size=600, random_state=s) for s in range(40)
    ]
    assert np.mean([each.low <= exact <= each.high for each in found]) >= 0.93
    uniform = metrics.silhouette_score(points, labels, sample_size=600, random_state=0)
    assert abs(np.mean([each.value for each in found]) - exact) < abs(uniform - exact) / 2


def test_interval_covers_under_skewed_weights():
    points, labels = BALANCED
    weights = np.floor(np.random.default_rng(0).lognormal(1, 2, 3000))
    exact = mean_silhouette(points, labels, "euclidean", weights)
    rows = as_rows(points, weights)
    ids, totals = aligned(labels.astype(np.int32), rows.sizes, ""), np.bincount(labels, weights)
    covered = []
    for seed in range(100):
        sample, scores, below, above = sampled_scores(rows, ids, totals, "euclidean", {}, 400, seed)
        covered.append(-below <= exact - np.average(scores, weights=sample.stands_for) <= above)
    assert np.mean(covered) >= 0.92


def test_the_sample_ignores_chunking_and_scheduler(client):
    points, labels = UNBALANCED
    expected = silhouette_score(points, labels, sample_size=300, random_state=1)
    lazy = da.from_array(points, chunks=((0, 11, 1989, 1000), 8))
    assert silhouette_score(lazy, labels, sample_size=300, random_state=1) == expected
    assert silhouette_score(points, labels, sample_size=300, random_state=2) != expected


@pytest.mark.parametrize("state", [None, np.random.RandomState(0), np.random.default_rng(0)])
def test_any_random_state(state):
    found = silhouette_score(*BALANCED, sample_size=1000, random_state=state)
    assert found == pytest.approx(silhouette_score(*BALANCED), abs=0.08)


def test_a_far_cluster_of_12_rows_among_a_million_is_scored():
    points = np.random.default_rng(0).random((1_000_000, 2), np.float32)
    labels = (points[:, 0] > 0.5).astype(int)
    points[500:512] += 1000
    labels[500:512] = 2
    labels[:100] = -1
    result = estimate(points, labels, 3)
    assert result.method == "sampled"
    assert result.per_cluster[2] > 0.99
    assert result.low < result.value < result.high < result.low + 0.02
    assert result.value == pytest.approx(result.per_cluster @ np.bincount(labels[100:]) / 999_900)


def test_small_input_is_exact_with_each_clusters_profile():
    points, labels = BALANCED
    result = estimate(points, labels, 6)
    scores = metrics.silhouette_samples(points, labels)
    assert result.method == "exact"
    assert result.low == result.value == result.high == pytest.approx(scores.mean())
    for cluster in range(5):
        own = scores[labels == cluster]
        assert result.per_cluster[cluster] == pytest.approx(own.mean())
        expected = np.quantile(own, QUANTILE_LEVELS)
        np.testing.assert_allclose(result.quantiles[cluster], expected, atol=0.02)
    assert np.isnan(result.per_cluster[5])


@pytest.mark.parametrize(("labels", "reason"), [([0, 0, -1], "2 clusters"), ([0, 1, 2], "own")])
def test_a_job_gets_a_null_with_its_reason(labels, reason):
    result = estimate(np.eye(3), np.array(labels), 3)
    assert (result.value, result.low, result.high) == (None, None, None)
    assert reason in result.reason


def test_repeated_rows_that_are_their_own_clusters_score_one():
    assert estimate(np.eye(3), np.arange(3), 3, weights=[100, 100, 100]).value == 1
