"""Dense K-Means beside scikit-learn, scikit-learn-intelex, faiss and dask-ml.

BENCH_SCALE=0.05 runs on that share of the rows.
"""

import os
import tracemalloc
from functools import cache, partial
from importlib.util import find_spec
from itertools import starmap

import dask.array as da
import numpy as np
import pandas as pd
import sklearn.cluster
from PIL import Image
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, load_iris, make_blobs
from sklearn.metrics import pairwise_distances_argmin_min

from benchmarks.harness import SHARED, compare, report, timed, workloads
from daskcluster import KMeans
from daskcluster.engine.rows import Rows
from daskcluster.engine.sampling import sample_rows
from daskcluster.engine.scheduler import local_cluster

SCALE = float(os.environ.get("BENCH_SCALE", 1))
ITERATIONS = 30
OTHER_SHAPES = [(750_000, 10, 40), (300_000, 24, 150, "f8"), (30_000, 1536, 50)]
ODD_K_SHAPES = [(500_000, 64, 2), (130_000, 8, 4000)]


@cache
def dense_set(rows, columns, k, dtype="f4"):
    points = workloads().dense(int(rows * SCALE), columns, k).astype(dtype, copy=False)
    return f"{len(points):,} x {columns} {points.dtype}, k={k:,}", points, k


def dense_sets(shapes):
    return starmap(dense_set, shapes)


def inertia(points, centres, weights=None):
    """Recompute it, so that no program marks its own work."""
    total = 0.0
    for start in range(0, len(points), 2**17):
        part = slice(start, start + 2**17)
        errors = pairwise_distances_argmin_min(points[part].astype(float), centres.astype(float))[1]
        total += (errors**2).sum() if weights is None else errors**2 @ weights[part]
    return total


def against(points, ours, theirs, weights=None):
    return f"inertia {inertia(points, ours, weights) / inertia(points, theirs, weights) - 1:+.2%}"


def warmed(fit, points, k, repeat=1):
    """Time `fit(points)`, after a run on a few rows has loaded its code."""
    fit(points[: max(12_000, 40 * k)])
    return timed(lambda: fit(points), repeat)


def estimator(kind, k, **settings):
    return lambda points: kind(k, random_state=0, **settings).fit(points).cluster_centers_


def faiss_fit(points, k, start=None, **settings):
    """Train, and label every row as the other programs do."""
    import faiss

    model = faiss.Kmeans(points.shape[1], k, min_points_per_centroid=1, **settings)
    model.train(points, init_centroids=start)
    model.assign(points)
    return model.centroids


def lloyd_peers(k, start):
    settings = {"init": start, "n_init": 1, "max_iter": ITERATIONS, "tol": 0}
    yield "scikit-learn Lloyd", estimator(sklearn.cluster.KMeans, k, **settings)
    yield "scikit-learn Elkan", estimator(sklearn.cluster.KMeans, k, algorithm="elkan", **settings)
    if find_spec("sklearnex"):
        from sklearnex.cluster import KMeans as IntelKMeans

        yield "scikit-learn-intelex", estimator(IntelKMeans, k, **settings)
    if find_spec("faiss") and start.dtype == np.float32:  # It has no other type.
        every_row = {"niter": ITERATIONS, "max_points_per_centroid": 2**30 // k}
        yield "faiss", lambda points: faiss_fit(points, k, start, **every_row)


def lloyd_iterations(shapes=None):
    for name, points, k in dense_sets(shapes or workloads().DENSE_SHAPES):
        fit = estimator(KMeans, k, init=points[:k], max_iter=ITERATIONS, tol=0)
        runs = {peer: warmed(run, points, k) for peer, run in lloyd_peers(k, points[:k])}
        fastest = min(runs, key=lambda peer: runs[peer][0])
        peer_seconds, theirs = runs.pop(fastest)
        others = ", ".join(f"{peer} {seconds:.3g} s" for peer, (seconds, _) in runs.items())
        for source, rows in ("NumPy", points), ("Dask", in_dask(points)):
            seconds, centres = warmed(fit, rows, k, 2)
            target = "3x" if points.shape[1] <= 32 else "2x"
            note = f"{against(points, centres, theirs)}; {others}"
            what = f"{ITERATIONS} iterations, {name}, from {source}"
            compare(what, seconds, fastest, peer_seconds, target, note)


def lloyd_iterations_on_other_shapes():
    lloyd_iterations([*OTHER_SHAPES, ODD_K_SHAPES[0]])


def in_dask(points):
    return da.from_array(points, chunks=(-(-len(points) // 8), -1), name=False)


def lloyd_iterations_on_a_cluster():
    import dask_ml.cluster
    from distributed import Client, wait

    with local_cluster(workers=2) as cluster, Client(cluster) as client:
        for name, points, k in dense_sets(workloads().DENSE_SHAPES[:2]):
            parts = np.array_split(points, 8)
            futures = zip(client.scatter(parts), parts, strict=True)
            blocks = [da.from_delayed(future, part.shape, part.dtype) for future, part in futures]
            lazy = da.concatenate(blocks).persist()
            wait(lazy)
            runs = []
            for kind in KMeans, dask_ml.cluster.KMeans:
                estimator(kind, k, init=points[:k], max_iter=2, tol=0)(lazy)
                fit = estimator(kind, k, init=points[:k], max_iter=ITERATIONS, tol=0)
                runs.append(timed(lambda fit=fit, lazy=lazy: fit(lazy)))
            (seconds, centres), (peer_seconds, theirs) = runs
            what = f"{ITERATIONS} iterations on two workers, {name}"
            compare(what, seconds, "dask-ml", peer_seconds, "8x", against(points, centres, theirs))


def compare_defaults(name, points, k, target, weights=None, repeat=1, **peer_settings):
    def fit(kind, count=None, **settings):
        given = None if weights is None else weights[:count]
        return kind(k, random_state=0, **settings).fit(points[:count], sample_weight=given)

    seconds, ours = timed(lambda: fit(KMeans), max(2, repeat))  # The first loads the kernels.
    peer_seconds, theirs = timed(lambda: fit(sklearn.cluster.KMeans, **peer_settings), repeat)
    note = against(points, ours.cluster_centers_, theirs.cluster_centers_, weights)
    peer = "scikit-learn" + "".join(f" {key}={value}" for key, value in peer_settings.items())
    compare(f"Default fit, {name}", seconds, peer, peer_seconds, target, note)


def default_fit():
    for name, points, k in dense_sets(workloads().DENSE_SHAPES):
        compare_defaults(name, points, k, "10x, inertia +0.2% at most")


def default_fit_on_other_shapes():
    for name, points, k in dense_sets(OTHER_SHAPES + ODD_K_SHAPES):
        compare_defaults(name, points, k, "10x, inertia +0.2% at most")


def default_fit_on_other_data():
    rng, rows, target = np.random.default_rng(5), int(150_000 * SCALE), "2x, inertia +0.2% at most"
    for name, points, k in [
        ("separate blobs", make_blobs(rows, 3, centers=4, random_state=5)[0], 4),
        ("separate blobs", make_blobs(rows, 80, centers=25, random_state=5)[0], 25),
        ("uniform noise", rng.random((rows, 4)), 12),
        ("uniform noise", rng.random((rows, 40), np.float32), 30),
        ("heavy tails", rng.standard_t(3, (rows, 6)), 15),
        ("a photograph", np.reshape(Image.open(SHARED / "data/images/coffee.png"), (-1, 3)), 8),
    ]:
        compare_defaults(f"{name}, {len(points):,} x {points.shape[1]}, k={k}", points, k, target)
    colours = workloads().dense(int(200_000 * SCALE), 3, 20)
    counts = np.ceil(rng.lognormal(1, 1.5, len(colours)))
    for k in 8, 256:
        compare_defaults(f"weighted, {len(colours):,} x 3, k={k}", colours, k, target, counts)


def small_inputs():
    rng = np.random.default_rng(5)
    for name, points, k in [
        ("iris", load_iris().data, 3),
        ("seeds", pd.read_csv(SHARED / "data/tables/seeds.csv").select_dtypes(float).values, 3),
        ("digits", load_digits().data, 10),
        ("uniform noise, 1,000 x 2", rng.random((1000, 2)), 12),
        ("separate blobs, 5,000 x 10", make_blobs(5000, 10, centers=5, random_state=5)[0], 5),
        ("overlapping blobs, 10,000 x 30", workloads().dense(10_000, 30, 40), 40),
    ]:
        compare_defaults(f"{name}, k={k}", points, k, "1x, no worse", repeat=3, n_init=10)


def fit_on_a_sample_and_label(points, k):
    sample = sample_rows(Rows.of(points), 256 * k, seed=0).matrix
    model = KMeans(k, random_state=0).fit(sample)
    model.predict(points)
    return model.cluster_centers_


def sample_the_size_of_faiss():
    for name, points, k in dense_sets(workloads().DENSE_SHAPES):
        seconds, centres = timed(partial(fit_on_a_sample_and_label, points, k), 2)
        peer_seconds, theirs = warmed(partial(faiss_fit, k=k), points, k)
        what = f"Fit on 256 rows a cluster and label all, {name}"
        note = against(points, centres, theirs)
        compare(what, seconds, "faiss", peer_seconds, "1x, lower inertia", note)


def true_clusters_found():
    for path in sorted((SHARED / "data" / "points").glob("*.parquet")):
        table = pd.read_parquet(path)
        points = table.iloc[:, :2].to_numpy(float)
        means = pd.DataFrame(points).groupby(table.iloc[:, -1].to_numpy()).mean().to_numpy()
        wins = dict.fromkeys([KMeans, sklearn.cluster.KMeans], 0)
        for kind in wins:
            for seed in range(10):
                gaps = cdist(
                    means, kind(len(means), random_state=seed).fit(points).cluster_centers_
                )
                wins[kind] += len({*gaps.argmin(0)}) == len({*gaps.argmin(1)}) == len(means)
        figure = "{} of 10 seeds; scikit-learn {}".format(*wins.values())
        report(f"Every true cluster found, {path.stem}", figure, "10 of 10")


def memory_beyond_the_input():
    for name, points, k in dense_sets(workloads().DENSE_SHAPES):
        fit = estimator(KMeans, k)
        fit(points[:40_000])
        tracemalloc.start()  # The kernels allocate nothing: every array is NumPy's, and traced.
        fit(points)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        report(
            f"Memory of a fit, {name}", f"{peak / points.nbytes:.2f} of the input", "0.5 at most"
        )


BENCHMARKS = [
    lloyd_iterations,
    lloyd_iterations_on_other_shapes,
    lloyd_iterations_on_a_cluster,
    default_fit,
    default_fit_on_other_shapes,
    default_fit_on_other_data,
    small_inputs,
    sample_the_size_of_faiss,
    true_clusters_found,
    memory_beyond_the_input,
]
