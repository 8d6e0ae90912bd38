"""A block's feature columns as one matrix in their original units, and which rows are usable."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from daskcluster.errors import Excerpt, InputError
from daskcluster.io.tables import Piece
from daskcluster.pipeline.kind import Encoded
from daskcluster.pipeline.tables.numbers import (
    floats,
    holds_numbers,
    holds_vectors,
    list_chunks,
    vector_lengths,
)
from daskcluster.pipeline.tables.numeric_text import holds_strings, is_numeric_text, read_numbers

REASONS = ("missing value", "infinite value", "zero vector", "missing weight")
MISSING, INFINITE, ZERO, NO_WEIGHT = range(1, len(REASONS) + 1)

SAMPLE_ROWS = 200  # The first rows, from which a column's content is judged.
_TILE_ROWS = 2048  # Columns are interleaved a tile at a time, so that the writes stay in cache.


class RowError(InputError):
    """A fault in one row of a block. `naming_rows` says where that is in the input."""

    def __init__(self, *parts: str, row: int = 0) -> None:
        super().__init__(*parts)
        self.row = row


@contextmanager
def naming_rows(piece: Piece) -> Iterator[None]:
    """Give a `RowError` its file and its row there, counted from 1."""
    try:
        yield
    except RowError as error:
        place = f"{piece.locate(error.row)}, row {piece.row_in_file(error.row) + 1:,}"
        raise InputError(f"{place}: ", *error.args) from None


@dataclass(frozen=True)
class Reader:
    """Reads the features. `lengths` has each column's vector length, or None for a plain one."""

    columns: list[str]
    lengths: list[int | None]
    dtype: str
    fill: NDArray[np.float64] | None = None  # What stands in for a missing value.

    @property
    def names(self) -> list[str]:
        """A name for each column of the matrix."""
        return [
            name if length is None else f"{name}[{index}]"
            for name, length in zip(self.columns, self.lengths, strict=True)
            for index in range(length or 1)
        ]

    @property
    def plain(self) -> NDArray[np.bool_]:
        """Which columns of the matrix are not part of a vector."""
        spans = [length or 1 for length in self.lengths]
        return np.repeat([length is None for length in self.lengths], spans)

    def check(self, sample: pa.Table) -> None:
        """Refuse input whose columns are not of the sort that was fitted, given its first rows."""
        for name, length in zip(self.columns, self.lengths, strict=True):
            column = sample[name]
            if column.null_count == len(column):
                continue
            if holds_strings(column.type):
                fits = length is None and is_numeric_text(sample, name)
            else:
                fits = (holds_numbers if length is None else holds_vectors)(column.type)
            if not fits:
                raise _build_type_error(name, column.type, length)

    def matrix(self, table: pa.Table) -> NDArray[Any]:
        """Return every row in a new matrix, with NaN where a value is missing."""
        parts = [
            _read_plain_column(table, name, self.dtype)[:, None]
            if length is None
            else _vectors(table[name], name, length, self.dtype)
            for name, length in zip(self.columns, self.lengths, strict=True)
        ]
        if len(parts) == 1 and self.lengths[0] is not None:
            return parts[0]
        matrix = np.empty((table.num_rows, len(self.plain)), self.dtype)
        height = max(_TILE_ROWS, 2**16 // matrix.shape[1])
        for start in range(0, len(matrix), height):
            tile = slice(start, start + height)
            np.concatenate([part[tile] for part in parts], axis=1, out=matrix[tile])
        return matrix

    def usable_rows(self, table: pa.Table, weight: str | None = None) -> Encoded:
        """Return the rows that have every value, once any gaps are filled, and their weights."""
        matrix = self.matrix(table)
        reasons = np.zeros(len(matrix), np.int8)
        with np.errstate(all="ignore"):
            suspects = np.flatnonzero(~np.isfinite(matrix @ np.ones(matrix.shape[1], self.dtype)))
        if len(suspects):
            values = matrix[suspects]
            gaps = np.isnan(values)
            reasons[suspects[np.isinf(values).any(axis=1)]] = INFINITE
            reasons[suspects[gaps.any(axis=1) if self.fill is None else gaps.all(axis=1)]] = MISSING
            if self.fill is not None:
                matrix[suspects] = np.where(gaps, self.fill, values)
        encoded = without(Encoded(matrix, np.zeros_like(reasons)), reasons)
        if weight is None:
            return encoded
        weights = weights_of(table, weight)[reasons == 0]
        return without(encoded._replace(weights=weights), np.isnan(weights) * NO_WEIGHT)


def _read_plain_column(table: pa.Table, name: str, dtype: str) -> NDArray[Any]:
    column = table[name]
    if holds_numbers(column.type) or holds_strings(column.type) or column.null_count == len(column):
        return read_numbers(table, name, dtype)
    raise _build_type_error(name, column.type, None)


def _build_type_error(name: str, actual: pa.DataType, length: int | None) -> InputError:
    expected = "numbers" if length is None else f"vectors of {length:,} numbers"
    return InputError(
        f"Column {name!r} holds {actual}, and the model needs {expected}. Convert it."
    )


def without(encoded: Encoded, faults: NDArray[Any]) -> Encoded:
    """Drop more rows. `faults` has a reason, or 0, for each row that is still in the matrix."""
    if not faults.any():
        return encoded
    reasons, kept = encoded.reasons.copy(), faults == 0
    reasons[reasons == 0] = faults
    weights = None if encoded.weights is None else encoded.weights[kept]
    return Encoded(encoded.matrix[kept], reasons, weights)


def weights_of(table: pa.Table, name: str) -> NDArray[np.float64]:
    """Return each row's weight, or NaN. Refuse any that is negative or infinite."""
    weights = read_numbers(table, name)
    for row in np.flatnonzero((weights < 0) | np.isinf(weights))[:1]:
        raise RowError(
            f"The weight in {name!r} is ",
            Excerpt(f"{weights[row]:g}, which is "),
            "negative or infinite. Give finite weights of zero or more.",
            row=row,
        )
    return weights


def _vectors(column: pa.ChunkedArray, name: str, length: int, dtype: str) -> NDArray[Any]:
    if column.null_count == len(column):
        return np.full((len(column), length), np.nan, dtype)
    if not holds_vectors(column.type):
        raise _build_type_error(name, column.type, length)
    lengths = vector_lengths(column)
    present = ~np.isnan(lengths)
    for row in np.flatnonzero(present & (lengths != length))[:1]:
        raise RowError(
            f"The vector in {name!r} has {lengths[row]:,.0f} values where {length:,} are expected. "
            "Give all vectors one length, and make an absent one null.",
            row=row,
        )
    values = np.concatenate([floats(chunk.flatten(), dtype) for chunk in list_chunks(column)])
    if present.all():
        return values.reshape(-1, length)
    matrix = np.full((len(column), length), np.nan, dtype)
    matrix[present] = values.reshape(-1, length)
    return matrix
