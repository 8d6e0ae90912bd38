"""Sums of CSR rows by cluster, and their lengths and products, all in float64."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from daskcluster.kernels.jit import kernel
from daskcluster.kernels.sparse_products import Floats, Integers

type Doubles = NDArray[np.float64]

_CANCELLED = 1e-12  # What is left of a sum, against its last term, when it should be zero.


class Vectors(NamedTuple):
    """One sparse vector for each cluster: CSR with unsorted columns, without SciPy's checks."""

    indptr: NDArray[np.int64]
    indices: NDArray[np.int32]
    data: Doubles


def _grouped(groups: Integers, count: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the order that sorts `groups`, and where each group starts in it."""
    # NumPy sorts types of up to 16 bits by radix.
    order = np.argsort(groups.astype(np.min_scalar_type(count)), kind="stable")
    return order, np.append(0, np.bincount(groups, minlength=count).cumsum())


def group_sums(
    matrix: Any, rows: Integers, groups: Integers, scales: Doubles, shape: tuple[int, int]
) -> Vectors:
    """Add `scales[i] * matrix[rows[i]]` to vector `groups[i]`, for each i."""
    order, starts = _grouped(groups, shape[0])
    entries = int((matrix.indptr[rows + 1] - matrix.indptr[rows]).sum())
    room = min(entries, shape[0] * shape[1]) + 1
    sums = Vectors(np.zeros(shape[0] + 1, np.int64), np.empty(room, np.int32), np.empty(room))
    _sum_groups(
        matrix.indptr, matrix.indices, matrix.data, rows[order], scales[order], starts,
        np.zeros(shape[1]), np.zeros(shape[1], np.uint8), sums.indptr, sums.indices, sums.data,
    )  # fmt: skip
    for array in (sums.indices, sums.data):
        array.resize(sums.indptr[-1], refcheck=False)
    return sums


def paired_dots(matrix: Any, groups: Integers, vectors: Vectors, columns: int) -> Doubles:
    """Return the dot product of each row with the vector of its group."""
    order, starts = _grouped(groups, len(vectors.indptr) - 1)
    dots = np.zeros(len(groups))
    _dot_groups(
        matrix.indptr, matrix.indices, matrix.data, order, starts, *vectors, np.zeros(columns), dots
    )
    return dots


def row_squares(matrix: Any) -> Doubles:
    """Return each CSR row's squared length."""
    squares = np.empty(len(matrix.indptr) - 1)
    _sum_squares(matrix.indptr, matrix.data, squares)
    return squares


@kernel
def _sum_groups(
    indptr: Integers,
    indices: Integers,
    data: Floats,
    rows: Integers,
    scales: Doubles,
    starts: Integers,
    totals: Doubles,
    seen: NDArray[np.uint8],
    sum_indptr: Integers,
    sum_indices: Integers,
    sum_data: Doubles,
) -> None:
    """Write the `sum_` arrays. `totals` and `seen`, one for each column, start and end at 0."""
    for group in range(len(starts) - 1):
        touched = kept = sum_indptr[group]
        entries = 0
        for member in range(starts[group], starts[group + 1]):
            entries += indptr[rows[member] + 1] - indptr[rows[member]]
        sweep = entries > len(totals)  # Looking at every column then beats noting those touched.
        for member in range(starts[group], starts[group + 1]):
            row, scale = rows[member], scales[member]
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                column, term = np.uint32(indices[entry]), scale * data[entry]
                total = totals[column] + term
                totals[column] = total * (abs(total) > _CANCELLED * abs(term))
                if not sweep:
                    sum_indices[np.uint64(touched)] = column  # Kept only if new, with no branch.
                    touched += 1 - np.int64(seen[column])
                    seen[column] = 1
        first = kept
        for entry in range(len(totals) if sweep else touched - first):
            column = np.uint32(entry if sweep else sum_indices[np.uint64(first + entry)])
            sum_indices[np.uint64(kept)] = column
            sum_data[np.uint64(kept)] = totals[column]
            kept += totals[column] != 0
            totals[column] = 0
            seen[column] = 0
        sum_indptr[group + 1] = kept


@kernel
def _dot_groups(
    indptr: Integers,
    indices: Integers,
    data: Floats,
    rows: Integers,
    starts: Integers,
    vector_indptr: Integers,
    vector_indices: Integers,
    vector_data: Doubles,
    spread: Doubles,
    dots: Doubles,
) -> None:
    """Write `dots`. `spread` has a zero for each column, before and after."""
    for group in range(len(starts) - 1):
        first, last = np.uint64(vector_indptr[group]), np.uint64(vector_indptr[group + 1])
        if first == last or starts[group] == starts[group + 1]:
            continue
        for entry in range(first, last):
            spread[np.uint32(vector_indices[entry])] = vector_data[entry]
        for member in range(starts[group], starts[group + 1]):
            row, dot = rows[member], 0.0
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                dot += data[entry] * spread[np.uint32(indices[entry])]
            dots[row] = dot
        for entry in range(first, last):
            spread[np.uint32(vector_indices[entry])] = 0


@kernel
def _sum_squares(indptr: Integers, data: Floats, squares: Doubles) -> None:
    for row in range(len(squares)):
        total = 0.0
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            total += np.float64(data[entry]) * data[entry]
        squares[row] = total
