"""Decides which CSV columns are numbers, from all their values, so that ids stay intact."""

import re
from collections.abc import Mapping
from contextlib import suppress
from enum import IntFlag

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from daskcluster.errors import InputError
from daskcluster.io.arrays import number_array, text_array


class Form(IntFlag):
    """What every value of a column can be read as. Combine parts of a column with `&`."""

    EMPTY = 1
    INTEGER = 2
    UNGROUPED_POINT = 4
    POINT = 8  # 1234.5 or 1,234.5
    COMMA = 16  # 1234,5 or 1.234,5
    UNMARKED = 32  # Neither a point nor a comma, as in 1e-3 and NaN.


ANY_FORM = ~Form(0)
# Field metadata of a CSV column of text: the decimal marks that its file allows, likeliest first.
DECIMAL_MARKS_KEY = b"daskcluster.decimal_marks"

_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!")
MISSING_VALUES = ("", "NA", "N/A", "n/a", "null", "NULL", "None", r"\N", *_SPREADSHEET_ERRORS)
_SEPARATOR = "\uffff"  # Unicode reserves it for uses such as this.
_GROUP_MARKS = {".": ",'’\u00a0\u202f", ",": ".'’\u00a0\u202f"}  # By decimal mark.
# Leading zeros, a plus sign or more digits than int64 holds mark a code or a telephone number.
_INTEGER = r"[-−]?(0|[1-9]\d{0,17})"
_PADDING = " \t"


def _build_real_pattern(decimal: str, group_marks: str = "", max_digits: int = 15) -> str:
    """float64 would round a whole part of over 15 digits."""
    whole, fraction, power = (
        rf"(0|[1-9]\d{{0,{max_digits - 1}}})",
        rf"[{decimal}]\d+",
        r"[eE][-+]?\d{1,3}",
    )
    grouped = rf"|[-−]?[1-9]\d{{0,2}}([{group_marks}]\d{{3}}){{1,4}}({fraction})?"
    return (
        rf"[-−]?{whole}|[-−+]?(({whole}?{fraction}|{whole}[{decimal}])({power})?|{whole}{power})"
        f"|[-+]?(inf|Inf|Infinity)|nan|NaN{grouped if group_marks else ''}"
    )


_ROUNDED_REAL = {mark: _build_real_pattern(mark, _GROUP_MARKS[mark], 18) for mark in ".,"}
_MISSING = "|".join(map(re.escape, MISSING_VALUES))
_PATTERN_OF = {
    form: rf"\A([{_PADDING}]*({value}|{_MISSING})[{_PADDING}]*({_SEPARATOR}|\z))*\z"
    for form, value in (
        (Form.INTEGER, _INTEGER),
        (Form.UNGROUPED_POINT, _build_real_pattern(".")),
        (Form.UNMARKED, r"[-−+]?[\deE+-]+|[-+]?(inf|Inf|Infinity)|nan|NaN"),
        (Form.POINT, _build_real_pattern(".", _GROUP_MARKS["."])),
        (Form.COMMA, _build_real_pattern(",", _GROUP_MARKS[","])),
    )
}


def forms_of(table: pa.Table) -> list[Form]:
    """Return the form of each column of text."""
    # One match over a whole column is many times faster than one for each value.
    present = [column.drop_null() if column.null_count else column for column in table.columns]
    offsets = number_array(np.cumsum([0, *map(len, present)], dtype=np.int64))
    values = pa.chunked_array([c for column in present for c in column.chunks], pa.large_string())
    lists = pa.LargeListArray.from_arrays(offsets, values.combine_chunks())
    joined = pc.binary_join(lists, text_array([_SEPARATOR])[0])
    forms = [Form(0) if len(column) else Form.EMPTY for column in present]
    for form, pattern in _PATTERN_OF.items():
        for index, matches in enumerate(pc.match_substring_regex(joined, pattern).to_pylist()):
            if matches:
                forms[index] |= form
    return forms


def find_decimal_marks(forms: Mapping[str, Form], delimiter: str, source: object) -> str:
    """Return the decimal marks that the columns allow, likeliest first, or refuse to guess."""
    reals = {name: form for name, form in forms.items() if Form.UNMARKED not in form}
    marks = {name: form & (Form.POINT | Form.COMMA) for name, form in reals.items()}
    points = [name for name in reals if marks[name] == Form.POINT]
    commas = [name for name in reals if marks[name] == Form.COMMA]
    if points and (not commas or delimiter == ","):
        return "."
    if commas and not points and delimiter != ",":
        return ","
    # Semicolons are what spreadsheets use where 1.234 means a thousand and more.
    ambiguous = commas or [
        name
        for name, form in reals.items()
        if marks[name] and (Form.UNGROUPED_POINT not in form or delimiter == ";")
    ]
    if ambiguous:
        raise InputError(
            f"The numbers in column {ambiguous[0]!r} of {source} are ambiguous: a comma or point "
            "in them may mark decimals or something else. Add --decimal . or --decimal ,"
        )
    return {",": ".", ";": ",."}.get(delimiter, ".,")


def list_column_types(form: Form, decimal: str) -> set[pa.DataType]:
    """Return the types that hold every value of a column of this form without rounding."""
    real = Form.POINT if decimal == "." else Form.COMMA
    types = {Form.EMPTY: pa.null(), Form.INTEGER: pa.int64(), real: pa.float64()}
    return {pa.string(), *(data_type for flag, data_type in types.items() if flag in form)}


def converted(column: pa.ChunkedArray, kind: pa.DataType, decimal: str) -> pa.ChunkedArray:
    """Return a column of text as one of the types of `list_column_types`."""
    if decimal == "." or kind != pa.float64():
        with suppress(pa.ArrowInvalid):  # Tidy values need none of the work below.
            return column.cast(kind)
    column = pc.utf8_trim(column, _PADDING)
    missing = pc.is_in(column, text_array(MISSING_VALUES))
    column = pc.if_else(missing, pa.nulls(1, column.type)[0], column)
    column = pc.replace_substring_regex(column, f"[{_GROUP_MARKS[decimal]}]", "")
    column = pc.replace_substring(column, "−", "-")
    return pc.replace_substring(column, decimal, ".").cast(kind)


def parse_numbers(column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
    """Return a column of text as float64, with null for each value that is not a number."""
    text = column.cast(pa.large_string())
    is_number = {
        mark: pc.match_substring_regex(
            text, rf"\A[{_PADDING}]*({_ROUNDED_REAL[mark]})[{_PADDING}]*\z"
        )
        for mark in (field.metadata or {}).get(DECIMAL_MARKS_KEY, b".").decode()
    }
    decimal = max(is_number, key=lambda mark: pc.sum(is_number[mark], min_count=0).as_py())
    numbers = pc.if_else(is_number[decimal], text, pa.nulls(1, text.type)[0])
    return converted(numbers, pa.float64(), decimal)
