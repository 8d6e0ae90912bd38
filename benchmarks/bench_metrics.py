"""Silhouette, agreement and similarity against scikit-learn."""

import sys
from functools import partial

import numpy as np
from sklearn import metrics
from sklearn.datasets import make_blobs

import daskcluster
from benchmarks.harness import compare, report, run, timed, workloads
from daskcluster.metrics.silhouette import mean_silhouette, silhouette_interval

MEMORY_SCRIPT = """
import numpy as np, daskcluster
rows = np.random.default_rng(0).standard_normal(({rows}, 256), np.float32)
daskcluster.silhouette_score(rows, rows[:, :10].argmax(axis=1))
"""


def labelled(rows, columns, k=10):
    points = workloads().dense(rows, columns, k)
    return points, daskcluster.vq(points, points[:k])[0]


def exact_silhouette(sizes=(20_000, 50_000)):
    for rows in sizes:
        for columns in (16, 256):
            points, labels = labelled(rows, columns)
            daskcluster.silhouette_score(points[:3000], labels[:3000])
            ours, value = timed(partial(daskcluster.silhouette_score, points, labels), 2)
            peer, expected = min(
                timed(partial(metrics.silhouette_score, points, labels, n_jobs=jobs))
                for jobs in (None, -1)
            )
            what, note = f"Exact silhouette, {rows:,} x {columns}", f"off by {value - expected:.0e}"
            compare(what, ours, "scikit-learn", peer, "4x, within 1e-5", note)
    peak = run([sys.executable, "-c", MEMORY_SCRIPT.format(rows=sizes[-1])]).peak_bytes
    report(f"Exact silhouette, {sizes[-1]:,} x 256: memory", f"{peak / 1e6:.0f} MB", "under 500 MB")


def sampled_silhouette(size=2_000, seeds=200):
    """Both samplers measure `size` x `size` distances."""
    for name, counts in ("balanced", [6_000] * 5), ("unbalanced", [27_000, 2_500, 450, 38, 12]):
        points, labels = make_blobs(counts, 8, cluster_std=[4, 3, 2, 1, 1], random_state=1)
        exact = daskcluster.silhouette_score(points, labels)
        found, uniform = [], []
        for seed in range(seeds):
            found.append(silhouette_interval(points, labels, sample_size=size, random_state=seed))
            draw = np.random.default_rng(seed).choice(len(points), size, replace=False)
            uniform.append(mean_silhouette(points[draw], labels[draw], "euclidean"))
        covered = np.mean([each.low <= exact <= each.high for each in found])
        width = np.mean([each.high - each.low for each in found])
        spread = np.ptp(np.quantile(uniform, [0.025, 0.975]))
        figure = f"covers {covered:.1%}; {width:.4f} wide against a uniform sample's {spread:.4f}"
        report(f"Sampled silhouette, {name}, {seeds} seeds", figure, "93%; narrower")


def _against_scikit_learn(what, name, arguments, target="2x"):
    function = getattr(daskcluster, name)
    peer_function = getattr(metrics, name, None) or getattr(metrics.pairwise, name)
    ours, value = timed(partial(function, *arguments), 3)
    peer, expected = timed(partial(peer_function, *arguments))
    np.testing.assert_allclose(value, expected, rtol=1e-4, atol=1e-5)
    compare(what, ours, "scikit-learn", peer, target)


def agreement(rows=50_000_000):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 20, rows)
    found = np.where(rng.random(rows) < 0.8, truth, rng.integers(0, 20, rows))
    _against_scikit_learn(f"ARI, {rows:,} labels", "adjusted_rand_score", (truth, found), "10x")


def dispersion(rows=2_000_000):
    data = labelled(rows, 32, 64)
    _against_scikit_learn(f"Calinski-Harabasz, {rows:,} x 32", "calinski_harabasz_score", data)
    _against_scikit_learn(f"Davies-Bouldin, {rows:,} x 32", "davies_bouldin_score", data)


def similarity(rows=30_000):
    from sklearn.neighbors import NearestNeighbors
    from sklearn.preprocessing import normalize

    points = workloads().dense(rows, 384, 32)
    ours, _ = timed(partial(daskcluster.cosine_similarity, points, top_n=10), 2)
    # Euclidean search of unit rows finds the same neighbours, by scikit-learn's fastest route.
    search = NearestNeighbors(n_neighbors=10, algorithm="brute")
    peer, _ = timed(lambda: search.fit(units := normalize(points)).kneighbors_graph(units))
    compare(f"Top 10 by cosine, {rows:,} x 384", ours, "scikit-learn", peer, "2x")


BENCHMARKS = [exact_silhouette, sampled_silhouette, agreement, dispersion, similarity]
