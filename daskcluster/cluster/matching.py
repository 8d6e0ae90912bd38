"""Matches the clusters of two runs, and starts the later run from the earlier one."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from daskcluster.cluster.block_kernel import Centres, Metric
from daskcluster.cluster.fit import fit_matrix
from daskcluster.engine.rows import Matrix, Rows
from daskcluster.engine.sampling import sample_rows
from daskcluster.metrics.distances import pairwise

# A cluster continues an earlier one only if it moved less than this part of the way from that
# centre to its nearest neighbour. Further off, it is as unlike it as a different cluster was.
_FURTHEST_MOVE = 0.75
_SAMPLE_ROWS = 20_000
_SAMPLE_CELLS = 2**25


def match_clusters(earlier: Matrix, later: Matrix, metric: Metric) -> tuple[Any, Any]:
    """Return for each later centre the earlier one that it continues, or -1, and how far it is.

    Both sets are in the earlier run's space.
    """
    from scipy.optimize import linear_sum_assignment

    apart = pairwise(earlier, earlier, metric, {})
    np.fill_diagonal(apart, np.inf)
    moves = pairwise(later, earlier, metric, {})
    costs = np.minimum(moves / (_FURTHEST_MOVE * apart.min(axis=1).clip(1e-30, 1e30)), 1)
    chosen, sources = linear_sum_assignment(costs)
    close = costs[chosen, sources] < 1
    chosen, sources = chosen[close], sources[close]
    continues, moved = np.full(len(moves), -1), np.full(len(moves), np.nan)
    continues[chosen], moved[chosen] = sources, moves[chosen, sources]
    return continues, moved


def continued_start(rows: Rows, kept: Centres, k: int, metric: Metric, seed: int) -> Centres:
    """Return `k` centres: `kept`, less those least missed or plus the most useful new ones."""
    if len(kept) == k:
        return kept
    size = max(4 * k, min(_SAMPLE_ROWS, _SAMPLE_CELLS // (k + len(kept))))
    matrix, _, weights = sample_rows(rows, size, seed)
    weights = np.ones(matrix.shape[0]) if weights is None else weights

    def errors_to(centres: Centres) -> NDArray[np.float64]:
        distances = pairwise(matrix, sp.csr_matrix(centres) if rows.sparse else centres, metric, {})
        return np.asarray(weights[:, None] * (distances if metric == "cosine" else distances**2))

    if len(kept) > k:
        return kept[_most_missed(errors_to(kept), k)]
    fresh = fit_matrix(matrix, k, weights=weights, metric=metric, seed=seed)[0]
    if not len(kept):
        return fresh
    added = _most_useful(errors_to(fresh), errors_to(kept).min(axis=1), k - len(kept))
    return np.concatenate([kept, fresh[added]])


def _most_missed(errors: NDArray[np.float64], count: int) -> NDArray[np.intp]:
    """Drop, one at a time, the centre whose rows lose least by going to their second nearest."""
    alive = np.ones(errors.shape[1], bool)
    nearest_two = np.argpartition(errors, 1, axis=1)[:, :2]
    while alive.sum() > count:
        first, second = np.take_along_axis(errors, nearest_two, axis=1).T
        losses = np.bincount(nearest_two[:, 0], second - first, len(alive))
        dropped = np.argmin(np.where(alive, losses, np.inf))
        alive[dropped], errors[:, dropped] = False, np.inf
        stale = (nearest_two == dropped).any(axis=1)
        nearest_two[stale] = np.argpartition(errors[stale], 1, axis=1)[:, :2]
    return np.flatnonzero(alive)


def _most_useful(offers: NDArray[np.float64], errors: NDArray[np.float64], count: int) -> list[int]:
    """Take, one at a time, the column of `offers` that lowers `errors` most."""
    taken: list[int] = []
    gains = (errors[:, None] - offers).clip(0).sum(axis=0)
    for _ in range(min(count, len(gains))):
        best = int(np.argmax(gains))
        served = offers[:, best] < errors
        gains -= (errors[served, None] - offers[served]).clip(0).sum(axis=0)
        errors[served] = offers[served, best]
        gains += (errors[served, None] - offers[served]).clip(0).sum(axis=0)
        gains[best] = -np.inf
        taken.append(best)
    return taken
