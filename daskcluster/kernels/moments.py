"""Column sums and column scaling of dense rows, in float64 whatever the rows' type."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from daskcluster.kernels.jit import kernel


@kernel
def add_deviations(
    block: NDArray[Any],
    weights: NDArray[np.float64],
    origin: NDArray[np.float64],
    sums: NDArray[np.float64],
    squares: NDArray[np.float64],
) -> None:
    """Add each column's deviations from `origin` to `sums`, and their squares to `squares`.

    `block` is (rows, columns). `weights` has one value for each row, or none at all.
    """
    for row in range(block.shape[0]):
        weight = weights[row] if len(weights) else 1.0
        for column in range(block.shape[1]):
            deviation = block[row, column] - origin[column]
            sums[column] += weight * deviation
            squares[column] += weight * deviation * deviation


@kernel
def fill_scaled(
    block: NDArray[Any],
    origin: NDArray[np.float64],
    factor: NDArray[np.float64],
    out: NDArray[Any],
) -> None:
    """Write `(block - origin) * factor` to `out`, which has the shape of `block`."""
    for row in range(block.shape[0]):
        for column in range(block.shape[1]):
            out[row, column] = (block[row, column] - origin[column]) * factor[column]


@kernel
def fill_projected(
    block: NDArray[Any], origin: NDArray[np.float64], axes: NDArray[np.float64], out: NDArray[Any]
) -> None:
    """Write `(block - origin) @ axes.T` to `out`. For more than a few axes BLAS is faster."""
    for row in range(block.shape[0]):
        for axis in range(len(axes)):
            total = 0.0
            for column in range(block.shape[1]):
                total += (block[row, column] - origin[column]) * axes[axis, column]
            out[row, axis] = total
