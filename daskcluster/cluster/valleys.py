"""Counts the clusters that a valley of density parts from their nearest neighbour.

Along a straight tube through one cloud, rows are never scarcer in the middle than at both ends.
That holds at any size and spread, so it shows small groups that the inertia hardly notices.
"""

import numpy as np

from daskcluster.cluster.trial_space import distinct_ids
from daskcluster.kernels.sparse_products import Floats, Integers
from daskcluster.metrics.dispersion import block_sums
from daskcluster.metrics.distances import squared_norms
from daskcluster.metrics.labels import Labels

_REACH = 1 / 6  # Of each stretch of the tube, either way, as a share of the gap between centres.
_MOST_IN_VALLEY = 0.75  # For each row at its lower end.
_IN_TUBE = 0.8  # Of a cluster's rows, at least.
_DEVIATIONS = 2.5
_TILE_VALUES = 2**17


def count_parted(points: Floats, labels: Labels) -> int:
    """Count the clusters of centred `points` that have a valley too deep to be chance."""
    tubes = _Tubes(points, labels)
    k, step = len(tubes.centres), max(1, _TILE_VALUES // len(points))
    if k < 2:
        return 0
    tiles = np.split(np.arange(k), range(step, k, step))
    counts, variances = np.dstack([tubes.counts(clusters) for clusters in tiles])
    first, middle, last = counts
    ends = np.minimum.reduce([first, last, tubes.sizes])  # A few strays may have a very wide tube.
    repeats = variances.sum(axis=0) / counts.sum(axis=0).clip(1)
    sure = ends - middle > _DEVIATIONS * np.sqrt(repeats * (ends + middle))
    return int(np.count_nonzero(sure & (middle <= _MOST_IN_VALLEY * ends)))


class _Tubes:
    """A tube from each centre to the nearest other, wide enough for most rows of either."""

    def __init__(self, points: Floats, labels: Labels) -> None:
        sums, sizes = block_sums(points, labels, None, int(labels.max()) + 1, False)
        self._points, self._squares = points, squared_norms(points).astype(points.dtype)
        self._labels = labels = (np.cumsum(sizes > 0, dtype=np.int32) - 1)[labels]
        self.centres, sizes = sums[sizes > 0] / sizes[sizes > 0, None], sizes[sizes > 0]
        self.sizes, ids = sizes, distinct_ids(points)
        self._copies = np.bincount(ids)[ids]
        errors = squared_norms(points - self.centres.astype(points.dtype)[labels])
        outermost = (np.cumsum(sizes) - np.ceil((1 - _IN_TUBE) * sizes)).astype(np.intp)
        rounding = 16 * np.finfo(points.dtype).eps * self._squares.max()
        self._squared_radii = errors[np.lexsort((errors, labels))[outermost]] + rounding
        self._pulls = errors / (sizes - 1).clip(1)[labels]

    def counts(self, clusters: Integers) -> Floats:
        """Count the rows at the start, middle and end of the tubes from some `clusters`.

        The variance of each count follows: copies of a row come and go together.
        """
        starts, points, dtype = self.centres[clusters], self._points, self._points.dtype
        ranks = squared_norms(self.centres) - 2 * starts @ self.centres.T
        ranks[np.arange(len(clusters)), clusters] = np.inf
        neighbours = ranks.argmin(axis=1)
        lines = self.centres[neighbours] - starts
        lengths = np.sqrt(squared_norms(lines)).clip(np.finfo(dtype).eps)
        directions = lines / lengths[:, None]
        along = directions.astype(dtype) @ points.T
        along -= (directions * starts).sum(axis=1, keepdims=True).astype(dtype)
        across = self._squares - (2 * starts).astype(dtype) @ points.T - np.square(along)
        room = self._squared_radii[[clusters, neighbours]].max(axis=0) - squared_norms(starts)
        tube, row = np.nonzero(across <= room.astype(dtype)[:, None])
        # A row draws its own centre towards it, which in many columns would dig a false valley.
        own, gaps = self._labels[row], lengths[tube]
        side = (own == clusters[tube]).astype(np.int8) - (own == neighbours[tube])
        places = (along[tube, row] + side * self._pulls[row] / gaps) / gaps
        stretches = [np.abs(places - place) <= _REACH for place in (0, 0.5, 1)]
        return np.array(
            [
                [np.bincount(tube, worth * inside, len(clusters)) for inside in stretches]
                for worth in (1, self._copies[row])
            ]
        )
