"""Samples of adjacent clusters, which keep the boundaries between them at any k."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import diags

from daskcluster.cluster.block_kernel import Metric, Weights
from daskcluster.engine.blocks import Blocks
from daskcluster.engine.rows import Rows
from daskcluster.metrics.dispersion import compact_cluster_sums
from daskcluster.metrics.distances import Floats, pairwise
from daskcluster.metrics.labels import Labels

NEIGHBOURHOOD_COUNT = 7  # Odd, so that the median verdict is one of them.
NEIGHBOURHOOD_CLUSTERS = 300


def sample_neighbourhoods(
    rows: Rows, labels: Blocks[Labels], k: int, metric: Metric, seed: int
) -> Iterator[Rows]:
    """Yield `rows` with zero weight outside the clusters nearest to a random cluster.

    That cluster is drawn by its weight. A uniform sample of clusters would not do: even clusters
    of noise are well separated once their neighbours are removed.
    """
    sums, weights = compact_cluster_sums(rows, labels, k, unit=metric == "cosine")
    occupied = np.flatnonzero(weights)
    weights = weights[occupied]
    centres = diags(1 / weights) @ sums[occupied]
    rng = np.random.default_rng(seed)
    pivots = rng.choice(len(occupied), NEIGHBOURHOOD_COUNT, p=weights / weights.sum())
    for distances in pairwise(centres[pivots], centres, metric, {}):
        selected = np.zeros(k + 1, bool)  # The last entry is for label -1.
        selected[occupied[np.argsort(distances, kind="stable")[:NEIGHBOURHOOD_CLUSTERS]]] = True
        yield replace(rows, weights=labels.map(_mask_weights, rows.weights_or_none, selected))


def _mask_weights(labels: Labels, weights: Weights, selected: NDArray[np.bool_]) -> Floats:
    return np.where(selected[labels], 1.0 if weights is None else weights, 0.0)
