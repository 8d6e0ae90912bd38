"""Products of a CSR matrix and a dense one.

The dense matrix is cut by columns into panels, of shape (panels, rows, lanes). One panel is
small enough for the rows of common terms to stay in cache, however wide the matrix is.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from daskcluster.kernels.jit import kernel
from daskcluster.kernels.lanes import LANE_BYTES, add_scaled, load_lanes, store_lanes, zero_lanes

type Floats = NDArray[np.floating[Any]]
type Integers = NDArray[np.integer[Any]]


def zero_panels(rows: int, columns: int, dtype: DTypeLike, most_lanes: int = LANE_BYTES) -> Floats:
    """Return the panels of a zero matrix, starting on a cache line. Products need every lane."""
    all_lanes = LANE_BYTES // np.dtype(dtype).itemsize
    lanes = min(all_lanes, most_lanes)
    count = -(-columns // lanes)
    memory = np.zeros(count * rows * lanes + all_lanes, dtype)
    start = -memory.ctypes.data % LANE_BYTES // memory.itemsize
    return memory[start : start + count * rows * lanes].reshape(count, rows, lanes)


def to_panels(matrix: Floats, dtype: DTypeLike) -> Floats:
    """Cut a dense matrix into panels, padding the last with zeros."""
    panels = zero_panels(matrix.shape[0], matrix.shape[1], dtype)
    lanes = panels.shape[2]
    for index, panel in enumerate(panels):
        part = matrix[:, index * lanes : (index + 1) * lanes]
        panel[:, : part.shape[1]] = part
    return panels


def from_panels(panels: Floats, columns: int) -> Floats:
    """Join panels into a C-ordered matrix, without the padding."""
    _, rows, lanes = panels.shape
    matrix = np.empty((rows, columns), panels.dtype)
    for index, panel in enumerate(panels):
        part = matrix[:, index * lanes : (index + 1) * lanes]
        part[:] = panel[:, : part.shape[1]]
    return matrix


def times(block: Any, panels: Floats) -> Floats:
    """Return the panels of `block @ matrix`, given those of the matrix."""
    product = zero_panels(block.shape[0], len(panels) * panels.shape[2], panels.dtype)
    for panel, written in zip(panels, product, strict=True):
        multiply_panel(block.indptr, block.indices, block.data, panel, written)
    return product


def transposed_times(block: Any, panels: Floats) -> Floats:
    """Return the panels of `block.T @ matrix`, given those of the matrix."""
    product = zero_panels(block.shape[1], len(panels) * panels.shape[2], panels.dtype)
    for panel, written in zip(panels, product, strict=True):
        _scatter_panel(block.indptr, block.indices, block.data, panel, written)
    return product


@kernel
def multiply_panel(
    indptr: Integers, indices: Integers, data: Floats, panel: Floats, product: Floats
) -> None:
    """Write the CSR rows times `panel` (columns, lanes) to `product` (rows, lanes)."""
    for row in range(len(indptr) - 1):
        total = zero_lanes(panel)
        # Unsigned positions spare numba's test for a negative index.
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            total = add_scaled(total, data[entry], load_lanes(panel, indices[entry]))
        store_lanes(product, row, total)


@kernel
def _scatter_panel(
    indptr: Integers, indices: Integers, data: Floats, panel: Floats, product: Floats
) -> None:
    """Add the CSR rows' transpose times `panel` (rows, lanes) to `product` (columns, lanes)."""
    for row in range(len(indptr) - 1):
        lanes = load_lanes(panel, row)
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            column = indices[entry]
            total = add_scaled(load_lanes(product, column), data[entry], lanes)
            store_lanes(product, column, total)
