"""The figures that users compare between values of k, in the space that they asked to cluster."""

import math

import numpy as np
import scipy.sparse as sp

from daskcluster.cluster.block_kernel import Metric
from daskcluster.cluster.trial_sample import TrialSample
from daskcluster.engine.rows import row_slice
from daskcluster.metrics.dispersion import block_sums
from daskcluster.metrics.distances import squared_norms
from daskcluster.metrics.labels import Labels
from daskcluster.metrics.silhouette import mean_silhouette

_SILHOUETTE_ROWS = 2_000
_SPARSE_EUCLIDEAN_ROWS = 600
_SILHOUETTE_PRODUCTS = 10**9
_SILHOUETTE_ROWS_PER_CLUSTER = 8
_MIN_SILHOUETTE_QUERIES = 500


class Gauge:
    """Measures clusterings of a sample by all its columns."""

    def __init__(self, sample: TrialSample, metric: Metric) -> None:
        matrix = sample.matrix
        if sp.issparse(matrix):  # Sums by cluster are as wide as the matrix.
            matrix = matrix[:, np.flatnonzero(np.bincount(matrix.indices, minlength=1))]
        elif metric == "euclidean":
            matrix = matrix - matrix[0]  # An offset would drown the inertia.
        self._matrix, self._metric, self._row_weight = matrix, metric, sample.row_weight
        self._scatter = matrix.shape[0] if metric == "cosine" else squared_norms(matrix).sum()

    def inertia(self, labels: Labels) -> float:
        """Return the sample's inertia, scaled up to the whole input."""
        by_cosine = self._metric == "cosine"
        sums, sizes = block_sums(self._matrix, labels, None, int(labels.max()) + 1, by_cosine)
        squares = squared_norms(sums)
        explained = np.sqrt(squares) if by_cosine else squares / sizes.clip(1)
        return max(float(self._scatter - explained.sum()), 0.0) * self._row_weight

    def silhouette(self, labels: Labels) -> float | None:
        """Return the silhouette of as many rows as are quick to score; None for one cluster."""
        needed = _SILHOUETTE_ROWS_PER_CLUSTER * (int(labels.max()) + 1)
        affordable = self._affordable_rows()
        count = min(len(labels), max(affordable, needed))
        # A large k needs more reference rows; fewer queries keep the number of pairs linear in k.
        query_count = max(affordable**2 // count, _MIN_SILHOUETTE_QUERIES)
        matrix = row_slice(self._matrix, 0, count)
        value = mean_silhouette(matrix, labels[:count], self._metric, query_count=query_count)
        return None if math.isnan(value) else value

    def _affordable_rows(self) -> int:
        """The cosine silhouette is linear in the rows; the Euclidean compares every pair."""
        if self._metric == "cosine":
            return 2 * _SILHOUETTE_ROWS
        if sp.issparse(self._matrix):
            return _SPARSE_EUCLIDEAN_ROWS
        return min(_SILHOUETTE_ROWS, math.isqrt(_SILHOUETTE_PRODUCTS // self._matrix.shape[1]))
