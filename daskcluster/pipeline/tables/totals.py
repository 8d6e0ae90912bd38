"""Finds the row of totals that ends many a spreadsheet, and would get a cluster to itself."""

from collections.abc import Sequence
from itertools import groupby, islice

import numpy as np
from numpy.typing import NDArray

from daskcluster.errors import InputError
from daskcluster.io.formats import is_delimited
from daskcluster.io.pieces import Piece, Segment
from daskcluster.io.tables import TableSource
from daskcluster.pipeline.tables.numeric_text import read_numbers

_FILES_TO_INSPECT = 20  # Exports of one report all end alike.
_LEAST_TERMS = 5  # A value may well be the sum of fewer by chance.
_ROUNDING = 1e-4


def check_no_totals(source: TableSource, columns: Sequence[str]) -> None:
    """Refuse a CSV file whose last row holds the sums of most of the `columns` that it fills."""
    segments = (segment for piece in source.pieces for segment in piece.segments)
    for file, own in islice(groupby(segments, lambda segment: segment.file), _FILES_TO_INSPECT):
        if is_delimited(file) and (summed := _summed_columns(source, list(own), columns)):
            raise InputError(
                f"The last row of {file} holds totals: its {summed[0]!r} is the sum of the rows "
                "above. Delete that row or, if it is data, move it up."
            )


def _summed_columns(
    source: TableSource, segments: list[Segment], columns: Sequence[str]
) -> list[str]:
    def numbers(segment: Segment) -> NDArray[np.float64]:
        table = Piece((segment,), source.schema).read(columns)
        values = np.column_stack([read_numbers(table, name) for name in columns])
        return np.asarray(np.nan_to_num(values, posinf=0, neginf=0))

    ending = numbers(segments[-1])
    above, last = ending[:-1], ending[-1]
    # A total is the largest value of its column, unless signs differ. Few files get past this.
    if not (np.abs(last) > np.abs(above).max(axis=0, initial=0)).any():
        return []
    sums, terms = above.sum(axis=0), np.count_nonzero(above, axis=0)
    for values in map(numbers, segments[:-1]):
        sums, terms = sums + values.sum(axis=0), terms + np.count_nonzero(values, axis=0)
    summed = np.isclose(last, sums, rtol=_ROUNDING, atol=0) & (last != 0) & (terms >= _LEAST_TERMS)
    most = 2 * summed.sum() >= np.count_nonzero(last)
    return [name for name, is_sum in zip(columns, summed, strict=True) if is_sum and most]
