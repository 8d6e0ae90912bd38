"""Writes Parquet parts, each whole or not at all."""

from collections.abc import Callable, Iterable, Iterator
from io import BytesIO
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from daskcluster.io.failures import attempt
from daskcluster.io.logical_types import get_annotations, restore_annotations
from daskcluster.io.schemas import INT96_MARK
from daskcluster.io.storage import absolute, is_local, whole_file, write_bytes

# Negative levels skip ahead where they find no repeats. Prose is slow to compress and gains little,
# so long values skip further: a third less time for 5% more bytes.
_ZSTD_LEVEL, _LONG_VALUE_ZSTD_LEVEL = -20, -50
_LONG_VALUE_BYTES = 128


def write_parquet(table: pa.Table, url: str) -> None:
    """Write `table` at `url`, whose folder must exist. Writing it again does no harm."""
    if is_local(url := absolute(url)):
        write_tables(lambda: [table], url)
        return
    buffer = BytesIO()
    _write_file(buffer, iter([table]))
    write_bytes(url, buffer.getvalue())


def write_tables(tables: Callable[[], Iterable[pa.Table]], url: str) -> None:
    """Write one or more tables of one schema as one file. A retry calls `tables` again."""

    def write() -> None:
        with whole_file(absolute(url)) as file:
            _write_file(file, iter(tables()))

    attempt("write", url, write)


def _write_file(file: Any, tables: Iterator[pa.Table]) -> None:
    table = next(tables)
    buffer = BytesIO() if any(map(get_annotations, table.schema)) else None
    with _writer(buffer or file, table) as writer:
        writer.write_table(table)
        for table in tables:
            writer.write_table(table)
    if buffer:
        file.write(restore_annotations(buffer.getvalue(), table.schema))


def _writer(file: object, table: pa.Table) -> pq.ParquetWriter:
    # Dictionaries and statistics serve short values; on documents and vectors they only cost.
    short = [
        field.name
        for field, column in zip(table.schema, table.columns, strict=True)
        if pa.types.is_dictionary(field.type)
        or column.get_total_buffer_size() <= _LONG_VALUE_BYTES * len(table)
    ]
    repetitive = [name for name in short if not pa.types.is_primitive(table[name].type)]
    is_mostly_long = 4 * table.select(short).get_total_buffer_size() < table.get_total_buffer_size()
    # Parquet would store each of these bytes, such as a pixel's channels, in four.
    tiny = [field.name for field in table.schema if field.type in (pa.int8(), pa.uint8())]
    # Spark's own timestamps go back as they came: it cannot read them as nanosecond integers.
    marks = [INT96_MARK in (f.metadata or {}) for f in table.schema if "timestamp[" in str(f.type)]
    return pq.ParquetWriter(
        file,
        table.schema,
        compression="zstd",
        compression_level=_LONG_VALUE_ZSTD_LEVEL if is_mostly_long else _ZSTD_LEVEL,
        use_dictionary=repetitive,
        column_encoding=dict.fromkeys(tiny, "DELTA_BINARY_PACKED"),
        write_statistics=short,
        use_deprecated_int96_timestamps=bool(marks) and all(marks),
    )
