"""Pieces: runs of rows, from one file or many, that one task reads."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise, takewhile
from typing import NamedTuple, Protocol
from urllib.parse import unquote

import pyarrow as pa

from daskcluster.io.arrays import repeated_text, rows_without_columns
from daskcluster.io.locations import InputFile
from daskcluster.io.schemas import conformed

# Each column of a block, batch or run has a fixed cost. With fewer bytes for each, the time would
# grow faster than the number of columns.
MIN_BYTES_PER_COLUMN = 2**11
_MOST_CHUNKS = 16


class Segment(Protocol):
    """Consecutive rows of one file."""

    @property
    def file(self) -> InputFile: ...

    @property
    def rows(self) -> int: ...

    @property
    def size(self) -> int:
        """An estimate of the decoded bytes."""

    def read(self, schema: pa.Schema) -> pa.Table:
        """Return those of the schema's columns that the file has."""

    def first(self, rows: int) -> Segment:
        """Return a segment of only the first rows."""

    def cut(self, block_size: int) -> Sequence[Segment]:
        """Return the same rows as segments of about `block_size`, or less."""


class Contents(NamedTuple):
    """What a reader learns about a set of files before any work."""

    schemas: dict[InputFile, pa.Schema]
    segments: list[Segment]
    column_sizes: dict[str, int]
    empty_row_count: int = 0  # Rows of CSV with only delimiters, which no segment holds.


@dataclass(frozen=True)
class Piece:
    """One block of the input. It is small, and travels to the worker that reads it."""

    segments: tuple[Segment, ...]
    schema: pa.Schema
    first_row: int = 0  # Where the first segment starts in its file.

    @property
    def rows(self) -> int:
        return sum(segment.rows for segment in self.segments)

    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        """Return the rows in the unified schema, with all columns or the named ones."""
        schema = self.schema
        if columns is not None:
            schema = pa.schema([schema.field(name) for name in columns], schema.metadata)
        if not len(schema):
            return rows_without_columns(self.rows)
        tables = [_read_segment(segment, schema) for segment in self.segments]
        table = pa.concat_tables(tables or [pa.Table.from_batches([], schema)])
        return table.combine_chunks() if len(tables) > _MOST_CHUNKS else table

    def locate(self, row: int) -> InputFile:
        """Return the file that holds one of this piece's rows."""
        return self._place(row)[0]

    def row_in_file(self, row: int) -> int:
        """Return the position, from 0, of one of this piece's rows in its own file."""
        return self._place(row)[1]

    def _place(self, row: int) -> tuple[InputFile, int]:
        row += self.first_row
        before = self.first_row
        for file, segments in groupby(self.segments, lambda segment: segment.file):
            end = before + sum(segment.rows for segment in segments)
            if row < end:
                return file, row
            row, before = row - end, 0
        raise IndexError("the row is past the end of the piece")


def _read_segment(segment: Segment, schema: pa.Schema) -> pa.Table:
    table = segment.file.reading(lambda: segment.read(schema))
    columns = dict(zip(table.column_names, table.columns, strict=True))
    for name, value in partition_values(segment.file).items():
        if name not in columns and schema.get_field_index(name) >= 0 and value is not None:
            columns[name] = repeated_text(value, segment.rows)
    return conformed(columns, segment.rows, schema, str(segment.file))


def partition_values(file: InputFile) -> dict[str, str | None]:
    """Return the values that hive folders such as day=007 give a file, as the text they are."""
    if "=" not in file.url:
        return {}
    folders = str(file).split("/")[:-1]
    named = len(folders) - file.relative.count("/")
    # The folder that the user named may itself be a partition, or lie in one.
    named -= len(list(takewhile(lambda folder: "=" in folder, reversed(folders[:named]))))
    pairs = (folder.partition("=") for folder in folders[named:])
    return {
        unquote(name): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for name, equals, value in pairs
        if name and equals
    }


def default_block_size(size_in_bytes: int, column_count: int = 0) -> int:
    """Return the block size for data of this size: that of data in memory, unless it is wide."""
    from daskcluster.engine.rows import block_spans

    block_count = len(block_spans(size_in_bytes, size_in_bytes))
    return max(1, math.ceil(size_in_bytes / block_count), column_count * MIN_BYTES_PER_COLUMN)


def row_spans(rows: int, size: int, block_size: int) -> list[tuple[int, int]]:
    """Cut rows evenly into spans of about `block_size`."""
    count = min(rows, max(1, round(size / block_size)))
    return list(pairwise(rows * index // count for index in range(count + 1)))


def packed(sizes: Iterable[int], block_size: int) -> list[slice]:
    """Group neighbours so that each group's total is as near to `block_size` as it can be."""
    groups: list[slice] = []
    total = 0
    for index, size in enumerate(sizes):
        if groups and total + size / 2 <= block_size:
            groups[-1], total = slice(groups[-1].start, index + 1), total + size
        else:
            groups.append(slice(index, index + 1))
            total = size
    return groups
