"""Weight, mean and centred scatter of rows: exact, mergeable, and found in one pass.

A block is measured from a point inside its own data, so a large offset costs no precision.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from daskcluster.engine.blocks import FAN_IN, Blocks
from daskcluster.engine.inputs import require_finite
from daskcluster.engine.rows import Matrix, Rows
from daskcluster.errors import InputError
from daskcluster.kernels.moments import add_deviations

type Floats = NDArray[np.float64]

_TILE_VALUES = 2**17
_LEAST_TILE_ROWS = 1024  # Adding a tile's product to the total must cost little beside making it.
_MERGE_MANY_COLUMNS = 1024
_ROUNDING = 8 * np.finfo(np.float64).eps


class Moments(NamedTuple):
    """`scatter` sums products of deviations from `mean`: a matrix, or only its diagonal."""

    weight: float
    mean: Floats
    scatter: Floats

    @property
    def variance(self) -> Floats:
        """Each column's variance, with no correction for the sample's size."""
        squares = self.scatter if self.scatter.ndim == 1 else self.scatter.diagonal()
        return np.maximum(squares, 0) / self.weight

    @property
    def constant(self) -> NDArray[np.bool_]:
        """Which columns vary by no more than rounding."""
        return np.sqrt(self.variance) <= _ROUNDING * np.abs(self.mean)

    @property
    def scale(self) -> Floats:
        """What to divide by for unit variance: the deviation, or 1 for a constant column."""
        return np.where(self.constant, 1.0, np.sqrt(self.variance))


def column_moments(rows: Rows) -> Moments:
    """Return each column's moments. NaN and infinity are refused."""
    return rows.blocks.map(block_column_moments, rows.weights_or_none).reduce(merge_moments)


def scatter_moments(rows: Rows, *, quick: bool = False) -> Moments:
    """Return the moments with the full scatter matrix. NaN and infinity are refused.

    `quick` multiplies float32 rows in float32: twice as fast, and good to about six digits.
    """
    parts = rows.blocks.map(block_scatter_moments, rows.weights_or_none, quick)
    return reduce_scatters(parts, rows.columns)


def reduce_scatters(parts: Blocks[Moments], columns: int) -> Moments:
    """Merge the blocks' full moments. A worker holds only two large matrices at a time."""
    return parts.reduce(merge_moments, FAN_IN if columns <= _MERGE_MANY_COLUMNS else 2)


def merge_moments(parts: list[Moments]) -> Moments:
    """Return the moments of all the parts' rows together."""
    filled = [part for part in parts if part.weight] or parts[:1]
    if len(filled) == 1:
        return filled[0]
    weights = np.array([part.weight for part in filled], dtype=np.float64)
    # Measured from one part's mean, a constant column stays exactly constant.
    offsets = np.array([part.mean - filled[0].mean for part in filled])
    shift = weights @ offsets / weights.sum()
    between = (offsets - shift) * np.sqrt(weights)[:, None]
    scatter = between.T @ between if filled[0].scatter.ndim == 2 else (between**2).sum(axis=0)
    for part in filled:
        scatter += part.scatter
    return Moments(float(weights.sum()), filled[0].mean + shift, scatter)


def block_column_moments(block: Matrix, weights: Floats | None) -> Moments:
    """Return each column's moments for one block."""
    columns = block.shape[1]
    weight = _total_weight(block, weights)
    if not weight:
        return _no_moments(block)
    if sp.issparse(block):
        shifted, origin = _shifted_sparse(block)
        each = np.ones(block.shape[0]) if weights is None else weights
        sums, squares = each @ shifted, each @ shifted.power(2)
    else:
        origin = _heaviest_row(block, weights).astype(np.float64)
        sums, squares = np.zeros(columns), np.zeros(columns)
        add_deviations(block, np.empty(0) if weights is None else weights, origin, sums, squares)
    return _centred(block, weight, origin, sums, squares)


def block_scatter_moments(block: Matrix, weights: Floats | None, quick: bool) -> Moments:
    """Return one block's part of `scatter_moments`."""
    weight = _total_weight(block, weights)
    if not weight:
        return _no_moments(block)
    roots = None if weights is None else np.sqrt(weights)
    if sp.issparse(block):
        shifted, origin = _shifted_sparse(block)
        if roots is not None:
            shifted = sp.diags(roots) @ shifted
        sums = (np.ones(block.shape[0]) if roots is None else roots) @ shifted
        return _centred(block, weight, origin, sums, (shifted.T @ shifted).toarray())
    with np.errstate(all="ignore"):
        origin, sums, products = _tile_products(block, roots, block.dtype if quick else np.float64)
    if quick and not np.isfinite(products.diagonal()).all():  # Squares may overflow float32.
        return block_scatter_moments(block, weights, quick=False)
    return _centred(block, weight, origin, sums, products)


def _tile_products(
    block: NDArray[Any], roots: Floats | None, dtype: Any
) -> tuple[Floats, Floats, Floats]:
    """Return a point amid the rows, and the weighted sums and products of deviations from it."""
    count, columns = block.shape
    height = min(count, max(_LEAST_TILE_ROWS, _TILE_VALUES // columns))
    probe = slice(None, None, max(1, count // 64))
    if roots is None or roots[probe].any():
        origin = block_column_moments(
            np.ascontiguousarray(block[probe]), None if roots is None else roots[probe] ** 2
        ).mean.astype(dtype)
    else:
        origin = _heaviest_row(block, roots).astype(dtype)
    # NumPy broadcasts slowly over short rows, so those get an origin of the tile's own shape.
    origins = np.tile(origin, (height, 1)) if columns < 32 else origin[None]
    buffer, ones = np.empty((height, columns), dtype), np.ones(height, dtype)
    sums, products = np.zeros(columns), np.zeros((columns, columns))
    for start in range(0, count, height):
        size = min(height, count - start)
        tile = np.subtract(block[start : start + size], origins[:size], out=buffer[:size])
        each = ones[:size]
        if roots is not None:
            each = roots[start : start + size].astype(dtype)
            tile *= each[:, None]
        sums += each @ tile
        products += tile.T @ tile
    return origin.astype(np.float64), sums, products


def _total_weight(block: Matrix, weights: Floats | None) -> float:
    return float(block.shape[0] if weights is None else weights.sum())


def _no_moments(block: Matrix) -> Moments:
    """A merge skips these, so they need no matrix."""
    columns = require_finite(block).shape[1]
    return Moments(0.0, np.zeros(columns), np.zeros(columns))


def _heaviest_row(block: NDArray[Any], weights: Floats | None) -> NDArray[Any]:
    row: NDArray[Any] = block[0 if weights is None else weights.argmax()]
    return row


def _shifted_sparse(block: Matrix) -> tuple[Matrix, Floats]:
    """Shift the columns that hold no zero. In the others, the mean cannot dwarf the spread."""
    full = np.bincount(block.indices, minlength=block.shape[1]) == block.shape[0]
    origin = np.where(full, block[0].toarray()[0].astype(np.float64), 0.0)
    values = block.data - origin[block.indices]
    return sp.csr_matrix((values, block.indices, block.indptr), shape=block.shape), origin


def _centred(
    block: Matrix, weight: float, origin: Floats, sums: Floats, products: Floats
) -> Moments:
    if not np.isfinite(products if products.ndim == 1 else products.diagonal()).all():
        require_finite(block)
        raise InputError("Values beyond 1e150 overflow when squared. Scale or drop them first.")
    shift = sums / weight
    products -= np.outer(sums, shift) if products.ndim == 2 else sums * shift
    return Moments(weight, origin + shift, products)
