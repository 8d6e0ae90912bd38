"""Missing values: which columns have too many, and what fills the rest."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from daskcluster.decomposition.moments import Floats
from daskcluster.engine.blocks import Blocks, add_up
from daskcluster.errors import InputError
from daskcluster.io.tables import Piece
from daskcluster.pipeline.profiles import finite_sums
from daskcluster.pipeline.tables.numbers import float_type
from daskcluster.pipeline.tables.numeric_text import holds_strings, read_numbers
from daskcluster.pipeline.tables.reader import Reader, naming_rows, weights_of

_MOST_GAPS = {"skip": 0.05, "mean": 0.5}


def gap_shares(tables: Blocks[pa.Table], columns: list[str]) -> dict[str, float]:
    """Return the share of rows in which each plain column has no finite value."""
    gaps, rows = tables.map(_count_gaps, columns).reduce(add_up)
    return dict(zip(columns, (gaps / rows).tolist(), strict=True))


def _count_gaps(table: pa.Table, columns: list[str]) -> tuple[NDArray[np.int64], int]:
    gaps = [
        len(column) - np.count_nonzero(np.isfinite(read_numbers(table, name, float_type([held]))))
        if pa.types.is_floating(held := column.type) or holds_strings(held)
        else column.null_count
        for name, column in zip(columns, table.select(columns).columns, strict=True)
    ]
    return np.array(gaps, np.int64), table.num_rows


def gappy_columns(shares: dict[str, float], missing: str) -> dict[str, str]:
    """Say which columns to leave out. If all have too many gaps, the fullest sets the standard."""
    most, fewest = _MOST_GAPS[missing], min(shares.values())
    limit = most if fewest <= most else fewest + most
    return {
        name: "empty" if share == 1 else f"{share:.1%} missing"
        for name, share in shares.items()
        if share > limit or share == 1
    }


def column_means(
    tables: Blocks[pa.Table], pieces: Blocks[Piece], reader: Reader, weight: str | None
) -> Floats:
    """Return the mean of the values that each feature does have."""
    sums, weights = tables.map(_present_sums, pieces, reader, weight).reduce(add_up)
    for index in np.flatnonzero(weights[0] == 0)[:1]:
        raise InputError(
            f"{reader.names[index]!r} has no value from which to take a mean. "
            "Leave it out of --columns."
        )
    return np.asarray(sums[0] / weights[0])


def _present_sums(
    table: pa.Table, piece: Piece, reader: Reader, weight: str | None
) -> tuple[Floats, Floats]:
    with naming_rows(piece):
        weights = None if weight is None else np.nan_to_num(weights_of(table, weight))
        return finite_sums(reader.matrix(table), np.zeros(len(table), np.int32), weights, 1)
