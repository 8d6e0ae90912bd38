"""Each cluster's size and tightness."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from daskcluster.cluster.block_kernel import Assignment, Weights
from daskcluster.engine.blocks import Blocks, add_up
from daskcluster.pipeline.kind import Features

type Sizes = NDArray[np.int64]


class Tallies(NamedTuple):
    """An entry for each centre."""

    rows: NDArray[np.int64]  # Of the features.
    sizes: NDArray[np.int64]  # What those stand for: input rows, or pixels.
    mean_distance: NDArray[np.float64]
    spread: NDArray[np.float64]  # The standard deviation of the distances.
    inertia: NDArray[np.float64]


def tally(features: Features, assignment: Blocks[Assignment], k: int) -> Tallies:
    """Count and measure the `k` clusters in one pass."""
    rows, weight, distances, squares = assignment.map(
        _block_totals, features.rows.weights_or_none, k
    ).reduce(add_up)
    divisor = np.where(weight > 0, weight, 1)
    mean = distances / divisor
    # A pixel's weight is its alpha, so a cluster that is not empty may round to 0.
    pixel_counts = np.maximum(weight.round(), weight > 0).astype(np.int64)
    return Tallies(
        rows=rows,
        sizes=rows if features.reasons is not None else pixel_counts,
        mean_distance=mean,
        spread=np.sqrt((squares / divisor - mean**2).clip(0)),
        inertia=distances if features.encoder.metric == "cosine" else squares,
    )


def count_support(features: Features, assignment: Blocks[Assignment], tallies: Tallies) -> Sizes:
    """Return `tallies.sizes` without the rows of weight 0, which do not move a centre."""
    if features.rows.weights is None or features.reasons is None:
        return tallies.sizes
    counts = assignment.map(_count_weighted_rows, features.rows.weights, len(tallies.sizes))
    return np.asarray(counts.reduce(add_up))


def _count_weighted_rows(assignment: Assignment, weights: NDArray[np.float64], k: int) -> Sizes:
    return np.bincount(assignment[0][weights > 0], minlength=k)


def _block_totals(assignment: Assignment, weights: Weights, k: int) -> tuple[np.ndarray, ...]:
    labels, distances = assignment[0].astype(np.intp), assignment[1].astype(np.float64)
    rows = np.bincount(labels, minlength=k)
    weighted = distances if weights is None else distances * weights
    return (
        rows,
        rows.astype(np.float64) if weights is None else np.bincount(labels, weights, k),
        np.bincount(labels, weighted, k),
        np.bincount(labels, weighted * distances, k),
    )
