"""How crowded the borders between clusters are.

Real groups have thin ground between them. A cut through one cloud has as many rows at the border
as beside it, in any number of columns, whereas the silhouette's scale depends on the data.
"""

import numpy as np

from daskcluster.cluster.block_kernel import Centres
from daskcluster.cluster.nearest import nearest_centres
from daskcluster.cluster.search import Solution
from daskcluster.kernels.sparse_products import Floats, Integers
from daskcluster.metrics.dispersion import block_sums
from daskcluster.metrics.distances import squared_norms
from daskcluster.metrics.labels import Labels

_BORDER_WIDTH = 0.3  # Of the way from a border to the centre.
_TILE_VALUES = 2**17
_TRUSTED_SIZE = 4  # A stray row or two is not a whole cluster's worth of evidence.
_ROUNDING = 1e-14
_LEAST_OFF_CENTRE = 0.05
_ISLAND_ROWS = 1_000
_ISLAND_NEIGHBOURS = 12  # Chance leaves no gap this many rows wide, even in one column.
_UNASKED_ISLAND_NEIGHBOURS = 16  # Wider, where any gap in the sample would do.


def crowding(points: Floats, solution: Solution) -> float:
    """Return the share of a cluster's rows that lie near a border, averaged over clusters.

    Clusters count alike, or one dense core would hide that its tail is merely cut off from it.
    """
    sizes = np.bincount(solution.labels)
    labels = (np.cumsum(sizes > 0) - 1)[solution.labels]
    centres, sizes = solution.centres[np.flatnonzero(sizes)], sizes[sizes > 0]
    if len(sizes) < 2:
        return 1.0
    depths = _depths(points, labels, centres, sizes)
    nearness = np.exp(-np.square(depths.clip(0, 1) / _BORDER_WIDTH))
    shares = np.bincount(labels, nearness) / sizes
    return float(np.average(shares, weights=sizes.clip(0, _TRUSTED_SIZE)))


def _depths(points: Floats, labels: Integers, centres: Centres, sizes: Integers) -> Floats:
    """Return how far inside its cluster each row is: 0 at the nearest border, 1 at the centre.

    The row is left out of its own centre, which would otherwise follow it in a small cluster.
    """
    offsets = points - centres[labels]
    others = centres[_nearest_borders(offsets, labels, centres)]
    fellows = sizes[labels] - 1
    own = centres[labels] - offsets / fellows.clip(1)[:, None]
    lead = squared_norms(points - others) - squared_norms(points - own)
    return np.asarray((fellows > 0) * lead / squared_norms(own - others).clip(_ROUNDING))


def _nearest_borders(offsets: Floats, labels: Integers, centres: Centres) -> Integers:
    """Return the cluster towards which each row has gone the largest part of the way."""
    precise = centres.astype(np.float64)
    squares = squared_norms(precise)
    gaps = squares[:, None] + squares - 2 * precise @ precise.T
    scales = (1 / gaps.clip(_ROUNDING)).astype(offsets.dtype)
    nearest, step = np.empty(len(labels), np.intp), max(1, _TILE_VALUES // len(centres))
    for start in range(0, len(labels), step):
        tile = slice(start, start + step)
        towards = offsets[tile] @ centres.T
        own = np.arange(len(towards)), labels[tile]
        towards -= towards[own][:, None]
        towards *= scales[labels[tile]]
        towards[own] = -np.inf
        nearest[tile] = towards.argmax(axis=1)
    return nearest


def are_islands(points: Floats, labels: Labels) -> bool:
    """Say whether clusters that have no centres, such as rings, are parted by empty ground."""
    sums, sizes = block_sums(points, labels, None, int(labels.max()) + 1, False)
    present = np.flatnonzero(sizes)
    nearest = present[nearest_centres(points, sums[present] / sizes[present, None])[0]]
    if np.mean(nearest != labels) < _LEAST_OFF_CENTRE:
        return False
    ranks, kept = _neighbour_ranks(points)
    foreign = ranks.min(axis=1, where=labels[kept, None] != labels[kept], initial=np.inf)
    fellows = np.count_nonzero(ranks < foreign[:, None], axis=1)
    return bool(np.isfinite(foreign).all() and fellows.min() > _ISLAND_NEIGHBOURS)


def has_islands(points: Floats) -> bool:
    """Say whether empty ground parts the rows anywhere, in whatever shape."""
    from scipy.sparse.csgraph import connected_components

    ranks, _ = _neighbour_ranks(points)
    farthest = min(_UNASKED_ISLAND_NEIGHBOURS, len(ranks) - 1)
    reach = np.partition(ranks, farthest, axis=1)[:, [farthest]]
    return bool(connected_components(ranks <= reach, directed=False)[0] > 1)


def _neighbour_ranks(points: Floats) -> tuple[Floats, Integers]:
    """For some distinct rows, return lines that rise with the distance, and which rows they are."""
    points, kept = np.unique(points[:_ISLAND_ROWS].astype(np.float64), axis=0, return_index=True)
    return squared_norms(points) - 2 * points @ points.T, kept
