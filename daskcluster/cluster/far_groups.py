"""Finds the small, far groups of rows that a sample misses and a full fit gives a centre each."""

from typing import NamedTuple

import numpy as np

from daskcluster.cluster.block_kernel import Centres, Weights
from daskcluster.cluster.nearest import nearest_centres
from daskcluster.cluster.trial_sample import TrialSample
from daskcluster.engine.rows import Matrix, Rows, stack
from daskcluster.metrics.dispersion import block_sums
from daskcluster.metrics.distances import Floats, squared_norms
from daskcluster.metrics.labels import Labels

_FAR = 3  # Times the distance of the sample's farthest row from its centre.
_MOST_ROWS = 512
_MOST_GROUPS = 16


class _FarRows(NamedTuple):
    matrix: Matrix
    errors: Floats
    weights: Floats


def count_far_groups(rows: Rows, sample: TrialSample, labels: Labels, next_gain: float) -> int:
    """Count, in one pass over dense rows, the groups far from the sample's clusters.

    A group counts if a centre of its own would remove more than `next_gain` of their inertia.
    """
    sums, sizes = block_sums(sample.matrix, labels, None, int(labels.max()) + 1, False)
    centres = sums[sizes > 0] / sizes[sizes > 0, None]
    distances = nearest_centres(sample.matrix, centres)[1].astype(np.float64)
    least_gain = next_gain * sample.row_weight * (distances @ distances)
    found = rows.blocks.map(_far_rows, rows.weights_or_none, centres, _FAR * distances.max())
    matrix, errors, weights = found.reduce(_farthest)
    groups = 0
    for _ in range(min(len(errors), _MOST_GROUPS)):
        served = np.minimum(errors, squared_norms(matrix - matrix[errors.argmax()]))
        groups += bool((errors - served) @ weights > least_gain)
        errors = served
    return groups


def _far_rows(block: Matrix, weights: Weights, centres: Centres, beyond: float) -> _FarRows:
    distances = nearest_centres(block, centres)[1]
    far = np.flatnonzero(distances > beyond)
    found = _FarRows(
        block[far],
        np.square(distances[far], dtype=np.float64),
        np.ones(len(far)) if weights is None else weights[far],
    )
    return _farthest([found])


def _farthest(parts: list[_FarRows]) -> _FarRows:
    matrix, errors, weights = (stack(list(column)) for column in zip(*parts, strict=True))
    kept = np.argsort(-errors * weights, kind="stable")[:_MOST_ROWS]
    return _FarRows(matrix[kept], errors[kept], weights[kept])
