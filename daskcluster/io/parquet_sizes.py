"""Estimates the decoded size of Parquet column chunks. A footer has only their encoded size."""

from functools import cache, partial
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

_WIDTH_OF = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4, "INT64": 8, "DOUBLE": 8, "INT96": 8}
_PREFIX_ENCODING = "DELTA_BYTE_ARRAY"
_COMPACT_ENCODINGS = {"PLAIN_DICTIONARY", "RLE_DICTIONARY", _PREFIX_ENCODING}
_OFFSET_BYTES = 8
_MAX_UNMEASURED_BYTES = 2**16
_BATCH_BYTES = 2**20
_MAX_DICTIONARY_BATCH_ROWS = 2**16
_PREFIX_BATCH_ROWS = 128


class CompactChunk(NamedTuple):
    """A column chunk of strings whose encoding may store a repeated value once."""

    group_index: int
    leaf_index: int
    column_name: str
    value_count: int
    min_size: int
    # Equal for chunks of one column whose footer figures agree within a factor of two. They share
    # a measurement, so the number of reads does not grow with the number of files.
    key: tuple[Any, ...]


def estimate_min_size(chunk: Any, parquet: pq.ParquetFile, leaf_index: int) -> int:
    """Return the decoded bytes of `chunk`, or a lower bound if its values vary in length."""
    if chunk.physical_type == "BYTE_ARRAY":
        return int(max(chunk.total_uncompressed_size, _OFFSET_BYTES * chunk.num_values))
    width = _WIDTH_OF.get(chunk.physical_type) or parquet.schema.column(leaf_index).length
    return int(chunk.num_values * width)


def get_measurement_key(chunk: Any) -> tuple[Any, ...] | None:
    """Return `CompactChunk.key`, or None if `chunk` cannot expand enough to matter."""
    value_count, encoded_bytes = chunk.num_values, chunk.total_uncompressed_size
    if chunk.physical_type != "BYTE_ARRAY" or value_count * encoded_bytes <= _MAX_UNMEASURED_BYTES:
        return None
    if _COMPACT_ENCODINGS.isdisjoint(chunk.encodings):
        return None
    first_page_offset = chunk.dictionary_page_offset or chunk.data_page_offset
    figures = value_count, encoded_bytes, chunk.data_page_offset - first_page_offset
    return chunk.path_in_schema, *map(int.bit_length, figures)


def measure_chunks(source: Any, chunks: list[CompactChunk]) -> dict[tuple[Any, ...], float]:
    """Return the decoded bytes per value of each of `chunks` in the open file, by its key."""
    open_reader = partial(pq.ParquetFile, source, buffer_size=_BATCH_BYTES, pre_buffer=False)
    reader = open_reader(read_dictionary=[chunk.leaf_index for chunk in chunks])
    open_plain_reader = cache(open_reader)  # Arrow cannot read prefixes as a dictionary.
    bytes_per_value = {}
    for group_index, leaf_index, _, value_count, _, key in chunks:
        if _PREFIX_ENCODING in reader.metadata.row_group(group_index).column(leaf_index).encodings:
            size = _measure_prefix_chunk(open_plain_reader(), group_index, leaf_index)
        else:
            size = _measure_dictionary_chunk(reader, group_index, leaf_index)
        bytes_per_value[key] = size / value_count
    return bytes_per_value


def _measure_prefix_chunk(parquet: pq.ParquetFile, group_index: int, leaf_index: int) -> int:
    batches = parquet.reader.iter_batches(_PREFIX_BATCH_ROWS, [group_index], [leaf_index], False)
    return sum(batch.nbytes for batch in batches)


def _measure_dictionary_chunk(parquet: pq.ParquetFile, group_index: int, leaf_index: int) -> int:
    """Add up the lengths that the indices refer to, without decoding the values."""
    import pyarrow.compute as pc

    group = parquet.metadata.row_group(group_index)
    encoded_bytes = group.column(leaf_index).total_uncompressed_size
    batch_rows = min(1 + _BATCH_BYTES * group.num_rows // encoded_bytes, _MAX_DICTIONARY_BATCH_ROWS)
    size, previous_length = 0, None
    for batch in parquet.reader.iter_batches(batch_rows, [group_index], [leaf_index], False):
        values = _get_leaf_array(batch.column(0))
        if not pa.types.is_dictionary(values.type):  # An extension type.
            size += values.nbytes
            continue
        lengths = pc.binary_length(values.dictionary)
        size += pc.sum(lengths.take(values.indices), min_count=0).as_py()
        if previous_length and len(lengths) > previous_length:
            # The writer has changed to plain values, whose encoded size is their decoded size.
            return int(size + encoded_bytes - values.dictionary.nbytes)
        previous_length = len(lengths)
    return int(size)


def _get_leaf_array(array: pa.Array) -> pa.Array:
    while array.type.num_fields:
        array = array.field(0) if pa.types.is_struct(array.type) else array.values
    return array
