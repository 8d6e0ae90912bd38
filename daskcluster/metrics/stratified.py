"""A sample of every cluster, by priority sampling, with weights that restore the whole."""

from typing import Any, NamedTuple

import numpy as np

from daskcluster.engine.blocks import Blocks
from daskcluster.engine.rows import Matrix, Rows, stack
from daskcluster.engine.sampling import row_draws
from daskcluster.metrics.distances import Floats
from daskcluster.metrics.labels import Labels

_EVEN_SHARE = 0.25  # Of the sample goes to all clusters alike, and the rest by their weights.
_LEAST_PER_CLUSTER = 4
_TILE_ROWS = 2**16


class Strata(NamedTuple):
    """Sampled rows, cluster by cluster, and in random order inside each."""

    matrix: Matrix
    labels: Labels
    weights: Floats  # The rows' own.
    chances: Floats  # Of being drawn.
    stands_for: Floats  # The weight of the rows that each represents.


def sample_clusters(
    rows: Rows, labels: Blocks[Labels], totals: Floats, size: int, seed: int
) -> Strata:
    """Draw about `size` rows. `totals` weigh the clusters; heavier rows are likelier."""
    k = len(totals)
    shares = _EVEN_SHARE / np.count_nonzero(totals) + (1 - _EVEN_SHARE) * totals / totals.sum()
    quotas = np.maximum(np.round(size * shares), _LEAST_PER_CLUSTER).astype(np.intp)
    # A row's key is its draw over its weight. Blocks send those that could make the quota.
    cuts = np.divide(quotas + 6 * np.sqrt(quotas) + 20, totals, np.zeros(k), where=totals > 0)
    drawn = rows.blocks.map(_low_keys, labels, rows.weights_or_none, rows.starts, cuts, seed)
    matrix, ids, weights, keys = (stack(list(part)) for part in zip(*drawn.gather(), strict=True))

    order = np.lexsort((keys, ids))
    ranks = ranks_in_cluster(ids[order])
    first_left_out = order[ranks == quotas[ids[order]]]
    cuts[ids[first_left_out]] = keys[first_left_out]
    taken = order[ranks < quotas[ids[order]]]
    ids, weights = ids[taken], weights[taken]

    chances = np.minimum(weights * cuts[ids], 1)
    certain = chances == 1
    unseen = np.maximum(totals - np.bincount(ids, weights * certain, k), 0)
    each = unseen / np.maximum(np.bincount(ids, ~certain, k), 1)
    return Strata(matrix[taken], ids, weights, chances, np.where(certain, weights, each[ids]))


def ranks_in_cluster(sorted_labels: Labels) -> Any:
    """Return how many earlier rows share each row's label."""
    return np.arange(len(sorted_labels)) - np.searchsorted(sorted_labels, sorted_labels)


def _low_keys(
    block: Matrix, labels: Labels, weights: Floats | None, start: int, cuts: Floats, seed: int
) -> tuple[Matrix, Labels, Floats, Floats]:
    cuts = np.append(cuts, 0)  # For label -1.
    positions, draws = [np.empty(0, np.intp)], [np.empty(0)]
    for first in range(0, len(labels), _TILE_ROWS):
        limits = cuts.take(labels[first : first + _TILE_ROWS])
        if weights is not None:
            limits *= weights[first : first + _TILE_ROWS]
        tile_draws = row_draws(seed, start + first, len(limits))
        low = np.flatnonzero(tile_draws < limits)
        positions.append(first + low)
        draws.append(tile_draws[low])
    taken = np.concatenate(positions)
    own = np.ones(len(taken)) if weights is None else weights[taken]
    return block[taken], labels[taken], own, np.concatenate(draws) / own
