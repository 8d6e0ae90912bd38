"""Products of the centred rows X with a thin dense matrix. Sparse rows are centred implicitly."""

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any

import numpy as np
import scipy.sparse as sp

from daskcluster.engine.blocks import Blocks
from daskcluster.engine.rows import Matrix, Rows, stack
from daskcluster.kernels.sparse_products import (
    Floats,
    from_panels,
    times,
    to_panels,
    transposed_times,
)

_TILE_BYTES = 2**24
_MOST_ENTRIES_GATHERED = 2**23
_MOST_ROWS_PER_COLUMN = 4  # So that X @ thin is not much larger than the model.


class BlockProducts:
    """One task for each block, wherever the blocks are."""

    def __init__(self, rows: Rows, mean: Floats | None) -> None:
        self._rows, self._mean = rows, mean

    def column_scatter(self, thin: Floats) -> Floats:
        """Return XᵀX @ thin."""
        blocks = self._rows.blocks
        if not self._rows.sparse:
            return blocks.map(_dense_column_scatter, thin, self._mean).reduce(_add_arrays)
        parts = blocks.map(_column_scatter, to_panels(thin, thin.dtype), self._mean)
        return from_panels(parts.reduce(_add_arrays), thin.shape[1])

    def gram(self, thin: Floats) -> Floats:
        """Return YᵀY in float64, for Y = X @ thin."""
        factor = to_panels(thin, thin.dtype) if self._rows.sparse else thin
        parts = self._rows.blocks.map(_block_gram, factor, self._mean, thin.shape[1])
        return parts.reduce(_add_arrays)


class PanelProducts:
    """One task for each panel of the thin matrix, on one CSR matrix in this process.

    For few entries, adding up a product from each block would cost more than making it.
    """

    def __init__(self, matrix: Matrix, mean: Floats | None) -> None:
        self._matrix, self._mean = matrix, mean

    def column_scatter(self, thin: Floats) -> Floats:
        """Return XᵀX @ thin."""
        return self._by_panel(_column_scatter, thin, self._matrix.shape[1])

    def row_scatter(self, thin: Floats) -> Floats:
        """Return XXᵀ @ thin."""
        return self._by_panel(_row_scatter, thin, self._matrix.shape[0])

    def transposed_times(self, thin: Floats) -> Floats:
        """Return Xᵀ @ thin."""
        return self._by_panel(_transposed_times, thin, self._matrix.shape[1])

    def gram(self, thin: Floats) -> Floats:
        """Return YᵀY in float64, for Y = X @ thin."""
        return _gram(self._by_panel(_times, thin, self._matrix.shape[0]))

    def _by_panel(self, multiply: Callable[..., Floats], thin: Floats, height: int) -> Floats:
        product = np.empty((height, thin.shape[1]), thin.dtype)
        lanes = to_panels(thin[:0], thin.dtype).shape[2]

        def fill(start: int) -> None:
            written = product[:, start : start + lanes]
            panels = to_panels(thin[:, start : start + lanes], thin.dtype)
            written[:] = multiply(self._matrix, panels, self._mean)[0, :, : written.shape[1]]

        Blocks.of(range(0, thin.shape[1], lanes)).map(fill).gather()
        return product


def products_of(rows: Rows, mean: Floats | None) -> BlockProducts | PanelProducts:
    """Choose by the data alone, so that results are the same on any scheduler."""
    if rows.sparse and rows.count <= _MOST_ROWS_PER_COLUMN * rows.columns:
        entries = sum(rows.blocks.map(attrgetter("nnz")).gather())
        if entries <= _MOST_ENTRIES_GATHERED:
            return PanelProducts(stack(rows.blocks.gather()), mean)
    return BlockProducts(rows, mean)


def _times(block: Matrix, panels: Floats, mean: Floats | None) -> Floats:
    product = times(block, panels)
    if mean is not None:
        product -= (mean.astype(block.dtype) @ panels)[:, None]
    return product


def _transposed_times(block: Matrix, panels: Floats, mean: Floats | None) -> Floats:
    product = transposed_times(block, panels)
    if mean is not None:
        for written, sums in zip(product, panels.sum(axis=1, dtype=np.float64), strict=True):
            written -= np.outer(mean.astype(block.dtype), sums.astype(block.dtype))
    return product


def _column_scatter(block: Matrix, panels: Floats, mean: Floats | None) -> Floats:
    return _transposed_times(block, _times(block, panels, mean), mean)


def _row_scatter(block: Matrix, panels: Floats, mean: Floats | None) -> Floats:
    return _times(block, _transposed_times(block, panels, mean), mean)


def _dense_column_scatter(block: Floats, thin: Floats, mean: Floats | None) -> Floats:
    product = np.zeros_like(thin)
    for tile in _centred_tiles(block, mean):
        product += tile.T @ (tile @ thin)
    return product


def _block_gram(block: Matrix, factor: Floats, mean: Floats | None, width: int) -> Floats:
    if sp.issparse(block):
        return _gram(from_panels(_times(block, factor, mean), width))
    grams = (_gram(tile @ factor) for tile in _centred_tiles(block, mean))
    return sum(grams, np.zeros((width, width)))


def _gram(thin: Floats) -> Floats:
    precise = thin.astype(np.float64, copy=False)
    return precise.T @ precise


def _centred_tiles(block: Floats, mean: Floats | None) -> Iterator[Floats]:
    """Dense rows are centred before any product, so that a large mean costs no precision."""
    if mean is None:
        yield block
        return
    step = max(64, _TILE_BYTES // (block.shape[1] * block.itemsize))
    for start in range(0, len(block), step):
        tile = block[start : start + step]
        yield np.subtract(tile, mean, out=np.empty_like(tile))


def _add_arrays(parts: list[Any]) -> Any:
    """As `add_up`, with one new array however many the parts."""
    total = parts[0] + parts[1] if len(parts) > 1 else parts[0]
    for part in parts[2:]:
        total += part
    return total
