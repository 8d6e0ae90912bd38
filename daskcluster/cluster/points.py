"""Small conversions of rows in memory that the parts of K-Means share."""

import numpy as np
from numpy.typing import NDArray

from daskcluster.cluster.block_kernel import Centres, Labelled, Metric, Weights
from daskcluster.engine.rows import Matrix, read_only
from daskcluster.errors import InputError
from daskcluster.kernels.tally import add_masses
from daskcluster.metrics.distances import dense, unit_rows

_ONES = read_only(np.empty(0))


def as_centres(matrix: Matrix, metric: Metric) -> Centres:
    """Return rows as centres: dense, and at length 1 for cosine."""
    return dense(unit_rows(matrix) if metric == "cosine" else matrix)


def for_kernels(weights: Weights) -> NDArray[np.float64]:
    """Return weights as kernels take them: empty if all are one."""
    return _ONES if weights is None else read_only(weights)


def masses_and_inertia(
    labelled: Labelled, weights: Weights, k: int, metric: Metric
) -> tuple[NDArray[np.float64], float]:
    """Return each cluster's weight, and the weighted sum of squared distance or of 1 - cosine."""
    masses = np.zeros(k)
    return masses, add_masses(*labelled, metric == "euclidean", for_kernels(weights), masses)


def require_direction(any_usable: bool | np.bool_) -> None:
    """Refuse input in which no row can move a centre."""
    if not any_usable:
        raise InputError(
            "No row can be clustered: each has zero weight or, for cosine, is all zeros. "
            "Give some rows that have neither."
        )
