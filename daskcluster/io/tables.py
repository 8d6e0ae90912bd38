"""Opens files of any supported format as one table, cut into pieces for the workers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

import pyarrow as pa

from daskcluster.errors import InputError, nearest_names
from daskcluster.io.formats import inspect, list_table_files
from daskcluster.io.locations import InputFile, list_files
from daskcluster.io.options import CsvOptions
from daskcluster.io.pieces import (
    Contents,
    Piece,
    Segment,
    default_block_size,
    packed,
    partition_values,
)
from daskcluster.io.schemas import may_not_fit, unified

__all__ = ["CsvOptions", "Piece", "TableSource", "list_table_files", "open_parts", "open_table"]


@dataclass(frozen=True)
class TableSource:
    """The input's schema and pieces. There is always a piece, even with no rows."""

    schema: pa.Schema
    files: list[InputFile]
    pieces: list[Piece]
    column_sizes: dict[str, int]
    skipped: dict[str, str] = field(default_factory=dict)  # As `FileListing.skipped`.
    empty_row_count: int = 0  # As in `Contents`.

    @cached_property
    def rows(self) -> int:
        return sum(piece.rows for piece in self.pieces)

    def size_in_bytes(self, columns: Sequence[str] | None = None) -> int:
        """Estimate the memory that all rows of these columns take."""
        names = self.schema.names if columns is None else columns
        return sum(self.column_sizes.get(name, 0) for name in names)

    def resolve(self, name: str) -> str:
        """Return the column that `name` means: itself, or the only one spelt so in another case."""
        matches = self._names_by_folded_name.get(fold_name(name), [])
        if name in matches:
            return name
        if len(matches) == 1:
            return matches[0]
        hint = f"Did you mean {' or '.join(map(repr, matches))}?" if matches else None
        raise InputError(
            f"The input has no column {name!r}. {hint or nearest_names(name, self.schema.names)}"
        )

    @cached_property
    def _names_by_folded_name(self) -> dict[str, list[str]]:
        """An index of the columns, because `schema.names` builds a list on each access."""
        index: dict[str, list[str]] = {}
        for name in self.schema.names:
            index.setdefault(fold_name(name), []).append(name)
        return index

    def head(self, columns: Sequence[str] | None, rows: int) -> pa.Table:
        """Return the first rows, reading little more than them."""
        segments: list[Segment] = []
        for segment in (segment for piece in self.pieces for segment in piece.segments):
            if rows <= 0:
                break
            segments.append(segment.first(min(rows, segment.rows)))
            rows -= segment.rows
        return Piece(tuple(segments), self.schema).read(columns)


def fold_name(name: str) -> str:
    """Return the form in which column names are compared: without case or surrounding spaces."""
    return name.strip().casefold()


def _select_schemas(contents: Contents) -> dict[InputFile, pa.Schema]:
    """Return each file's schema. A file with no rows only adds columns: its types are arbitrary."""
    nonempty = {segment.file: contents.schemas[segment.file] for segment in contents.segments}
    if len(nonempty) in (0, len(contents.schemas)):
        return contents.schemas
    names = {name for schema in nonempty.values() for name in schema.names}
    schemas = {}
    for file, schema in contents.schemas.items():
        if file in nonempty:
            schemas[file] = schema
        elif added_columns := [column for column in schema if column.name not in names]:
            schemas[file] = pa.schema(added_columns)
    return schemas


def open_table(
    inputs: Sequence[str],
    *,
    block_size: int | None = None,
    csv: CsvOptions | None = None,
    files: list[InputFile] | None = None,
    span_files: bool = True,
) -> TableSource:
    """Open `inputs`, or the `files` already listed from them by `list_table_files`.

    `block_size` is in decoded bytes of all columns. Small files share a piece if `span_files`.
    """
    skipped = {}
    if files is None:
        files = listing = list_table_files(inputs)
        skipped = listing.skipped
    contents = inspect(files, csv or CsvOptions())
    schemas = _select_schemas(contents)
    schema = unified(schemas)
    for name in dict.fromkeys(name for file in files for name in partition_values(file)):
        if not schema.get_all_field_indices(name):
            schema = schema.append(pa.field(name, pa.string()))
    block_size = block_size or default_block_size(sum(contents.column_sizes.values()), len(schema))
    segments = [part for segment in contents.segments for part in segment.cut(block_size)]
    doubtful = {file: may_not_fit(own, schema) for file, own in schemas.items()}
    for segment in segments:
        if doubtful[segment.file]:  # Refuse now, rather than when the labels are written.
            Piece((segment,), schema).read(doubtful[segment.file])
    pieces, rows_before = [], Counter[InputFile]()
    for _, neighbours in groupby(segments, lambda segment: span_files or segment.file):
        run = tuple(neighbours)
        for span in packed((segment.size for segment in run), block_size):
            pieces.append(Piece(run[span], schema, rows_before[run[span.start].file]))
            for segment in run[span]:
                rows_before[segment.file] += segment.rows
    return TableSource(
        schema,
        files,
        pieces or [Piece((), schema)],
        contents.column_sizes,
        skipped,
        contents.empty_row_count,
    )


def open_parts(urls: Sequence[str]) -> TableSource:
    """Open Parquet parts that a run wrote, or directories of them, without the checks on inputs."""
    return open_table([], files=list_files(urls, [".parquet"]))
