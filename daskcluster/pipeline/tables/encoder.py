"""Rows of a table to features: read, scale, and project onto components or factors."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from daskcluster.cluster.block_kernel import Metric
from daskcluster.decomposition.linear import projected
from daskcluster.decomposition.moments import Floats
from daskcluster.io.tables import Piece, TableSource
from daskcluster.kernels.moments import fill_scaled
from daskcluster.metrics.distances import inverse_norms
from daskcluster.pipeline.kind import Encoded, Encoder, Json, Placement
from daskcluster.pipeline.model import Model
from daskcluster.pipeline.settings import Settings
from daskcluster.pipeline.tables.quotes import quote_rows
from daskcluster.pipeline.tables.reader import (
    REASONS,
    SAMPLE_ROWS,
    ZERO,
    Reader,
    naming_rows,
    without,
)


@dataclass(frozen=True)
class TableEncoder(Encoder):
    """Rows become `(row - origin) * factor`, or `(row - origin) @ axes.T`, or stay as they are.

    With `unit`, each row is first brought to length 1.
    """

    reasons = REASONS

    reader: Reader
    cosine: bool = False
    unit: bool = False
    origin: Floats | None = None
    factor: Floats | None = None
    axes: Floats | None = None

    @property
    def columns(self) -> Sequence[str]:
        return self.reader.columns

    @property
    def metric(self) -> Metric:
        return "cosine" if self.cosine else "euclidean"

    @property
    def scaling(self) -> tuple[Floats, Floats]:
        """The origin and factor of an encoder that does not project."""
        if self.origin is None or self.factor is None:
            return np.zeros(len(self.reader.plain)), np.ones(len(self.reader.plain))
        return self.origin, self.factor

    @property
    def is_reversible(self) -> bool:
        """Whether undoing `scaling` gives back the input's own values, to full precision."""
        precise = self.factor is None or self.reader.dtype == "float64"
        return precise and self.axes is None and not self.unit and self.reader.fill is None

    def encode(self, table: pa.Table, weight: str | None = None) -> Encoded:
        encoded = self.unscaled(table, weight)
        encoded = encoded._replace(matrix=self._mapped(encoded.matrix))
        return _without_zero_rows(encoded) if self.cosine else encoded

    def unscaled(self, table: pa.Table, weight: str | None) -> Encoded:
        """Return the rows to which the scaling and the projection are fitted."""
        encoded = self.reader.usable_rows(table, weight)
        if self.unit:
            encoded = _without_zero_rows(encoded)
            matrix = encoded.matrix  # The reader's own copy.
            np.multiply(matrix, inverse_norms(matrix)[:, None], out=matrix, casting="same_kind")
        return encoded

    def _mapped(self, matrix: NDArray[Any]) -> Any:
        if self.origin is not None and self.axes is not None:
            return projected(matrix, self.origin, self.axes)
        if self.factor is not None:
            fill_scaled(matrix, *self.scaling, matrix)  # The reader's own copy.
        return matrix

    def naming_rows(self, piece: Piece) -> AbstractContextManager[None]:
        return naming_rows(piece)

    def open_source(self, settings: Settings, files: Any = None) -> TableSource:
        source = super().open_source(settings, files)
        sample = source.head([source.resolve(name) for name in self.columns], SAMPLE_ROWS)
        self.reader.check(sample.rename_columns(self.columns))
        return source

    def place(self, table: pa.Table, model: Model) -> Placement:
        self.reader.check(table.slice(0, SAMPLE_ROWS))
        return super().place(table, model)

    def quote(self, table: pa.Table) -> list[str]:
        return quote_rows(table, self.reader)

    def to_state(self) -> Json:
        return asdict(self)

    @classmethod
    def from_state(cls, state: Json) -> Self:
        return cls(**{**state, "reader": Reader(**state["reader"])})


def _without_zero_rows(encoded: Encoded) -> Encoded:
    """A row of zeros has no direction. Few rows even start with one."""
    faults = np.zeros(len(encoded.matrix), np.int8)
    suspects = np.flatnonzero(encoded.matrix[:, 0] == 0)
    faults[suspects[~encoded.matrix[suspects].any(axis=1)]] = ZERO
    return without(encoded, faults)
