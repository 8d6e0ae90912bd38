"""Reads Parquet: what the footers say, then whole row groups or parts of one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from daskcluster.io.cursors import read_range
from daskcluster.io.failures import refusing_damage
from daskcluster.io.locations import InputFile
from daskcluster.io.logical_types import attach_annotations
from daskcluster.io.parquet_sizes import (
    CompactChunk,
    estimate_min_size,
    get_measurement_key,
    measure_chunks,
)
from daskcluster.io.pieces import MIN_BYTES_PER_COLUMN, Contents, Segment, packed, row_spans
from daskcluster.io.schemas import INT96_MARK
from daskcluster.io.storage import is_local, map_concurrently

_BATCH_BYTES = 2**21  # Decoded batches of this size stay in cache and are never regrown far.

type Group = tuple[int, int, int]  # A row group's number, rows and decoded bytes.


@dataclass(frozen=True)
class RowGroups:
    """Rows `start` to `stop` of some consecutive row groups."""

    file: InputFile
    groups: tuple[Group, ...]
    start: int
    stop: int
    int96_unit: str

    @staticmethod
    def whole(file: InputFile, groups: Sequence[Group], int96_unit: str) -> RowGroups:
        return RowGroups(file, tuple(groups), 0, sum(rows for _, rows, _ in groups), int96_unit)

    @property
    def rows(self) -> int:
        return self.stop - self.start

    @property
    def size(self) -> int:
        return sum(size for _, _, size in self.groups) * self.rows // self._all_rows

    @property
    def _all_rows(self) -> int:
        return sum(rows for _, rows, _ in self.groups)

    def first(self, rows: int) -> Segment:
        return replace(self, stop=self.start + rows)

    def cut(self, block_size: int) -> Sequence[Segment]:
        segments = []
        for span in packed((size for _, _, size in self.groups), block_size):
            run = RowGroups.whole(self.file, self.groups[span], self.int96_unit)
            edges = row_spans(run.rows, run.size, block_size)
            segments += [replace(run, start=start, stop=stop) for start, stop in edges]
        return segments

    def read(self, schema: pa.Schema) -> pa.Table:
        stream = (self.file, self.groups, self.int96_unit, tuple(schema.names))
        with refusing_damage(self.file, "Parquet"):
            start_over = partial(self._batches, schema.names)
            batches = read_range(stream, start_over, self.start, self.stop, self._all_rows)
            return pa.Table.from_batches(batches)

    def _batches(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        with _opened(self.file, self.int96_unit) as parquet:
            batch_bytes = max(_BATCH_BYTES, parquet.metadata.num_columns * MIN_BYTES_PER_COLUMN)
            # Batches across row groups fail for dictionaries inside lists.
            for number, rows, size in self.groups:
                batch_rows = max(1, batch_bytes * rows // max(size, batch_bytes))
                yield from parquet.iter_batches(batch_rows, [number], names, use_threads=False)


def _open_source(file: InputFile) -> Any:
    return pa.OSFile(file.url) if is_local(file.url) else file.open()


@contextmanager
def _opened(file: InputFile, int96_unit: str) -> Iterator[pq.ParquetFile]:
    with _open_source(file) as source:
        # A buffer size makes Arrow read page by page, not a whole column chunk at once.
        yield pq.ParquetFile(
            source,
            buffer_size=2**20,
            pre_buffer=False,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit=int96_unit,
        )


class _Footer(NamedTuple):
    schema: pa.Schema
    row_counts: list[int]
    group_sizes: list[int]
    column_sizes: Counter[str]
    compact_chunks: list[CompactChunk]  # The sizes above count only their `min_size`.
    overflows: bool  # Whether it has INT96 dates that nanoseconds cannot reach, as 9999-12-31.


def inspect_parquet(files: list[InputFile], int96_unit: str = "ns") -> Contents:
    """Read every file's footer."""

    def read_footer(file: InputFile) -> _Footer:
        return file.reading(partial(_read_footer, file, int96_unit))

    if all(is_local(file.url) for file in files):
        footers = list(map(read_footer, files))
    else:
        footers = map_concurrently(read_footer, files)
    if any(footer.overflows for footer in footers):
        return inspect_parquet(files, "us")
    contents = Contents({}, [], Counter())
    bytes_per_value: dict[tuple[Any, ...], float] = {}
    for file, footer in zip(files, footers, strict=True):
        unmeasured = {c.key: c for c in footer.compact_chunks if c.key not in bytes_per_value}
        if unmeasured:
            bytes_per_value |= file.reading(partial(_measure_file, file, [*unmeasured.values()]))
        for chunk in footer.compact_chunks:
            excess = max(0, int(bytes_per_value[chunk.key] * chunk.value_count) - chunk.min_size)
            footer.group_sizes[chunk.group_index] += excess
            footer.column_sizes[chunk.column_name] += excess
        contents.schemas[file] = footer.schema
        contents.column_sizes.update(footer.column_sizes)
        numbered = enumerate(zip(footer.row_counts, footer.group_sizes, strict=True))
        if groups := [(index, rows, size) for index, (rows, size) in numbered if rows]:
            contents.segments.append(RowGroups.whole(file, groups, int96_unit))
    return contents


def _measure_file(file: InputFile, chunks: list[CompactChunk]) -> dict[tuple[Any, ...], float]:
    with refusing_damage(file, "Parquet"), _open_source(file) as source:
        return measure_chunks(source, chunks)


def _read_footer(file: InputFile, int96_unit: str) -> _Footer:
    with refusing_damage(file, "Parquet"), _opened(file, int96_unit) as parquet:
        column_names = [path[0] for path in parquet.reader.column_paths]
        row_counts, group_sizes, column_sizes, compact_chunks = [], [], Counter[str](), []
        int96 = set()
        for group_index in range(parquet.num_row_groups):
            group, group_size = parquet.metadata.row_group(group_index), 0
            for leaf_index, name in enumerate(column_names):
                chunk = group.column(leaf_index)
                size = estimate_min_size(chunk, parquet, leaf_index)
                column_sizes[name] += size
                group_size += size
                if key := get_measurement_key(chunk):
                    compact_chunks.append(
                        CompactChunk(group_index, leaf_index, name, chunk.num_values, size, key)
                    )
                if chunk.physical_type == "INT96":
                    int96.add(name)
            row_counts.append(group.num_rows)
            group_sizes.append(group_size)
        schema = attach_annotations(parquet.schema_arrow, parquet)
        if int96:
            marked = (f.with_metadata({INT96_MARK: b""}) if f.name in int96 else f for f in schema)
            schema = pa.schema(marked, schema.metadata)
        overflows = bool(int96) and int96_unit == "ns" and _overflows(file, parquet, sorted(int96))
        return _Footer(schema, row_counts, group_sizes, column_sizes, compact_chunks, overflows)


def _overflows(file: InputFile, in_nanoseconds: pq.ParquetFile, names: list[str]) -> bool:
    """Arrow wraps such dates round without a word, so compare them with a coarser reading."""
    with _opened(file, "us") as in_microseconds:
        readings = (
            parquet.iter_batches(columns=names, use_threads=False)
            for parquet in (in_nanoseconds, in_microseconds)
        )
        return any(
            not fine.cast(coarse.schema, safe=False).equals(coarse)
            for fine, coarse in zip(*readings, strict=True)
        )
