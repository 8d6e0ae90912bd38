"""The centres of given clusters, and each row's distance to its own."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from daskcluster.engine.blocks import Blocks
from daskcluster.engine.rows import Matrix, Rows
from daskcluster.metrics.dispersion import compact_cluster_sums
from daskcluster.metrics.distances import dense, squared_norms, unit_rows

_TILE_VALUES = 2**18


def centres_of(
    rows: Rows, labels: Blocks[NDArray[np.int32]], k: int, metric: str
) -> tuple[NDArray[Any], NDArray[np.float64]]:
    """Return each cluster's centre and weight. One with no weight has a centre of zeros."""
    sums, weights = compact_cluster_sums(rows, labels, k, unit=metric == "cosine")
    if metric == "cosine":
        return dense(unit_rows(sums, rows.dtype)), weights
    return (dense(sums) / np.where(weights > 0, weights, 1)[:, None]).astype(rows.dtype), weights


def distances_to_own(
    block: Matrix, labels: NDArray[np.int32], centres: NDArray[Any], metric: str
) -> NDArray[np.float32]:
    """Return the Euclidean distance, or 1 - cosine, to the centre that each label names."""
    if metric == "cosine":  # Between unit vectors, that is half the squared distance.
        apart = distances_to_own(unit_rows(block), labels, centres, "euclidean")
        return np.asarray(apart**2 / 2, np.float32)
    if sp.issparse(block):
        row_of = np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))
        terms = block.data * centres[labels[row_of], block.indices]
        products = np.bincount(row_of, terms, block.shape[0])
        squares = (squared_norms(block) + squared_norms(centres)[labels] - 2 * products).clip(0)
    else:
        squares, step = np.empty(len(block)), max(1, _TILE_VALUES // block.shape[1])
        for start in range(0, len(block), step):
            tile = slice(start, start + step)
            squares[tile] = squared_norms(block[tile] - centres[labels[tile]])
    return np.asarray(np.sqrt(squares), np.float32)
