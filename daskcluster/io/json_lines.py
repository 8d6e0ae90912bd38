"""Reads JSON Lines. One scan finds the rows and types; workers then parse their own ranges.

Arrow parses a run if it can. Python's parser takes lines of over 1 MB and keys of mixed type.
"""

import codecs
import json
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from daskcluster.errors import InputError
from daskcluster.io import json_values
from daskcluster.io.decoding import TextFile
from daskcluster.io.locations import InputFile
from daskcluster.io.options import CsvOptions
from daskcluster.io.pieces import Contents
from daskcluster.io.records import Records, quote_record, scanned
from daskcluster.io.schemas import map_types, too_deep

_MOST_CELLS = 2**25  # In one run, which is a few MiB of text.
_KEY = re.compile(rb'"([^"\\]*+)":')
_STRING_OR_NAN = re.compile(rb'("(?:[^"\\]++|\\.)*+")|NaN')
_DECODER = json.JSONDecoder(parse_constant=lambda name: None if name == "NaN" else float(name))


class _Run(NamedTuple):
    rows: int
    record_type: pa.StructType
    sizes: dict[str, int]


@dataclass(frozen=True)
class _Parser:
    file: InputFile
    names: frozenset[str]

    def __call__(self, data: bytes, schema: pa.Schema) -> pa.Table:
        fields = pa.schema(field for field in schema if field.name in self.names)
        with suppress(pa.ArrowInvalid):
            return _parse_with_arrow(
                data, explicit_schema=fields, unexpected_field_behavior="ignore"
            )
        records = _parse_with_python(self.file, data)
        return pa.table([json_values.build_column(records, f) for f in fields], schema=fields)


def inspect_json_lines(files: list[InputFile], options: CsvOptions) -> Contents:
    """Scan every file for its rows and the types of its values."""
    contents = Contents({}, [], Counter())
    types = [file.reading(partial(_scan_file, file, options, contents)) for file in files]
    record_type = reduce(json_values.merge_types, types)
    schema = pa.schema(map_types(field, _choose_stored_type) for field in record_type)
    return contents._replace(schemas=dict.fromkeys(files, schema))


def _scan_file(file: InputFile, options: CsvOptions, contents: Contents) -> pa.StructType:
    text = TextFile.of(file, options.encoding)
    columns = next(text.chunks(), b"").partition(b"\n")[0].count(b'":')
    runs = scanned(text, 0, columns, lambda data: data.rfind(b"\n") + 1, partial(_scan_run, file))
    for first, last, run in runs:
        contents.column_sizes.update(run.sizes)
        if run.rows:
            span, parser = (first, last, runs[-1][1]), _Parser(file, frozenset(run.sizes))
            size = sum(run.sizes.values())
            contents.segments.append(Records(text, span, parser, 0, run.rows, size))
    return reduce(json_values.merge_types, (run.record_type for *_, run in runs), pa.struct([]))


def _scan_run(file: InputFile, data: bytes) -> _Run:
    rows = data.count(b"\n")
    if rows * data.count(b'":') > _MOST_CELLS and rows * len(set(_KEY.findall(data))) > _MOST_CELLS:
        raise InputError(
            f"{file} has new keys in row after row, and each would become a column. "
            "Store such objects as strings, or as lists of key and value."
        )
    try:
        with suppress(pa.ArrowInvalid):
            table = _parse_with_arrow(data)
            columns = dict(zip(table.column_names, table.columns, strict=True))
            types = {name: _find_column_type(c) for name, c in columns.items()}
            return _Run(len(table), pa.struct(types), {n: c.nbytes for n, c in columns.items()})
        records = _parse_with_python(file, data)
        record_type = json_values.infer_type([{}, *records])
        stored = pa.schema(map_types(field, _choose_stored_type) for field in record_type)
        sizes = {field.name: json_values.build_column(records, field).nbytes for field in stored}
    except RecursionError:
        raise too_deep(file) from None
    except UnicodeError:
        raise InputError(f"{file} has half of a surrogate pair in a string. Remove it.") from None
    return _Run(len(records), record_type, sizes)


def _find_column_type(column: pa.ChunkedArray) -> pa.DataType:
    return reduce(json_values.merge_types, map(_find_exact_type, column.chunks))


def _find_exact_type(array: pa.Array) -> pa.DataType:
    """Return the type of the JSON values in `array`. Raise if Arrow may have rounded some."""
    if pa.types.is_struct(array.type):
        return pa.struct(zip(array.type.names, map(_find_exact_type, array.flatten()), strict=True))
    if pa.types.is_list(array.type):
        return pa.list_(_find_exact_type(array.flatten()))
    if array.type in (pa.int64(), pa.float64()):
        minimum, maximum = (value or 0 for value in pc.min_max(array).as_py().values())
        if array.type == pa.int64():
            return json_values.choose_integer_type(minimum, maximum)
        if max(-minimum, maximum) >= json_values.MAX_EXACT_INTEGER:
            raise pa.ArrowInvalid("a long integer may have been read as float64")
    # Arrow takes strings that look like dates for timestamps, which would change them.
    return pa.string() if pa.types.is_timestamp(array.type) else array.type


def _choose_stored_type(data_type: pa.DataType) -> pa.DataType:
    if data_type == pa.struct([]):  # Parquet cannot hold an object with no keys.
        return pa.struct([("_", pa.null())])
    return pa.int64() if data_type == json_values.LONG_INTEGER else data_type


def _parse_with_arrow(data: bytes, **options: Any) -> pa.Table:
    if b"NaN" in data:  # Not JSON, but Python's way to write a missing number.
        data = _STRING_OR_NAN.sub(lambda found: found[1] or b"null", data)
    return pyarrow.json.read_json(
        pa.BufferReader(data + b"\n"),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 2),
        pyarrow.json.ParseOptions(**options),
    )


def _parse_with_python(file: InputFile, data: bytes) -> list[dict[str, Any]]:
    records = []
    for line in filter(bytes.strip, data.removeprefix(codecs.BOM_UTF8).split(b"\n")):
        with suppress(ValueError):
            if isinstance(record := _DECODER.decode(line.decode()), dict):
                records.append(record)
                continue
        raise InputError(
            f"{file} cannot be read as JSON Lines: it has a row",
            quote_record(line),
            " that is not a whole object. It needs one object on each line, not an array of them.",
        )
    return records
