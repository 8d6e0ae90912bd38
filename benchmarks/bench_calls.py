"""Single calls on dense rows beside the fastest peer's, from each kind of input.

BENCH_SCALE=0.05 runs on that share of the rows.
"""

from functools import partial

import dask
import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.cluster.vq
from sklearn import cluster, decomposition, preprocessing

import daskcluster
from benchmarks.bench_dense import SCALE, dense_sets, in_dask
from benchmarks.harness import compare, report, timed, workloads

SHAPES = [(2_000_000, 3, 16, "f8"), (500_000, 32, 64, "f4"), (20_000, 768, 100, "f8")]
AXES = 2


def calls(points, k):
    """Yield each operation's name, our function of the input, and the peer's."""
    some = points[: 20 * k]
    start = {"init": points[:k], "n_init": 1, "max_iter": 2}
    ours, theirs = (kind(k, **start).fit(some) for kind in (daskcluster.KMeans, cluster.KMeans))
    for method in "predict", "transform", "score":
        yield f"KMeans.{method}", getattr(ours, method), getattr(theirs, method)
    vqs = daskcluster.vq, scipy.cluster.vq.vq
    yield "vq", *(partial(vq, code_book=ours.cluster_centers_) for vq in vqs)
    online = cluster.MiniBatchKMeans(k, **start).partial_fit(some)
    yield "KMeans.partial_fit", ours.partial_fit, online.partial_fit
    yield "whiten", daskcluster.whiten, scipy.cluster.vq.whiten
    for ours, theirs in [
        (daskcluster.StandardScaler(), preprocessing.StandardScaler()),
        (daskcluster.IncrementalPCA(AXES), decomposition.IncrementalPCA(AXES, batch_size=50_000)),
        (daskcluster.FactorAnalysis(AXES), decomposition.FactorAnalysis(AXES)),
    ]:
        name = type(ours).__name__
        if name == "StandardScaler" or len(points) <= 1000:  # `bench_decomposition` has the rest.
            yield f"{name}.fit", ours.fit, theirs.fit
        yield f"{name}.transform", ours.fit(some).transform, theirs.fit(some).transform


def on_large_input():
    for shape, points, k in dense_sets(SHAPES):
        for name, ours, theirs in calls(points, k):
            seconds, peer = (timed(partial(call, points), 3)[0] for call in (ours, theirs))
            compare(f"{name}, {shape}", seconds, "its peer", peer, "2x")


def from_other_inputs(rows=400_000, columns=24, k=30):
    """The peer takes the same input, or the NumPy array where it cannot."""
    points = workloads().dense(int(rows * SCALE), columns, k)
    frame = pd.DataFrame(points.astype(float))
    vectors = pa.FixedSizeListArray.from_arrays(points.ravel(), columns)
    for source, given, peers_input in [
        ("pandas", frame, frame),
        ("Arrow", vectors, points),
        ("Dask", in_dask(points), points),
    ]:
        for name, ours, theirs in calls(np.ascontiguousarray(peers_input), k):
            seconds = timed(lambda call=ours, given=given: dask.persist(call(given)), 3)[0]
            peer = timed(partial(theirs, peers_input), 3)[0]
            what = f"{name}, {len(points):,} x {columns} from {source}"
            compare(what, seconds, "its peer", peer, "2x")


def on_tiny_input(rows=150, columns=4, k=3):
    points = workloads().dense(rows, columns, k).astype(float)
    fits = (kind(k, random_state=0).fit for kind in (daskcluster.KMeans, cluster.KMeans))
    for name, ours, theirs in [("KMeans.fit", *fits), *calls(points, k)]:
        seconds, peer = (timed(partial(call, points), 5)[0] for call in (ours, theirs))
        figure = f"{seconds * 1e3:.2f} ms against {peer * 1e3:.2f} ms"
        report(f"{name}, {rows} x {columns}", figure, "within 10 ms")


BENCHMARKS = [on_large_input, from_other_inputs, on_tiny_input]
