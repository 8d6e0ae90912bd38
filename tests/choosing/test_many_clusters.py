"""The verdict and the choice of k with thousands of clusters."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial import KDTree
from sklearn.metrics import silhouette_samples

from daskcluster import choose_k
from daskcluster.cluster import dense_kernel, gauge, neighbour_lloyd, verdict
from daskcluster.metrics.silhouette import mean_silhouette
from tests.choosing.test_verdict import verdict_on


def make_separated_clusters(cluster_count, column_count=8, rows_per_cluster=10):
    rng = np.random.default_rng(0)
    labels = rng.permutation(cluster_count * rows_per_cluster) % cluster_count
    centres = 100 * rng.normal(size=(cluster_count, column_count))
    return centres[labels] + rng.normal(size=(len(labels), column_count)), labels


def make_voronoi_labels(rows, cluster_count):
    return KDTree(rows[:cluster_count]).query(rows)[1]


def record_calls(monkeypatch, module, function_name):
    """Return a list that receives the positional and keyword arguments of each call."""
    calls, function = [], getattr(module, function_name)

    def record_and_call(*arguments, **keywords):
        calls.append((arguments, keywords))
        return function(*arguments, **keywords)

    monkeypatch.setattr(module, function_name, record_and_call)
    return calls


def test_a_perfect_result_is_clear_at_a_bounded_cost(monkeypatch):
    fits = record_calls(monkeypatch, verdict, "fit_matrix")
    actual = verdict_on(*make_separated_clusters(10_000))
    assert actual.level == "clear"
    assert actual.stability > 0.95
    assert 0 < sum(len(points) * k for (points, k), _ in fits) < 10**7


def test_topics_are_clear():
    rng = np.random.default_rng(0)
    labels = np.arange(48_000) % 6_000
    vocabularies = rng.integers(8_000, size=(6_000, 10))
    terms = vocabularies[labels[:, None], rng.integers(10, size=(len(labels), 20))]
    row_indices = np.arange(len(labels)).repeat(20)
    documents = sp.csr_matrix((np.ones(terms.size), (row_indices, terms.ravel())))
    assert verdict_on(documents, labels, metric="cosine").level == "clear"


@pytest.mark.parametrize("column_count", [2, 10])
def test_voronoi_cells_of_noise_have_no_structure(column_count):
    rows = np.random.default_rng(0).random((30_000, column_count))
    assert verdict_on(rows, make_voronoi_labels(rows, 4_000)).level == "none"


def test_a_few_groups_cut_into_thousands_are_weak():
    rows, _ = make_separated_clusters(6, 2, rows_per_cluster=5_000)
    actual = verdict_on(rows, make_voronoi_labels(rows, 4_000))
    assert actual.level == "weak"
    assert "does have groups" in actual.text


def test_the_verdict_is_independent_of_chunks_and_scheduler(client):
    rows, labels = make_separated_clusters(2_100, 3, rows_per_cluster=4)
    assert verdict_on(da.from_array(rows, (3_000, 3)), labels) == verdict_on(rows, labels)


def test_clusters_missing_from_half_the_sample_do_not_lower_stability():
    rows, labels = make_separated_clusters(400)
    kept = (labels < 200) | (np.arange(len(labels)) < 400)  # Others keep about one row each.
    assert verdict_on(rows[kept], labels[kept]).stability > 0.95


def test_a_long_range_finds_k_without_comparing_every_pair(monkeypatch):
    exact_iterations = record_calls(monkeypatch, dense_kernel, "assign_in_place")
    local_iterations = record_calls(monkeypatch, neighbour_lloyd, "assign_among_candidates")
    silhouettes = record_calls(monkeypatch, gauge, "mean_silhouette")
    rows, _ = make_separated_clusters(550, rows_per_cluster=12)
    assert choose_k(rows, "2..700").k == 550
    assert all(len(model.centres) <= 64 for (*_, model), _ in exact_iterations)
    assert {arguments[2].shape[1] for arguments, _ in local_iterations} == {24}
    pair_counts = [len(arguments[0]) * options["query_count"] for arguments, options in silhouettes]
    assert max(pair_counts) <= 4_000_000


def test_neighbour_lloyd_approximates_the_nearest_centres():
    rows = np.random.default_rng(0).random((3_000, 2))
    seeds, groups = rows[:200], make_voronoi_labels(rows, 200).astype(np.int32)
    solution = neighbour_lloyd.run_neighbour_lloyd(rows, seeds, seeds, groups, 0, 100)
    distances, expected_labels = KDTree(solution.centres).query(rows)
    assert np.mean(solution.labels == expected_labels) > 0.995
    assert solution.inertia == pytest.approx(distances @ distances, rel=1e-3)


def test_a_silhouette_of_leading_rows_uses_all_rows_as_references():
    rows = np.random.default_rng(0).random((300, 3))
    labels = make_voronoi_labels(rows, 20)
    expected = silhouette_samples(rows, labels)[:50].mean()
    assert mean_silhouette(rows, labels, "euclidean", query_count=50) == pytest.approx(expected)
