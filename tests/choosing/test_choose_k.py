import json

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.cluster import KMeans
from sklearn.datasets import make_circles
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import silhouette_score

from daskcluster import choose_k
from daskcluster.errors import InputError
from jobs.demo import messages
from tests.choosing.samples import NOISE, embeddings, groups


def line_of(choice, k):
    return next(line for line in choice.table if line["k"] == k)


def inertia_of(X, labels):
    return sum(X[labels == one].var(axis=0).sum() * (labels == one).sum() for one in set(labels))


@pytest.mark.parametrize(
    ("k", "shape"),
    [
        (2, {"columns": 1}),
        (3, {"rows": 60}),
        (5, {"columns": 2, "gap": 4}),
        (7, {"columns": 100}),
        (9, {"imbalance": 20}),
        (14, {"stretch": 4, "gap": 5}),
        (41, {"columns": 10, "rows": 20_000}),
        (160, {"columns": 12, "rows": 8_000, "gap": 12}),
    ],
)
def test_auto_finds_the_number_of_groups(k, shape):
    choice = choose_k(groups(k, **shape)[0])
    assert choice.k == k
    assert "stands out most" in choice.reason


def test_the_table_is_that_of_scikit_learn():
    X, _ = groups(4, rows=600)
    choice = choose_k(X, "2..8")
    assert [line["k"] for line in choice.table] == [*range(2, 9)]
    for k, tolerance in [(3, 1e-6), (4, 1e-6), (6, 0.05)]:
        best = KMeans(k, n_init=10, random_state=0).fit(X)
        assert line_of(choice, k)["inertia"] == pytest.approx(best.inertia_, rel=tolerance)
        if k <= 4:
            expected = silhouette_score(X, best.labels_)
            assert line_of(choice, k)["silhouette"] == pytest.approx(expected, abs=1e-5)
    assert line_of(choice, 4)["stability"] == 1 > line_of(choice, 8)["stability"]
    assert (choice.k, choice.elbow) == (4, 4)
    assert len({4, *choice.runners_up}) == 4
    assert json.loads(json.dumps(choice._asdict(), allow_nan=False)) == choice._asdict()


def test_a_samples_inertia_is_scaled_to_all_rows():
    X, truth = groups(5, rows=60_000)
    inertia = line_of(choose_k(X, "4..6"), 5)["inertia"]
    assert inertia == pytest.approx(inertia_of(X, truth), rel=0.03)


@pytest.mark.parametrize("method", ["ward", "average", "complete"])
def test_the_table_of_a_linkage_is_that_of_scipys_cuts(method):
    X, _ = groups(5, rows=400)
    choice, tree = choose_k(X, "2..9", method=method), linkage(X, method)
    expected = [inertia_of(X, fcluster(tree, k, "maxclust")) for k in range(2, 10)]
    assert [line["inertia"] for line in choice.table] == pytest.approx(expected)
    assert choice.k == 5


def test_single_linkage_counts_rings():
    X, _ = make_circles(1_000, noise=0.03, factor=0.5, random_state=0)
    assert choose_k(X, method="single").k == 2


def test_documents_are_counted_by_topic():
    X = TfidfVectorizer().fit_transform(messages()["text"].to_pylist())
    assert choose_k(X, metric="cosine").k == choose_k(X, "2..12").k == 6


@pytest.mark.parametrize("k", [3, 12])
def test_embeddings_are_counted_by_direction(k):
    X = embeddings(k)
    lengths = np.random.default_rng(0).lognormal(size=(len(X), 1))
    assert choose_k(X * lengths, metric="cosine").k == k


def test_small_groups_beside_large_ones_are_counted():
    rng = np.random.default_rng(0)
    large = np.repeat([[0, 0], [12, 0], [6, 12]], 1_500, axis=0)
    small = np.repeat([[100, 0], [112, 0], [100, 12], [112, 12]], 50, axis=0)
    centres = np.vstack([large, small])
    assert choose_k(centres + rng.normal(size=centres.shape)).k == 7


def test_a_far_group_that_the_sample_misses_is_counted():
    X, _ = groups(3, rows=300_000)
    X[1_000:1_003] += 1_000
    choice = choose_k(X, "2..8")
    assert choice.k == 4
    assert "too rare for the sample" in choice.reason


@pytest.mark.parametrize("shape", NOISE)
def test_auto_stays_modest_on_noise(shape):
    choice = choose_k(NOISE[shape](np.random.default_rng(0), (1_500, 5)))
    assert choice.k <= 12
    assert "stands out most" not in choice.reason


def test_a_better_k_outside_the_range_is_named():
    choice = choose_k(groups(9)[0], "2..6")
    assert 2 <= choice.k <= 6
    assert "Outside the range, k=9" in choice.reason


def test_only_listed_candidates_are_chosen():
    choice = choose_k(groups(8)[0], [16, 4, 8])
    assert (choice.k, [line["k"] for line in choice.table]) == (8, [4, 8, 16])


def test_every_form_of_input_gives_one_choice(client):
    X, _ = groups(6, rows=12_000)
    expected = choose_k(X, "2..9")
    unknown_sizes = da.from_array(X, (5_000, 4))[da.ones(len(X), chunks=5_000, dtype=bool)]
    for form in [da.from_array(X, (700, 2)), unknown_sizes, pd.DataFrame(X)]:
        assert choose_k(form, "2..9") == expected
    assert choose_k(sp.csr_matrix(X), "2..9").k == expected.k == 6


def test_the_seed_picks_the_sample():
    X, _ = groups(3, rows=20_000)
    first, again, other = (choose_k(X, "2..4", random_state=seed) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_units_and_offsets_do_not_matter(scale, offset):
    X, truth = groups(5, rows=500)
    choice = choose_k(X * scale + offset, "2..9")
    assert choice.k == 5
    assert line_of(choice, 5)["inertia"] == pytest.approx(inertia_of(X, truth) * scale**2, 1e-4, 0)


def test_weights_count_as_repeats():
    X, truth = groups(6, rows=900)
    weights = np.where(truth < 4, 1 + truth % 3, 0)
    weighted = choose_k(X, "2..9", sample_weight=weights)
    repeated = choose_k(X.repeat(weights, axis=0), "2..9")
    assert weighted.k == repeated.k == 4
    assert line_of(weighted, 4) | {"score": 0} == pytest.approx(line_of(repeated, 4) | {"score": 0})
    assert choose_k(X, "2..9", sample_weight=weights / weights.sum()).k == 4


def test_heavy_rows_are_not_taken_for_groups():
    X, _ = groups(4, columns=2, rows=300)
    assert choose_k(X, sample_weight=np.random.default_rng(0).lognormal(4, size=300)).k == 4


@pytest.mark.parametrize(("distinct", "k"), [(1, "auto"), (3, "auto"), (3, "2..12")])
def test_few_distinct_rows_are_a_cluster_each(distinct, k):
    assert choose_k(np.eye(3)[:distinct].repeat(40, axis=0), k).k == distinct


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *[({"k": k}, "names no candidates") for k in (5, "12..2", "0..3", "many", [], [2.5], None)],
        ({"k": "7000..8000"}, "more than the 6,000 usable rows"),
        ({"k": range(2, 10**12)}, "at most 5,000"),
        ({"metric": "cosin"}, "cosine"),
        ({"method": "wart"}, "ward"),
        ({"method": "ward", "metric": "cosine"}, "Euclidean"),
        ({"sample_weight": np.ones(5)}, "weight"),
        ({"sample_weight": np.zeros(6_000)}, "weight"),
        ({"X": np.full((9, 2), np.nan)}, "NaN"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        choose_k(**{"X": np.arange(6_000.0)[:, None]} | arguments)
