import dask.array as da
import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import make_moons
from sklearn.feature_extraction.text import TfidfVectorizer

from daskcluster.cluster.valleys import count_parted
from daskcluster.cluster.verdict import judge
from daskcluster.engine.inputs import as_rows
from daskcluster.metrics.labels import cluster_ids
from jobs.demo import messages
from tests.choosing.samples import NOISE, embeddings, groups, with_words_shuffled


def verdict_on(X, labels, weights=None, metric="euclidean"):
    rows = as_rows(X, weights)
    return judge(rows, *cluster_ids(labels, rows.sizes), metric=metric, seed=0)


def cut(X, k, weights=None):
    return KMeans(k, n_init=3, random_state=0).fit_predict(X, sample_weight=weights)


@pytest.mark.parametrize(
    ("k", "shape"),
    [
        (2, {"columns": 1}),
        (3, {"rows": 60}),
        (6, {"columns": 100}),
        (8, {"imbalance": 20}),
        (12, {"stretch": 4, "gap": 5}),
        (60, {"rows": 20_000}),
    ],
)
def test_separate_groups_are_clear(k, shape):
    verdict = verdict_on(*groups(k, **shape))
    assert verdict.level == "clear"
    assert verdict.stability > 0.9
    assert verdict.crowding < verdict.baseline_crowding / 2


@pytest.mark.parametrize("shape", NOISE)
@pytest.mark.parametrize(("rows", "columns", "k"), [(150, 3, 3), (3_000, 2, 4), (1_000, 40, 10)])
def test_cuts_through_noise_have_no_structure(shape, rows, columns, k):
    X = NOISE[shape](np.random.default_rng(0), (rows, columns))
    assert verdict_on(X, cut(X, k)).level == "none"


def test_the_verdict_falls_as_groups_draw_together():
    rng = np.random.default_rng(0)
    corners, noise = np.eye(6)[rng.integers(6, size=4_000)], rng.normal(size=(4_000, 6))
    clouds = [corners * distance + noise for distance in (6, 2.2, 0.5)]
    assert [verdict_on(X, cut(X, 6)).level for X in clouds] == ["clear", "weak", "none"]


def test_labels_that_miss_real_groups_are_weak():
    X, truth = groups(8)
    at_random = verdict_on(X, np.random.default_rng(0).permutation(truth))
    assert (at_random.level, at_random.stability) == ("weak", pytest.approx(0, abs=0.02))
    strays = verdict_on(X, np.arange(len(X)).clip(0, 4))
    assert strays.level == "weak"
    assert "Nearly all rows are in one cluster" in strays.text


def test_curved_groups_are_clear_unless_cut_through():
    X, truth = make_moons(1_500, noise=0.04, random_state=0)
    assert verdict_on(X, truth).level == "clear"
    cut_through = verdict_on(X, cut(X, 2))
    assert cut_through.level == "weak"
    assert "--method single" in cut_through.text


def test_topics_are_clear_until_their_words_are_shuffled():
    texts, topics = messages()["text"].to_pylist(), messages()["topic"].to_numpy()
    X = TfidfVectorizer().fit_transform(texts)
    assert verdict_on(X, topics, metric="cosine").level == "clear"
    X = TfidfVectorizer().fit_transform(with_words_shuffled(texts))
    assert verdict_on(X, cut(X, 6), metric="cosine").level == "none"


@pytest.mark.parametrize(("directions", "level"), [(5, "clear"), (1, "none")])
def test_embeddings(directions, level):
    X = embeddings(directions)
    assert verdict_on(X, cut(X, 5), metric="cosine").level == level


def test_chunks_and_a_cluster_change_nothing(client):
    X, truth = groups(5, rows=10_000, gap=4)
    expected = verdict_on(X, truth)
    assert expected.sample_rows == pytest.approx(4_000, rel=0.05)
    for size in (999, 6_000):
        assert verdict_on(da.from_array(X, (size, 4)), truth) == expected


def test_weights_decide_what_is_judged():
    X, truth = groups(3, columns=2)
    fog = np.random.default_rng(0).uniform(X.min(axis=0) - 2, X.max(axis=0) + 2, (30_000, 2))
    both = np.vstack([X, fog])
    labels = KMeans(3, n_init=3, random_state=0).fit(X).predict(both)
    assert verdict_on(both, labels).level != "clear"
    assert verdict_on(both, labels, np.arange(len(both)) < len(truth)).level == "clear"


@pytest.mark.parametrize("k", [4, 10])
def test_heavy_weights_do_not_turn_noise_into_groups(k):
    rng = np.random.default_rng(0)
    X, weights = rng.random((300, 2)), rng.lognormal(4, size=300)
    assert verdict_on(X, cut(X, k, weights), weights).level == "none"


def test_a_few_values_that_repeat_are_clear():
    assert verdict_on(np.eye(3), np.arange(3), np.array([900, 500, 400])).level == "clear"


@pytest.mark.parametrize(
    ("labels", "words"), [(np.zeros(2_500, int), "One cluster"), (np.arange(2_500), "Each row")]
)
def test_nothing_to_judge_gives_no_figures(labels, words):
    verdict = verdict_on(groups(3, rows=2_500)[0], labels)
    assert (verdict.level, verdict.stability, verdict.crowding) == ("none", None, None)
    assert verdict.text.startswith(words)


@pytest.mark.parametrize("columns", [1, 2, 50])
def test_valleys_lie_between_groups_and_not_within_one(columns):
    X, truth = groups(4, columns)
    assert count_parted(X - X.mean(axis=0), truth.astype(np.int32)) == 4
    cloud = np.random.default_rng(0).normal(size=(2_000, columns))
    assert count_parted(cloud, cut(cloud, 12)) == 0
