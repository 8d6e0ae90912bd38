"""Writes the labelled rows. Each worker reads its pieces again and writes their parts."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from daskcluster.engine.blocks import Blocks, add_up
from daskcluster.errors import InputError
from daskcluster.io.arrays import number_array
from daskcluster.io.metadata import merge_metadata
from daskcluster.io.tables import Piece, TableSource
from daskcluster.io.writing import write_parquet, write_tables
from daskcluster.metrics.contingency import Contingency, count_pairs, merge_contingencies
from daskcluster.pipeline.kind import (
    ADDED_FIELD,
    BULKY_FIELD,
    Destination,
    Json,
    Placement,
    Reasons,
)
from daskcluster.pipeline.model import Model
from daskcluster.pipeline.settings import Settings


class Layout(NamedTuple):
    """The columns of the output, and the others that the job names."""

    kept: list[str]
    prefix: str
    truth: str | None
    described: list[str]

    @staticmethod
    def of(settings: Settings, source: TableSource) -> Layout:
        """Resolve the names in `settings`, or refuse one that the input lacks."""
        usual = [field.name for field in source.schema if field.metadata != BULKY_FIELD]
        wanted = usual if settings.keep is None else settings.keep
        kept = list(dict.fromkeys(map(source.resolve, wanted)))
        taken = {name.casefold() for name in kept}  # Spark and DuckDB ignore case.
        prefixes = (f"daskcluster{n if n > 1 else ''}_" if n else "" for n in count())
        prefix = next(p for p in prefixes if not {f"{p}cluster", f"{p}distance"} & taken)
        truth = settings.truth and source.resolve(settings.truth)
        if truth and pa.types.is_nested(source.schema.field(truth).type):
            raise InputError(f"--truth {truth!r} holds lists or records. Give a column of classes.")
        return Layout(kept, prefix, truth, [*map(source.resolve, settings.describe)])


class Part(NamedTuple):
    url: str
    start: int  # The position in the input of the piece's first row.
    quoted: NDArray[np.int64]  # The piece's rows to bring back as examples.


class Written(NamedTuple):
    """What is learnt from the rows on their way out."""

    rows: int
    by_reason: NDArray[np.int64]  # Entry 0 counts the rows that were placed.
    quotes: list[tuple[int, str]]  # The position in the input and the text of each example.
    previews: list[Json]
    agreement: Contingency | None


def write_labels(
    pieces: Blocks[Piece],
    placements: Blocks[Placement | None],
    parts: Sequence[Part],
    layout: Layout,
    model: Model,
    destination: Destination,
) -> Written:
    """Write a part for each piece. One without a placement is labelled by `model` here."""
    written = pieces.map(_write_part, placements, Blocks.of(parts), layout, model, destination)
    return written.reduce(_merge)


def _write_part(
    piece: Piece,
    placement: Placement | None,
    part: Part,
    layout: Layout,
    model: Model,
    destination: Destination,
) -> Written:
    url, start, quoted = part
    encoder, names = model.encoder, piece.schema.names
    wanted = {*layout.kept, layout.truth}
    if placement is None or len(quoted):
        spellings = zip(names, encoder.respelt(names), strict=True)
        feature_columns = set(encoder.columns)
        wanted |= {name for name, own in spellings if own in feature_columns}
    table = piece.read([name for name in names if name in wanted])
    respelt = table.rename_columns(encoder.respelt(table.column_names))
    found: list[Written] = []

    def labelled_tables() -> Iterator[pa.Table]:
        found.clear()  # A write may be tried again.
        to = destination._replace(start=start)
        for placed in [placement] if placement else encoder.outputs(respelt, model, to):
            rows = table.select(list({*layout.kept, layout.truth} - {None}))
            rows = rows if placed.input_rows is None else rows.take(placed.input_rows)
            ids = model.ids_of(placed.centre)
            by_reason = _count_reasons(placed.reasons, len(encoder.reasons) + 1)
            agreement = count_pairs(ids, rows[layout.truth]) if layout.truth else None
            found.append(Written(len(ids), by_reason, [], [*placed.previews], agreement))
            yield _with_labels(rows.select(layout.kept), ids, placed, layout.prefix)

    if placement:
        write_parquet(next(labelled_tables()), url)
    else:
        write_tables(labelled_tables, url)
    texts = encoder.quote(_take_rows(respelt, quoted)) if len(quoted) else []
    return _merge(found)._replace(quotes=list(zip((start + quoted).tolist(), texts, strict=True)))


def _take_rows(table: pa.Table, indices: NDArray[np.int64]) -> pa.Table:
    """`take` is faster on numbers, but copies all of a text column, and lacks some types."""
    index_array = number_array(np.ascontiguousarray(indices))
    columns = [
        column.take(index_array)
        if pa.types.is_primitive(column.type)
        else pa.chunked_array([chunk for i in indices for chunk in column.slice(i, 1).chunks])
        for column in table.columns
    ]
    return pa.Table.from_arrays(columns, schema=table.schema)


def _count_reasons(reasons: Reasons, kinds: int) -> NDArray[np.int64]:
    return np.array([np.count_nonzero(reasons == reason) for reason in range(kinds)])


def _with_labels(
    table: pa.Table, ids: NDArray[np.int32], placement: Placement, prefix: str
) -> pa.Table:
    placed = None if ids.min(initial=0) >= 0 else ids >= 0
    added = [
        ("cluster", number_array(ids)),
        ("distance", number_array(placement.distance.astype(np.float32, copy=False), placed)),
        *placement.more_columns,
    ]
    for name, column in added:
        name = prefix + name
        while name.casefold() in map(str.casefold, table.column_names):
            name = f"daskcluster_{name}"
        table = table.append_column(pa.field(name, column.type, metadata=ADDED_FIELD), column)
    return table.replace_schema_metadata(merge_metadata([table.schema], table.schema))


def _merge(parts: list[Written]) -> Written:
    tables = [part.agreement for part in parts if part.agreement is not None]
    totals = add_up([part[:-1] for part in parts])
    return Written._make([*totals, merge_contingencies(tables) if tables else None])
