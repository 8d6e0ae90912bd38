"""Searches among the neighbours of a centre, for K-Means with many clusters."""

import numpy as np
from numpy.typing import NDArray

from daskcluster.kernels.assign import Floats, Labels
from daskcluster.kernels.jit import bare_kernel
from daskcluster.kernels.simd import squared_gap


@bare_kernel
def assign_among_candidates(
    rows: Floats, groups: Labels, candidates: NDArray[np.int64], centres: Floats, labels: Labels
) -> None:
    """Write to `labels[row]` the nearest of the centres listed in `candidates[groups[row]]`."""
    scale = rows.dtype.type(1)
    for row in range(len(rows)):
        min_distance, nearest = rows.dtype.type(np.inf), 0
        for candidate in candidates[groups[row]]:
            distance = squared_gap(rows, row, scale, centres, candidate)
            nearest = candidate if distance < min_distance else nearest
            min_distance = min(distance, min_distance)
        labels[row] = nearest
