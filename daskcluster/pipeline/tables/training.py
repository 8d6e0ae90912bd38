"""The passes that fit an encoder. None but the last keeps the rows that it reads."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from daskcluster.decomposition.moments import (
    Moments,
    block_column_moments,
    block_scatter_moments,
    merge_moments,
    reduce_scatters,
)
from daskcluster.engine.blocks import Blocks, add_up
from daskcluster.engine.rows import Rows
from daskcluster.errors import InputError
from daskcluster.io.tables import Piece
from daskcluster.pipeline.kind import Encoded, Features
from daskcluster.pipeline.tables.encoder import TableEncoder
from daskcluster.pipeline.tables.reader import naming_rows


@dataclass(frozen=True)
class Training:
    """The input as the fitting passes see it. `tables` pairs with `pieces`, and may be held."""

    tables: Blocks[pa.Table]
    pieces: Blocks[Piece]
    piece_rows: list[int]
    weight: str | None

    def unscaled(self, encoder: TableEncoder) -> Blocks[Encoded]:
        return self.tables.map(_read, self.pieces, encoder.unscaled, self.weight)

    def features(self, encoder: TableEncoder) -> Features:
        """Encode and hold all rows."""
        encoded = self.tables.map(_read, self.pieces, encoder.encode, self.weight)
        totalled = encoded.map(_with_totals)
        held, (sizes, widths, weight) = totalled.hold_items_and_reduce(3, add_up)
        self.require_rows(encoder, weight)
        matrices, reasons, weights = held[0], held[1], held[2] if self.weight else None
        dtype = np.dtype(encoder.reader.dtype)
        rows = Rows(matrices, tuple(sizes), widths[0], dtype, False, weights)
        return Features(encoder, rows, reasons)

    def column_moments(self, encoder: TableEncoder) -> Moments:
        """Return each unscaled feature's moments."""
        moments = self.unscaled(encoder).map(_column_moments).reduce(merge_moments)
        self.require_rows(encoder, moments.weight)
        return moments

    def scatter_moments(self, encoder: TableEncoder, *, quick: bool) -> Moments:
        """Return the unscaled rows' moments with their whole scatter matrix."""
        parts = self.unscaled(encoder).map(_scatter_moments, quick)
        moments = reduce_scatters(parts, len(encoder.reader.plain))
        self.require_rows(encoder, moments.weight)
        return moments

    def require_rows(self, encoder: TableEncoder, weight: float) -> None:
        """Refuse input whose usable rows have no `weight` in all."""
        if weight:
            return
        needs = ["a finite value in every feature"]
        needs += ["one that is not zero"] * (encoder.unit or encoder.cosine)
        needs += [f"a positive weight in {self.weight!r}"] * bool(self.weight)
        raise InputError(
            f"No row can be clustered: none has {' and '.join(needs)}. "
            "Choose other --columns, or fill gaps with --missing mean."
        )


def _read(
    table: pa.Table, piece: Piece, encode: Callable[..., Encoded], weight: str | None
) -> Encoded:
    with naming_rows(piece):
        return encode(table, weight)


def _with_totals(encoded: Encoded) -> tuple[Any, ...]:
    matrix, reasons, weights, _ = encoded
    weight = len(matrix) if weights is None else weights.sum()
    return matrix, reasons, weights, ([len(matrix)], [matrix.shape[1]], float(weight))


def _column_moments(encoded: Encoded) -> Moments:
    return block_column_moments(encoded.matrix, encoded.weights)


def _scatter_moments(encoded: Encoded, quick: bool) -> Moments:
    return block_scatter_moments(encoded.matrix, encoded.weights, quick)
