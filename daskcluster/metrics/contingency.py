"""Counts of rows by pair of labels: mergeable, and enough for every agreement score."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from daskcluster.metrics.labels import encode, tidy

_TILE_ROWS = 2**16


class Contingency(NamedTuple):
    """`counts[i, j]` rows have `row_labels[i]` and `column_labels[j]`. Labels are sorted."""

    row_labels: NDArray[Any]
    column_labels: NDArray[Any]
    counts: Any  # An int64 CSR array, since either side may have as many labels as rows.

    @property
    def total(self) -> int:
        return int(self.counts.data.sum())

    def ari(self) -> float:
        """Return the adjusted Rand index, from exact integer counts of pairs."""
        both = _pairs_within(self.counts.data)
        in_rows = _pairs_within(self.counts.sum(axis=1))
        in_columns = _pairs_within(self.counts.sum(axis=0))
        if both == in_rows == in_columns:
            return 1.0
        pairs, chance = self.total * (self.total - 1), in_rows * in_columns
        return 2 * (both * pairs - chance) / ((in_rows + in_columns) * pairs - 2 * chance)

    def nmi(self, average_method: str = "arithmetic") -> float:
        """Return mutual information over an average, named in `AVERAGES`, of the two entropies."""
        if self.counts.nnz == len(self.row_labels) == len(self.column_labels):
            return 1.0
        if min(self.counts.shape) == 1:
            return 0.0
        entropies = _entropy(self.counts.sum(axis=1)), _entropy(self.counts.sum(axis=0))
        shared = sum(entropies) - _entropy(self.counts.data)
        return float(np.clip(shared / AVERAGES[average_method](entropies), 0, 1))


AVERAGES: dict[str, Any] = {
    "arithmetic": np.mean,
    "geometric": lambda pair: math.sqrt(math.prod(pair)),
    "min": min,
    "max": max,
}


def _pairs_within(sizes: NDArray[np.int64]) -> int:
    """Return the ordered pairs inside groups of `sizes`, past 64 bits if need be."""
    exact = sizes if sizes.sum() < 2**31 else sizes.astype(object)
    return int((exact * (exact - 1)).sum())


def _entropy(sizes: NDArray[np.int64]) -> float:
    shares = sizes / sizes.sum()
    return float(-(shares * np.log(shares)).sum())


def count_pairs(labels: Any, classes: Any) -> Contingency:
    """Count one block of two NumPy or Arrow columns. Rows with a null or NaN are left out."""
    row_labels, row_codes = encode(labels)
    column_labels, column_codes = encode(classes)
    width, cells = len(column_labels), len(row_labels) * len(column_labels)
    if cells > len(row_codes):
        keys, counts = np.unique(_cell_of(row_codes, column_codes, width), return_counts=True)
    else:
        table, step = np.zeros(cells, dtype=np.int64), max(_TILE_ROWS, 4 * cells)
        for start in range(0, len(row_codes), step):
            tile = slice(start, start + step)
            table += np.bincount(_cell_of(row_codes[tile], column_codes[tile], width), None, cells)
        keys = np.flatnonzero(table)
        counts = table[keys]
    return _tidied(row_labels, column_labels, *np.divmod(keys, width), counts)


def _cell_of(rows: NDArray[Any], columns: NDArray[Any], width: int) -> NDArray[np.int64]:
    cells = rows.astype(np.int64)
    cells *= width
    cells += columns.astype(np.int64, copy=False)
    return cells


def merge_contingencies(parts: list[Contingency]) -> Contingency:
    """Add up the counts of several blocks, whose labels may differ."""
    parts = [part for part in parts if part.counts.nnz] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    cells = sp.block_diag([part.counts for part in parts], format="coo")
    row_labels = np.concatenate([part.row_labels for part in parts])
    column_labels = np.concatenate([part.column_labels for part in parts])
    return _tidied(row_labels, column_labels, cells.row, cells.col, cells.data)


def _tidied(
    row_labels: NDArray[Any],
    column_labels: NDArray[Any],
    rows: NDArray[Any],
    columns: NDArray[Any],
    counts: NDArray[Any],
) -> Contingency:
    """Build the table from cells, joining equal labels and dropping missing and unused ones."""
    row_labels, row_of = tidy(row_labels)
    column_labels, column_of = tidy(column_labels)
    rows, columns = row_of[rows], column_of[columns]
    present = (rows >= 0) & (columns >= 0)
    row_labels, rows = _used(row_labels, rows[present])
    column_labels, columns = _used(column_labels, columns[present])
    shape = len(row_labels), len(column_labels)
    table = sp.csr_array((counts[present], (rows, columns)), shape=shape, dtype=np.int64)
    return Contingency(row_labels, column_labels, table)


def _used(labels: NDArray[Any], codes: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    used = np.bincount(codes, minlength=len(labels)) > 0
    return labels[used], (np.cumsum(used) - 1)[codes]
