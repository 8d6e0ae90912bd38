"""A matrix as row blocks of known sizes: what every numeric algorithm takes."""

import math
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from daskcluster.engine.blocks import Blocks

type Matrix = Any  # A C-ordered float32 or float64 ndarray, or a CSR matrix of those types.

_SINGLE_BLOCK_BYTES = 2**18
_USUAL_BLOCK_BYTES = 2**26
_LARGEST_BLOCK_BYTES = 2**28
_MANY_BLOCKS = 1024  # With more, a large cluster would wait on its scheduler, so blocks grow.


@dataclass(frozen=True)
class Rows:
    """Finite rows in blocks, some of which may be empty, with an optional float64 weight each."""

    blocks: Blocks[Matrix]
    sizes: tuple[int, ...]
    columns: int
    dtype: np.dtype[Any]
    sparse: bool
    weights: Blocks[NDArray[np.float64]] | None = None

    @staticmethod
    def of(matrix: Matrix, weights: NDArray[np.float64] | None = None) -> Rows:
        """Cut a matrix in memory into blocks for this process's threads, without copying it."""
        spans = block_spans(matrix.shape[0], stored_bytes(matrix))
        return Rows(
            Blocks.of(row_slice(matrix, start, stop) for start, stop in spans),
            tuple(stop - start for start, stop in spans),
            matrix.shape[1],
            matrix.dtype,
            sp.issparse(matrix),
            None if weights is None else Blocks.of(weights[start:stop] for start, stop in spans),
        )

    @property
    def count(self) -> int:
        return sum(self.sizes)

    @property
    def starts(self) -> Blocks[int]:
        """Each block's first global row position, to pair with `blocks`."""
        return Blocks.of(accumulate(self.sizes[:-1], initial=0))

    @property
    def weights_or_none(self) -> Blocks[NDArray[np.float64] | None]:
        """Each block's weights, or None for each, to pair with `blocks`."""
        return Blocks.or_nones(self.weights, len(self.sizes))


def block_spans(rows: int, size_in_bytes: int) -> list[tuple[int, int]]:
    """Return where to cut data in memory. It follows the data alone, never the machine.

    The count grows as the root of the size, which balances idle cores against cost per task.
    """
    usual = min(size_in_bytes / _USUAL_BLOCK_BYTES, _MANY_BLOCKS)
    wanted = max(2, math.sqrt(size_in_bytes / 2**20), usual, size_in_bytes / _LARGEST_BLOCK_BYTES)
    count = 1 if size_in_bytes < _SINGLE_BLOCK_BYTES else 2 ** round(math.log2(wanted))
    count = max(1, min(count, rows))
    return list(pairwise(rows * index // count for index in range(count + 1)))


def stored_bytes(matrix: Matrix) -> int:
    """Return the memory that a dense or CSR matrix takes."""
    if sp.issparse(matrix):
        return int(matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes)
    return int(matrix.nbytes)


def row_slice(matrix: Matrix, start: int, stop: int) -> Matrix:
    """Return rows as a view. SciPy's own slicing and constructor would both copy."""
    if not sp.issparse(matrix):
        return matrix[start:stop]
    first, last = matrix.indptr[start], matrix.indptr[stop]
    view = sp.csr_matrix((stop - start, matrix.shape[1]), dtype=matrix.dtype)
    view.data, view.indices = matrix.data[first:last], matrix.indices[first:last]
    view.indptr = matrix.indptr[start : stop + 1] - first
    return view


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Return a view that cannot be written. numba would compile kernels for each kind."""
    if array.flags.writeable:
        array = array.view()
        array.setflags(write=False)
    return array


def stack(parts: list[Matrix]) -> Matrix:
    """Join dense or CSR blocks by rows. Also serves as a merge."""
    if len(parts) == 1:
        return parts[0]
    return sp.vstack(parts, format="csr") if sp.issparse(parts[0]) else np.concatenate(parts)
