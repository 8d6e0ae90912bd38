"""The palette of one image's colours, in memory."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from daskcluster.cluster.dense_kernel import LONG_STRIDE
from daskcluster.cluster.fit import MAX_ITER, TOL, fit_matrix
from daskcluster.cluster.nearest import nearest_centres
from daskcluster.cluster.seeding import as_odds
from daskcluster.cluster.settling import Points as WeightedPoints
from daskcluster.kernels.colours import Codes, pool_cells
from daskcluster.kernels.restarts import best_of_starts
from daskcluster.kernels.vectors import BATCH
from daskcluster.pipeline.images.counts import Counts
from daskcluster.pipeline.images.names import css_names, hex_codes
from daskcluster.pipeline.images.spaces import Points, Space

_MANY_COLOURS = 2**17  # From here K-Means' own search on samples is a small part of the work.
_CELLS_PER_CENTRE = 64
_FEW_CENTRES = 16  # Up to here plain restarts do as well as a search, and hold no GIL.
_STARTS = 10
_EFFORT = 0.15


class Color(NamedTuple):
    rgb: tuple[int, int, int]
    hex: str
    share: float
    name: str  # The nearest in CSS.


class Palette(NamedTuple):
    rgb: NDArray[np.uint8]
    labels: NDArray[np.int32]  # For each distinct colour, its entry in `rgb`.

    def shares(self, counts: Counts) -> NDArray[np.float64]:
        alpha_sums = np.bincount(self.labels, counts.alpha_sums, len(self.rgb))
        return np.asarray(alpha_sums / max(alpha_sums.sum(), 1))

    def colors(self, counts: Counts) -> list[Color]:
        """Return the entries that have any pixels, largest first."""
        order = largest_first(shares := self.shares(counts))
        rgb = self.rgb[order]
        fields = map(tuple, rgb.tolist()), hex_codes(rgb), shares[order].tolist(), css_names(rgb)
        return list(map(Color._make, zip(*fields, strict=True)))


def own_palette(counts: Counts, k: int, space_name: str, seed: int) -> Palette:
    """Return `k` colours, or fewer if the image has fewer."""
    space = Space.fitted(space_name, counts)
    points, weights = space.points(counts.codes), counts.weights
    k = min(k, len(points))
    if len(points) >= _MANY_COLOURS:
        centres, labels, _ = fit_matrix(points, k, weights=weights, seed=seed)
        return Palette(space.rgb(centres), labels)
    start = _search(*_pooled(counts.codes, points, weights, _CELLS_PER_CENTRE * k), k, seed)
    centres = WeightedPoints(points, weights, "euclidean").settle(start, TOL, MAX_ITER).centres
    return Palette(space.rgb(centres), nearest_centres(points, centres)[0])


def _search(cells: Points, masses: NDArray[np.float64], k: int, seed: int) -> Points:
    if k > _FEW_CENTRES:
        return fit_matrix(cells, k, weights=masses, seed=seed, effort=_EFFORT)[0]
    rows, best = WeightedPoints(cells, masses, "euclidean"), np.empty((k, 3), np.float32)
    uniforms = np.random.default_rng(seed % 2**63).random((_STARTS, k, BATCH))
    odds = as_odds(masses, cells.dtype)
    best_of_starts(rows.matrix, rows.panels, rows.weights, odds, uniforms, LONG_STRIDE, best)
    return best


def _pooled(
    codes: Codes, points: Points, weights: NDArray[np.float64], fewest: int
) -> tuple[Points, NDArray[np.float64]]:
    """Return the means and weights of the cells in the coarsest grid that fills `fewest`."""
    for bits in (4, 5, 6):
        slots, sums = np.full(8**bits, -1, np.int32), np.zeros((min(len(codes), 8**bits), 4))
        filled = pool_cells(codes, bits, points, weights, slots, sums)
        if filled >= fewest:
            masses = sums[:filled, 3].copy()
            return (sums[:filled, :3] / masses[:, None]).astype(np.float32), masses
    return points, weights


def largest_first(shares: NDArray[np.float64]) -> NDArray[np.intp]:
    """Return the entries that have any pixels, by falling share."""
    return np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
