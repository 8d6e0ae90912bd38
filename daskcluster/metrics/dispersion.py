"""Sums by cluster, and the scores that compare spread within and between clusters."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from daskcluster.engine.blas import one_blas_thread
from daskcluster.engine.blocks import Blocks, add_up
from daskcluster.engine.inputs import as_rows
from daskcluster.engine.rows import Matrix, Rows, stack
from daskcluster.errors import InputError
from daskcluster.kernels.cluster_sums import add_dense_rows
from daskcluster.kernels.sparse_rows import Vectors, group_sums, paired_dots
from daskcluster.metrics.distances import Floats, dense, inverse_norms, pairwise, squared_norms
from daskcluster.metrics.labels import Labels, cluster_ids

_DENSE_SUM_CELLS = 2**22  # Sums of sparse rows stay sparse above this many cells.
_TILE_CELLS = 2**17


def cluster_sums(rows: Rows, labels: Blocks[Labels], k: int) -> tuple[Floats, Floats]:
    """Return each cluster's weighted sum of rows (k x columns), and its weight. -1 is skipped."""
    sums, weights = compact_cluster_sums(rows, labels, k)
    return dense(sums), weights


def compact_cluster_sums(
    rows: Rows, labels: Blocks[Labels], k: int, *, unit: bool = False
) -> tuple[Matrix, Floats]:
    """As `cluster_sums`, but CSR when that is large. With `unit`, rows count as of length 1."""
    parts = rows.blocks.map(_sums_like_block, labels, rows.weights_or_none, k, unit)
    sums, weights = parts.reduce(_add_sparse_sums if rows.sparse else add_up)
    return _dense_if_small(sums), weights


def block_sums(
    block: Matrix, labels: Labels, weights: Floats | None, k: int, unit: bool
) -> tuple[Matrix, Floats]:
    """As `compact_cluster_sums`, for one block."""
    sums, totals = _sums_like_block(block, labels, weights, k, unit)
    return _dense_if_small(sums), totals


def _dense_if_small(sums: Matrix) -> Matrix:
    return sums if sums.shape[0] * sums.shape[1] > _DENSE_SUM_CELLS else dense(sums)


def _sums_like_block(
    block: Matrix, labels: Labels, weights: Floats | None, k: int, unit: bool
) -> tuple[Matrix, Floats]:
    factors = np.ones(len(labels)) if weights is None else weights
    if unit:
        factors = factors * inverse_norms(block)
    if sp.issparse(block):
        sums = _sparse_sums(block, labels, factors, k)
    else:
        sums = np.zeros((k, block.shape[1]))
        add_dense_rows(block, labels, factors, sums)
    return sums, cluster_weights(labels, weights, k)


def _add_sparse_sums(parts: list[tuple[Matrix, Floats]]) -> tuple[Matrix, Floats]:
    """One pass over all parts, where adding them in turn would rewrite the total each time."""
    sums, weights = map(list, zip(*parts, strict=True))
    k = len(weights[0])
    labels = np.tile(np.arange(k, dtype=np.int32), len(parts))
    return membership(labels, np.ones(len(labels)), k) @ stack(sums), add_up(weights)


def _sparse_sums(block: Matrix, labels: Labels, factors: Floats, k: int) -> Matrix:
    assigned, shape = np.flatnonzero(labels >= 0), (k, block.shape[1])
    sums = group_sums(block, assigned, labels[assigned], factors[assigned], shape)
    return sp.csr_matrix((sums.data, sums.indices, sums.indptr), shape)


def cluster_weights(labels: Labels, weights: Floats | None, k: int) -> Floats:
    """Return the weight that one block gives each cluster. -1 is skipped."""
    return np.bincount(labels + 1, weights, k + 1)[1:].astype(np.float64)


def membership(labels: Labels, factors: Floats, k: int) -> Matrix:
    """Return the k x rows CSR matrix that holds each assigned row's factor under its cluster."""
    assigned = np.flatnonzero(labels >= 0).astype(np.int32)
    return sp.csr_matrix((factors[assigned], (labels[assigned], assigned)), (k, len(labels)))


def too_few_or_many(k: int, count: float) -> str | None:
    """Return why no score of separation exists for `count` rows in `k` clusters, if none does."""
    if k < 2:
        return f"it needs at least 2 clusters, and there {'is 1' if k else 'are none'}"
    return "every row is a cluster of its own" if k >= count else None


def calinski_harabasz_score(X: Any, labels: Any) -> float:
    """Return the variance between clusters over that within them. Higher is better."""
    centres, sizes, _, within = _spread(X, labels, "Calinski-Harabasz")
    middle = np.average(centres, axis=0, weights=sizes)
    between = (sizes * squared_norms(centres - middle)).sum()
    if not within.any():
        return 1.0  # scikit-learn's convention.
    return float(between * (sizes.sum() - len(sizes)) / (within.sum() * (len(sizes) - 1)))


def davies_bouldin_score(X: Any, labels: Any) -> float:
    """Return how much each cluster overlaps its worst neighbour, on average. Lower is better."""
    centres, sizes, distances, _ = _spread(X, labels, "Davies-Bouldin")
    radii, worst = distances / sizes, []
    step = max(1, _TILE_CELLS // len(sizes))
    for start in range(0, len(sizes), step):
        gaps = pairwise(centres[start : start + step], centres, "euclidean", {})
        gaps[gaps == 0] = np.inf
        worst.append(((radii[start : start + step, None] + radii) / gaps).max(axis=1))
    return float(np.concatenate(worst).mean())


@one_blas_thread()
def _spread(data: Any, labels: Any, score: str) -> tuple[Floats, Floats, Floats, Floats]:
    """Return each cluster's centre, size, and sums of distances and of squared distances."""
    rows = as_rows(data)
    ids, k = cluster_ids(labels, rows.sizes)
    sums, sizes = cluster_sums(rows, ids, k)
    if reason := too_few_or_many(k, sizes.sum()):
        raise InputError(f"The {score} score is undefined: {reason}. Use another clustering.")
    centres = sums / sizes[:, None]
    distances, squares = rows.blocks.map(block_spread, ids, None, centres).reduce(add_up)
    return centres, sizes, distances, squares


def block_spread(
    block: Matrix, labels: Labels, weights: Floats | None, centres: Matrix
) -> tuple[Floats, Floats]:
    """Return each cluster's weighted sums of distances to its centre, and of their squares."""
    if sp.issparse(block):
        centres, own = sp.csr_matrix(centres), np.maximum(labels, 0)
        vectors = Vectors(centres.indptr.astype(np.int64), centres.indices, centres.data)
        products = paired_dots(block, own, vectors, block.shape[1])
        squares = np.maximum(squared_norms(block) + squared_norms(centres)[own] - 2 * products, 0)
    else:
        squares, step = np.empty(len(labels)), max(1, _TILE_CELLS // block.shape[1])
        for start in range(0, len(labels), step):
            tile = slice(start, start + step)
            squares[tile] = squared_norms(block[tile] - centres.take(labels[tile], axis=0))
    k, each = centres.shape[0], 1 if weights is None else weights
    distances = each * np.sqrt(squares)
    return cluster_weights(labels, distances, k), cluster_weights(labels, each * squares, k)
