"""Reads CSV and TSV. One scan finds the rows and types; workers then parse their own ranges."""

import codecs
import csv
import re
from collections import Counter
from dataclasses import dataclass
from functools import partial, reduce
from operator import and_
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from daskcluster.errors import Excerpt, InputError
from daskcluster.io import numbers
from daskcluster.io.decoding import TextFile
from daskcluster.io.dialects import Dialect, detect_delimiter, drop_empty_rows, list_dialects
from daskcluster.io.headers import may_be_data
from daskcluster.io.locations import InputFile
from daskcluster.io.options import CsvOptions
from daskcluster.io.pieces import Contents
from daskcluster.io.records import DialectError, Records, scanned
from daskcluster.io.schemas import check_names

_LONGEST_HEADER_BYTES = 2**23
_LINE = rb"[^\r\n]*+(?:\r\n|\r|\n)"
_EMPTY_LINES = re.compile(rb'(?:[,;|\t "]*+[\r\n])*+')
_EXCEL_HINT = re.compile(rb'"?sep=([ -~\t])"?[\r\n]')
_NUMERIC_TYPES = (pa.int64(), pa.float64())
_HEADER_SAMPLE_ROWS = 200


@dataclass(frozen=True)
class _Parser:
    dialect: Dialect
    names: tuple[str, ...]
    decimal: str

    def __call__(self, data: bytes, schema: pa.Schema) -> pa.Table:
        table = drop_empty_rows(self.dialect.parse(data, len(self.names)))
        columns = dict(zip(self.names, table.columns, strict=True))
        fields = [field for field in schema if field.name in columns]
        arrays = [
            numbers.converted(columns[field.name], field.type, self.decimal) for field in fields
        ]
        return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


class _Run(NamedTuple):
    rows: int
    empty_row_count: int
    stray_quote_score: int
    forms: list[numbers.Form]
    column_bytes: list[int]


class _Scan(NamedTuple):
    types: dict[str, set[pa.DataType]]  # Those that each column fits.
    segments: list[Records]
    column_bytes: Counter[str]
    decimal_marks: str = "."
    empty_row_count: int = 0
    ambiguous_header: tuple[str, ...] = ()


def inspect_delimited(files: list[InputFile], options: CsvOptions) -> Contents:
    """Scan every file, and give each column the narrowest type that all its values fit."""
    scans = [file.reading(partial(_scan_file, file, options)) for file in files]
    header_counts = Counter(scan.ambiguous_header for scan in scans if scan.segments)
    fitting_types: dict[str, set[pa.DataType]] = {}
    contents = Contents({}, [], Counter(), sum(scan.empty_row_count for scan in scans))
    for file, scan in zip(files, scans, strict=True):
        # A row that starts every one of several files is their header, unless it is a title.
        header = scan.ambiguous_header
        if header and not (all(header) and 1 < header_counts[header] == header_counts.total()):
            raise InputError(
                f"The first row of {file} may not be its header",
                Excerpt(f": it starts {[name[:40] for name in header[:5]]}"),
                ". Give the header's line with --header-row (1 if this is it), or --header-row 0 "
                "if it has none.",
            )
        contents.segments.extend(scan.segments)
        contents.column_sizes.update(scan.column_bytes)
        for name, types in scan.types.items():
            fitting_types[name] = fitting_types.get(name, types) & types
    narrowest = {name: _choose_type(types) for name, types in fitting_types.items()}
    for file, scan in zip(files, scans, strict=True):
        marks = scan.decimal_marks
        metadata = {} if marks == "." else {pa.string(): {numbers.DECIMAL_MARKS_KEY: marks}}
        contents.schemas[file] = pa.schema(
            pa.field(name, narrowest[name], metadata=metadata.get(narrowest[name]))
            for name in scan.types
        )
    return contents


def _choose_type(types: set[pa.DataType]) -> pa.DataType:
    """Return the narrowest of `types`. A column with no values is text."""
    numeric = (data_type for data_type in _NUMERIC_TYPES if data_type in types)
    return pa.string() if pa.null() in types else next(numeric, pa.string())


def _scan_file(file: InputFile, options: CsvOptions) -> _Scan:
    text = TextFile.of(file, options.encoding)
    head = b""
    for chunk in text.chunks():
        if len(head := head + chunk) >= _LONGEST_HEADER_BYTES or chunk.count(b"\n") > 1000:
            break
    start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    hint = _EXCEL_HINT.match(head, start)
    if options.header_row:
        above = re.compile(b"(?:%s){%d}" % (_LINE, min(options.header_row - 1, len(head))))
        if not (match := above.match(head, start)):
            raise InputError(f"{file} has no line {options.header_row}. Correct --header-row.")
        start = match.end()
    elif hint:
        start = hint.end()
    start = match.end() if (match := _EMPTY_LINES.match(head, start)) else start
    if start == len(head):
        return _Scan({}, [], Counter())
    delimiter = options.delimiter or (hint and hint[1].decode())
    delimiter = delimiter or detect_delimiter(str(file), head[start:])
    errors = {}
    for dialect in list_dialects(str(file), delimiter, options.quote_char):
        try:
            return _scan_as(text, head, start, options, dialect)
        except DialectError as error:
            errors[dialect] = error
    raise next(errors[d] for d in reversed(errors) if not d.has_backslash_escapes)


def _scan_as(
    text: TextFile, head: bytes, start: int, stated: CsvOptions, dialect: Dialect
) -> _Scan:
    length = dialect.record_length(head[start:])
    header = _header(dialect, text, head[start : start + length])
    if stated.header_row == 0:
        header, length = [f"column_{number + 1}" for number in range(len(header))], 0
    names = [name or f"Unnamed: {index}" for index, name in enumerate(header)]
    check_names(names, text.file)
    scan = partial(_scan_run, dialect, len(names))
    runs = scanned(text, start + length, len(names), dialect.whole_length, scan)
    if not stated.quote_char and sum(run.stray_quote_score for _, _, run in runs) > 0:
        raise InputError(
            f"The quotes in {text.file} are ambiguous: they enclose lines that look like rows. Add "
            """--quote-char none if quotes are plain text, or --quote-char '"' if not."""
        )
    forms = [
        reduce(and_, (run.forms[index] for _, _, run in runs), numbers.ANY_FORM)
        for index in range(len(names))
    ]
    marks = stated.decimal or numbers.find_decimal_marks(
        dict(zip(names, forms, strict=True)), dialect.delimiter, text.file
    )
    # A delimiter at the end of every line makes a column with neither name nor values.
    indices = [i for i, form in enumerate(forms) if header[i] or numbers.Form.EMPTY not in form]
    types = {names[index]: numbers.list_column_types(forms[index], marks[0]) for index in indices}
    numeric = {index for index in indices if _choose_type(types[names[index]]) != pa.string()}
    parser = _Parser(dialect, tuple(names), marks[0])
    result = _Scan(types, [], Counter(), marks, sum(run.empty_row_count for _, _, run in runs))
    for first, last, run in runs:
        sizes = {names[i]: 8 * run.rows if i in numeric else run.column_bytes[i] for i in indices}
        result.column_bytes.update(sizes)
        if run.rows:
            span = (first, last, runs[-1][1])
            result.segments.append(Records(text, span, parser, 0, run.rows, sum(sizes.values())))

    def read_sample() -> pa.Table:
        text_indices = [index for index in indices if index not in numeric]
        schema = pa.schema((names[index], pa.string()) for index in text_indices)
        sample = result.segments[0].first(_HEADER_SAMPLE_ROWS).read(schema)
        return sample.rename_columns([header[index] for index in text_indices])

    cells = [header[index] for index in indices]
    numeric_cells = [header[index] for index in sorted(numeric)]
    if (
        stated.header_row is None
        and result.segments
        and may_be_data(cells, numeric_cells, read_sample)
    ):
        return result._replace(ambiguous_header=tuple(cells))
    return result


def _header(dialect: Dialect, text: TextFile, record: bytes) -> list[str]:
    if len(record) >= _LONGEST_HEADER_BYTES:
        raise InputError(
            f"The first row of {text.file} is over {_LONGEST_HEADER_BYTES // 2**20} MiB, which is "
            "the limit for a header. Check that the file is CSV."
        )
    try:
        fields = next(
            csv.reader(
                [dialect.normalize_escapes(record).decode()],
                delimiter=dialect.delimiter,
                quotechar=dialect.quote or None,
            )
        )
    except UnicodeError:
        raise text.wrong_encoding() from None
    except csv.Error as error:
        raise InputError(f"{text.file} has no CSV header: {error}. Check its format.") from None
    return [name.strip() for name in fields]


def _scan_run(dialect: Dialect, width: int, data: bytes) -> _Run:
    table = drop_empty_rows(parsed := dialect.parse(data, width))
    is_line_end = np.frombuffer(data, np.uint8) == ord("\n" if b"\n" in data else "\r")
    line_count = np.count_nonzero(is_line_end[:-1]) + 1  # `bytes.count` is slower.
    score = dialect.score_stray_quotes(table) if line_count != len(parsed) else 0
    column_bytes = [column.nbytes for column in table.columns]
    return _Run(len(table), len(parsed) - len(table), score, numbers.forms_of(table), column_bytes)
