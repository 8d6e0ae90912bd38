"""Hierarchical clustering against fastcluster."""

import sys
from functools import partial

import fastcluster
import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster

from benchmarks.harness import SHARED, compare, report, run, timed, workloads
from daskcluster import AgglomerativeClustering, adjusted_rand_score

LARGE_SCRIPT = """
import daskcluster
from benchmarks.harness import workloads
daskcluster.AgglomerativeClustering(16).fit(workloads().dense({rows}, 3, 8))
"""


def ward_on_birch1(every=1):
    table = pd.read_parquet(SHARED / "data/points/birch1.parquet")[::every]
    points, truth = table.iloc[:, :2].to_numpy(float), table.iloc[:, -1]
    ours, labels = timed(partial(AgglomerativeClustering(100).fit_predict, points), 2)
    peer, theirs = timed(
        lambda: fcluster(fastcluster.linkage_vector(points, "ward"), 100, "maxclust")
    )
    scores = [adjusted_rand_score(truth, each) for each in (labels, theirs)]
    what, note = f"Ward, birch1, {len(points):,} rows", "ARI {:.3f} against {:.3f}".format(*scores)
    compare(what, ours, "fastcluster", peer, "10x, ARI within 0.02", note)


def ward_on_many_rows(rows=10_000_000):
    result = run([sys.executable, "-c", LARGE_SCRIPT.format(rows=rows)])
    figure = f"{result.seconds:.1f} s, {result.peak_bytes / 1e9:.2f} GB, making the data included"
    report(f"Ward, {rows:,} x 3", figure, "2 GB")


def exact_linkages(rows=10_000):
    for columns in (3, 128):
        points = workloads().dense(rows, columns, 16).astype(float)
        for method in ("single", "average", "ward"):
            ours, model = timed(partial(AgglomerativeClustering(linkage=method).fit, points), 2)
            from_points = method != "average" and columns == 3  # Its faster route for these.
            link = fastcluster.linkage_vector if from_points else fastcluster.linkage
            peer, expected = timed(partial(link, points, method))
            np.testing.assert_allclose(model.linkage_matrix_, expected)
            compare(
                f"Exact {method} linkage, {rows:,} x {columns}", ours, "fastcluster", peer, "2x"
            )


BENCHMARKS = [ward_on_birch1, ward_on_many_rows, exact_linkages]
