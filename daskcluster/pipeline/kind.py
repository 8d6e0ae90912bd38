"""What differs between text, tables and images: making features, and describing a cluster."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from numpy.typing import NDArray

from daskcluster.cluster.block_kernel import Metric
from daskcluster.engine.blocks import Blocks, add_up
from daskcluster.engine.inputs import plain_array
from daskcluster.engine.rows import Matrix, Rows
from daskcluster.errors import InputError
from daskcluster.io.locations import FileListing, InputFile
from daskcluster.io.tables import (
    CsvOptions,
    Piece,
    TableSource,
    fold_name,
    list_table_files,
    open_table,
)
from daskcluster.pipeline.assign_input import open_assign_input
from daskcluster.pipeline.settings import Settings

if TYPE_CHECKING:
    from daskcluster.pipeline.model import Model

# For each input row: 0 if it can be placed, else 1 + an index into `Encoder.reasons`.
type Reasons = NDArray[np.int8]
type Json = dict[str, Any]

# Set on the fields that a job adds, so that a later job does not take them for features.
ADDED_FIELD = {b"daskcluster": b"added"}
# Set on input fields that reach the output only if `--keep` names them.
BULKY_FIELD = {b"daskcluster": b"bulky"}


class Encoded(NamedTuple):
    """One block's features. `matrix` and `weights` hold only the rows that can be placed."""

    matrix: Matrix
    reasons: Reasons
    weights: NDArray[np.float64] | None = None
    known_and_unknown_terms: tuple[int, int] = (0, 0)


class Placement(NamedTuple):
    """Where each input row of a block went: a centre's index and its distance, or -1 and NaN."""

    centre: NDArray[np.int32]
    distance: NDArray[np.float32]
    reasons: Reasons
    more_columns: tuple[tuple[str, Any], ...] = ()  # Names and Arrow arrays to write as well.
    input_rows: Any = None  # If a row becomes many: an Arrow array of each one's input row.
    previews: tuple[Json, ...] = ()  # For the report.

    @staticmethod
    def of(reasons: Reasons, nearest: tuple[NDArray[np.int32], NDArray[np.float32]]) -> Placement:
        """Spread the labels and distances of the usable rows over all rows."""
        if not reasons.any():
            return Placement(*nearest, reasons)
        centre = np.full(len(reasons), -1, np.int32)
        distance = np.full(len(reasons), np.nan, np.float32)
        centre[reasons == 0], distance[reasons == 0] = nearest
        return Placement(centre, distance, reasons)


class Destination(NamedTuple):
    """Where a block's rows are going."""

    folder: str | None  # For any further files of the result, if it can take them.
    start: int  # The position in the input of the block's first row.
    previews: bool  # Whether any may be shown.


@dataclass(frozen=True)
class Features:
    """The rows to cluster, in a block for each piece of the input.

    Without `reasons` the rows stand for the input's, as distinct colours do for pixels: their
    weights are then counts, and `Encoder.outputs` labels the input as it is written.
    """

    encoder: Encoder
    rows: Rows
    reasons: Blocks[Reasons] | None
    details: Json = field(default_factory=dict)  # Goes into the summary as `features`.

    @property
    def reasons_or_none(self) -> Blocks[Reasons | None]:
        """Each block's reasons, or None for each, to pair with `rows.blocks`."""
        return Blocks.or_nones(self.reasons, len(self.rows.sizes))


@dataclass(frozen=True)
class Labelled:
    """A finished clustering, as a kind needs it to describe each centre."""

    features: Features
    centres: NDArray[Any]
    sizes: NDArray[np.int64]
    labels: Blocks[NDArray[np.int32]]  # Pairs with `features.rows.blocks`.
    pieces: Blocks[Piece]
    input_labels: Blocks[NDArray[np.int32]]  # Pairs with `pieces`; -1 where not placed.


class Encoder(ABC):
    """A fitted way from input rows to features. It travels to workers and is stored."""

    reasons: ClassVar[tuple[str, ...]]  # Why a row may not be placed, in words.

    @property
    @abstractmethod
    def columns(self) -> Sequence[str]:
        """The input columns that `encode` reads."""

    @property
    @abstractmethod
    def metric(self) -> Metric:
        """The distance between features: euclidean or cosine."""

    @abstractmethod
    def encode(self, table: pa.Table) -> Encoded:
        """Return the features of a block that has at least `columns`."""

    @abstractmethod
    def quote(self, table: pa.Table) -> list[str]:
        """Return a line that shows a person each of these few rows. It has the kept columns too."""

    @abstractmethod
    def to_state(self) -> Json:
        """Return JSON values and plain arrays from which `from_state` makes this again."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: Json) -> Self: ...

    def table_from(self, values: Any) -> pa.Table:
        """Return input without column names, such as a matrix, as a table for `encode`."""
        matrix = np.asarray(plain_array(values))
        if matrix.ndim == 2 and matrix.shape[1] == len(self.columns):
            return pa.table(list(matrix.T), names=self.columns)
        if matrix.ndim == 2 and len(self.columns) == 1:
            vectors = pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])
            return pa.table([vectors], names=self.columns)
        raise InputError(
            f"Rows of shape {matrix.shape} do not fit the model. Give a table with the columns "
            f"{list(self.columns)}, or a matrix of them in that order."
        )

    def respelt(self, names: Sequence[str]) -> list[str]:
        """Return column names with this encoder's spelling of any that differ only in case."""
        present = set(names)
        absent = {fold_name(name): name for name in self.columns if name not in present}
        return [absent.get(fold_name(name), name) for name in names]

    def read(self, piece: Piece) -> pa.Table:
        """Return `columns` of a piece. One with no values has the null type, whatever it had."""
        spelt = dict(zip(self.respelt(piece.schema.names), piece.schema.names, strict=True))
        table = piece.read([spelt[name] for name in self.columns])
        columns = [pa.nulls(len(c)) if c.null_count == len(c) else c for c in table.columns]
        # A field's metadata tells how its text is parsed, such as with a decimal comma.
        fields = (
            pa.field(name, column.type, metadata=original.metadata)
            for name, original, column in zip(self.columns, table.schema, columns, strict=True)
        )
        return pa.Table.from_arrays(columns, schema=pa.schema(fields))

    def naming_rows(self, piece: Piece) -> AbstractContextManager[None]:
        """Return a context that adds the file and row to a refusal of one of `piece`'s rows."""
        return nullcontext()

    def list_files(self, settings: Settings) -> FileListing:
        """Return the files of new input, without opening them."""
        return list_table_files(settings.input)

    def open_source(self, settings: Settings, files: list[InputFile] | None = None) -> TableSource:
        """Open new input for this encoder, and refuse it if it lacks a needed column."""
        is_append = files is not None
        listing = self.list_files(settings) if files is None else FileListing(files)
        open_files = partial(open_input, settings, span_files=not is_append)
        source = open_assign_input(listing, open_files, self.columns, settings, is_append=is_append)
        for name in self.columns:
            source.resolve(name)
        return source

    def feature_bytes(self, source: TableSource) -> int:
        """Estimate the memory that the held features of new input will take."""
        return source.size_in_bytes([source.resolve(name) for name in self.columns])

    def features(self, pieces: Blocks[Piece]) -> Features:
        """Encode and hold all of the input."""
        encoded = pieces.map(_encode_piece, self)
        held, (shapes, known, unknown) = encoded.hold_items_and_reduce(3, add_up)
        matrices, reasons, weights = held
        sizes, columns, dtypes, sparse, weighted = zip(*shapes, strict=True)
        layout = columns[0], dtypes[0], sparse[0]
        rows = Rows(matrices, sizes, *layout, weights if weighted[0] else None)
        details = {"unknown_terms": unknown / (known + unknown)} if known + unknown else {}
        return Features(self, rows, reasons, details)

    def place(self, table: pa.Table, model: Model) -> Placement:
        """Label a block from scratch."""
        encoded = self.encode(table)
        return Placement.of(encoded.reasons, model.nearest(encoded.matrix))

    def outputs(self, table: pa.Table, model: Model, to: Destination) -> Iterator[Placement]:
        """Label a block as it is written. If rows become many, yield them a few at a time."""
        yield self.place(table, model)


def _encode_piece(piece: Piece, encoder: Encoder) -> tuple[Any, ...]:
    with encoder.naming_rows(piece):
        matrix, reasons, weights, terms = encoder.encode(encoder.read(piece))
    shape = (*matrix.shape, matrix.dtype, sp.issparse(matrix), weights is not None)
    return matrix, reasons, weights, ([shape], *terms)


class Kind(ABC):
    """One kind of data. Making one checks the input's columns, before any long work."""

    encoder_type: ClassVar[type[Encoder]]
    source: TableSource

    @abstractmethod
    def __init__(self, settings: Any) -> None: ...

    @abstractmethod
    def feature_bytes(self) -> int:
        """Estimate the memory that the held features will take."""

    def centre_bytes(self, k: int) -> tuple[int, int]:
        """Estimate the memory of `k` centres: as the model keeps them, and as tasks get them."""
        return 0, 0  # Too little to count.

    @abstractmethod
    def make_features(self, pieces: Blocks[Piece]) -> Features:
        """Fit an encoder to the input, and return the rows to cluster."""

    @abstractmethod
    def describe(self, labelled: Labelled) -> list[Json]:
        """Return for each centre its `name`, and its `terms`, `means` or `rgb`."""


def kind_named(command: str) -> type[Kind]:
    """Import only the kind that a job needs."""
    package = {"text": "text", "table": "tables", "image": "images"}[command]
    module = import_module(f"daskcluster.pipeline.{package}.kind")
    kind: type[Kind] = getattr(module, f"{command.title()}Kind")
    return kind


def open_input(
    settings: Settings, files: list[InputFile] | None = None, *, span_files: bool = False
) -> TableSource:
    """Open the job's input as a table, or only `files`, which share pieces if `span_files`."""
    csv = CsvOptions(
        settings.delimiter,
        settings.decimal,
        settings.encoding,
        settings.header_row,
        settings.quote_char,
    )
    return open_table(
        settings.input,
        block_size=settings.block_size,
        csv=csv,
        files=files,
        span_files=span_files or files is None,
    )
