"""The sample on which trial clusterings run. A row of weight 3 counts as three rows."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from daskcluster.cluster.block_kernel import Weights
from daskcluster.engine.blocks import Blocks, add_up
from daskcluster.engine.rows import Matrix, Rows, row_slice, stack
from daskcluster.engine.sampling import row_draws
from daskcluster.metrics.distances import Floats
from daskcluster.metrics.labels import Labels

_LEAST_LONG_ROWS = 2_000


class TrialSample(NamedTuple):
    """Rows of equal weight in random order, so that any part is a sample too."""

    matrix: Matrix
    labels: Labels  # Zeros if the rows came without labels.
    row_weight: float  # How much of the input each row stands for.

    def within_entries(self, entries: int, needed_rows: int) -> TrialSample:
        """Return fewer sparse rows if they are long: each then says more, and costs more."""
        if not sp.issparse(self.matrix):
            return self
        affordable = int(np.searchsorted(self.matrix.indptr, entries))
        count = min(max(affordable, needed_rows, _LEAST_LONG_ROWS), len(self.labels))
        row_weight = self.row_weight * len(self.labels) / count
        return TrialSample(row_slice(self.matrix, 0, count), self.labels[:count], row_weight)


def trial_sample(
    rows: Rows, size: int, seed: int, labels: Blocks[Labels] | None = None
) -> TrialSample:
    """Bring about `size` rows to this process, or all if there are fewer."""
    total, repeats = float(rows.count), float(rows.count)
    if rows.weights:
        total, repeats = rows.weights.map(_weight_and_repeats).reduce(add_up)
    copies_per_weight = min(size, repeats) / total
    known = Blocks.or_nones(labels, len(rows.sizes))
    drawn = rows.blocks.map(
        _copies, rows.starts, rows.weights_or_none, known, seed, copies_per_weight
    )
    matrix, found = (stack(list(parts)) for parts in zip(*drawn.gather(), strict=True))
    order = np.random.default_rng(seed % 2**63).permutation(len(found))
    return TrialSample(matrix[order], found[order], total / len(found))


def two_parts(count: int, least: int) -> tuple[slice, slice]:
    """Return a sample's halves, or overlapping parts of `least` rows if halves have fewer."""
    size = max(count // 2, min(least, count - 1), 1)
    return slice(size), slice(count - size, None)


def _weight_and_repeats(weights: Floats) -> tuple[float, float]:
    """A row counts at least once, so that weights may also be shares that add up to 1."""
    return float(weights.sum()), float(np.maximum(weights, 1).sum(where=weights > 0))


def _copies(
    block: Matrix,
    start: int,
    weights: Weights,
    labels: Labels | None,
    seed: int,
    copies_per_weight: float,
) -> tuple[Matrix, Labels]:
    """Take each row as often as its weight calls for, rounded up or down at random."""
    draws = row_draws(seed, start, block.shape[0])
    expected = copies_per_weight if weights is None else copies_per_weight * weights
    taken = np.flatnonzero(draws < expected)
    if weights is not None:
        copies = np.ceil(copies_per_weight * weights[taken] - draws[taken])
        taken = np.repeat(taken, copies.astype(np.intp))
    return block[taken], np.zeros(len(taken), np.int32) if labels is None else labels[taken]
