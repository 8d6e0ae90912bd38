"""Adds weighted rows to their clusters' sums. Rows labelled -1 are skipped."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from daskcluster.kernels.jit import kernel


@kernel
def add_dense_rows(
    block: NDArray[Any],
    labels: NDArray[np.int32],
    factors: NDArray[np.float64],
    sums: NDArray[np.float64],
) -> None:
    """Add `factors[row] * block[row]` to `sums[labels[row]]`."""
    for row in range(len(labels)):
        label, factor = labels[row], factors[row]
        if label >= 0:
            for column in range(block.shape[1]):
                sums[label, column] += factor * block[row, column]
