"""The product of two CSR matrices, when it is mostly full."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from daskcluster.kernels.jit import kernel

type Csr = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]  # indptr, indices, data


@kernel
def fill_product(left: Csr, right: Csr, product: NDArray[Any]) -> None:
    """Write `left @ right` to the dense `product`."""
    (starts, terms, values), (right_starts, columns, right_values) = left, right
    for row in range(len(product)):
        line = product[row]
        for column in range(len(line)):
            line[column] = 0
        for entry in range(starts[row], starts[row + 1]):
            term, value = terms[entry], values[entry]
            for other in range(np.uint64(right_starts[term]), np.uint64(right_starts[term + 1])):
                line[np.uint64(columns[other])] += value * right_values[other]
