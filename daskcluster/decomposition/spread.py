"""How rows spread about their mean, in whichever form is smallest, and its leading axes."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from numpy.typing import NDArray

from daskcluster.decomposition.moments import (
    Floats,
    Moments,
    column_moments,
    merge_moments,
    scatter_moments,
)
from daskcluster.decomposition.svd import randomized_svd
from daskcluster.engine.blas import one_blas_thread
from daskcluster.engine.memory import fits_in_memory
from daskcluster.engine.rows import Matrix, Rows, stack
from daskcluster.errors import InputError

EXACT_COLUMNS = 4096  # The scatter matrix then takes 128 MiB.


class Spread(NamedTuple):
    """Moments with the full scatter, or with its diagonal and a `root`.

    `root.T @ root` is the scatter: exactly for a few rows, and cut to a rank for wide data.
    """

    moments: Moments
    root: Floats | None = None


def has_exact_spread(rows: Rows) -> bool:
    """Say whether the scatter matrix, or else the rows themselves, are small enough to hold."""
    few_rows = not rows.sparse and rows.count * rows.columns <= EXACT_COLUMNS**2
    return rows.columns <= EXACT_COLUMNS or few_rows


def exact_spread(rows: Rows, *, quick: bool = False) -> Spread:
    """Return the spread of rows that `has_exact_spread` accepts."""
    if rows.count >= rows.columns:
        return Spread(scatter_moments(rows, quick=quick))
    matrix = stack(rows.blocks.gather())
    weights = None if rows.weights is None else np.concatenate(rows.weights.gather())
    moments = column_moments(Rows.of(matrix, weights))
    return Spread(moments, _deviations(matrix, weights, moments.mean, np.float64))


def _deviations(block: Matrix, weights: Floats | None, mean: Floats, dtype: Any) -> NDArray[Any]:
    """Return dense rows whose plain scatter about zero is the block's weighted one about `mean`."""
    deviations = (block.toarray() if sp.issparse(block) else block) - mean
    if weights is not None:
        deviations *= np.sqrt(weights)[:, None]
    return np.asarray(deviations, dtype)


def sketched_spread(rows: Rows, moments: Moments, rank: int, seed: int) -> Spread:
    """Return the spread along about the `rank` leading axes. Unweighted rows stay sparse."""
    rank = min(rank, rows.count, rows.columns)
    if not fits_in_memory(4 * 8 * rank * rows.columns):
        raise InputError(
            f"{rank:,} components of {rows.columns:,} columns do not fit in memory. Ask for fewer."
        )
    mean: Floats | None = moments.mean
    if rows.weights is not None:
        blocks = rows.blocks.map(_deviations, rows.weights, mean, rows.dtype)
        rows, mean = replace(rows, blocks=blocks, sparse=False), None
    singular_values, components = randomized_svd(rows, rank, seed, mean=mean)
    return Spread(moments, np.asarray(singular_values[:, None] * components, np.float64))


@one_blas_thread()
def merge_spreads(first: Spread, second: Spread, rank: int | None) -> Spread:
    """Return the spread of both sets of rows. Only wide data is cut to `rank`."""
    columns = len(first.moments.mean)
    if first.root is None or second.root is None:
        return Spread(merge_moments([_with_matrix(first), _with_matrix(second)]))
    moments = merge_moments([first.moments, second.moments])
    pull = np.sqrt(first.moments.weight * second.moments.weight / moments.weight)
    root = np.vstack([first.root, second.root, pull * (first.moments.mean - second.moments.mean)])
    merged = Spread(moments, root)
    if columns <= EXACT_COLUMNS:
        return merged if len(root) < columns else Spread(_with_matrix(merged))
    if rank is None or len(root) <= rank:
        return merged
    return Spread(moments, _leading_eigenpairs(root @ root.T, rank)[1] @ root)


def _with_matrix(spread: Spread) -> Moments:
    if spread.root is None:
        return spread.moments
    return spread.moments._replace(scatter=spread.root.T @ spread.root)


def rescaled(spread: Spread, factor: Floats) -> Spread:
    """Return the spread that the rows would have with each column multiplied by `factor`."""
    weight, mean, scatter = spread.moments
    if spread.root is None:
        return Spread(Moments(weight, mean * factor, scatter * factor * factor[:, None]))
    return Spread(Moments(weight, mean * factor, scatter * factor**2), spread.root * factor)


def leading_axes(spread: Spread, count: int) -> tuple[Floats, Floats]:
    """Return the scatter's `count` largest eigenvalues, and their unit vectors as rows.

    A root gives no more axes than it has rows.
    """
    if spread.root is None:
        return _leading_eigenpairs(spread.moments.scatter, count)
    values, mixes = _leading_eigenpairs(spread.root @ spread.root.T, count)
    # QR, not division by the length: an axis of no variance must be a unit vector too.
    axes = scipy.linalg.qr((mixes @ spread.root).T, mode="economic", check_finite=False)[0]
    return values, axes.T


def _leading_eigenpairs(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    size = len(matrix)
    if 0 < count <= size // 8:
        wanted = (size - count, size - 1)
        values, vectors = scipy.linalg.eigh(matrix, subset_by_index=wanted, check_finite=False)
    else:
        values, vectors = np.linalg.eigh(matrix)
    return np.maximum(values[::-1][:count], 0), vectors.T[::-1][:count]


def with_fixed_signs(axes: Floats) -> Floats:
    """Flip each row so that its largest entry is positive, as scikit-learn does."""
    largest = np.take_along_axis(axes, np.abs(axes).argmax(axis=1, keepdims=True), axis=1)
    return np.ascontiguousarray(np.where(largest < 0, -axes, axes))
