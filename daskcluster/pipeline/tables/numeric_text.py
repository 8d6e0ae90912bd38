"""Columns of text that hold numbers, as a CSV column does when a few of its cells say `?`."""

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from daskcluster.engine.blocks import Blocks, add_up
from daskcluster.pipeline.tables.numbers import floats

_USUAL_MARKER = re.compile(
    r"(?i)\W*(n\W?[ad]|nan|null|none|nil|unknown|missing|\\N|#.*)?\W*|[<>≤≥].*"
)
_CODE = r"^\s*(0\d+|\+\d+|\d{19,})\s*$"
_MAX_MIXED_FRACTION = 0.02  # Of values such as C536379 or 5 kg.


class NonNumberCounts(NamedTuple):
    total: int
    codes: int  # Digits with a leading zero or a plus sign, or too many for a number.


def holds_strings(column_type: pa.DataType) -> bool:
    """Say whether a column's values are Unicode strings."""
    value_type = column_type.value_type if pa.types.is_dictionary(column_type) else column_type
    return value_type in (pa.string(), pa.large_string(), pa.string_view())


def read_numbers(table: pa.Table, name: str, dtype: str = "float64") -> NDArray[Any]:
    """Return a column of numbers or strings, with NaN for null and for what is not a number."""
    column = table[name]
    if holds_strings(column.type):
        from daskcluster.io.numbers import parse_numbers

        column = parse_numbers(column, table.field(name))
    return floats(column, dtype)


def is_numeric_text(sample: pa.Table, name: str) -> bool:
    """Say whether a column of strings is mostly numbers, apart from markers of missing values."""
    is_number = ~np.isnan(read_numbers(sample, name))
    values = zip(sample[name].to_pylist(), is_number, strict=True)
    others = [v for v, parsed in values if v and not parsed and not _USUAL_MARKER.fullmatch(v[:40])]
    mixed_count = sum(bool(re.search(r"\d", value)) for value in others)
    return not others or (
        len(others) < is_number.sum()
        and mixed_count <= max(1, _MAX_MIXED_FRACTION * len(sample))
        and not any(re.match(_CODE, value) for value in others)
    )


def count_non_numbers(tables: Blocks[pa.Table], names: list[str]) -> dict[str, NonNumberCounts]:
    """Count the values that are neither empty nor numbers, in each of the text columns `names`."""
    if not names:
        return {}
    counts = tables.map(_count_block_non_numbers, names).reduce(add_up).tolist()
    return dict(zip(names, map(NonNumberCounts._make, counts), strict=True))


def _count_block_non_numbers(table: pa.Table, names: list[str]) -> NDArray[np.int64]:
    import pyarrow.compute as pc

    def count_column(name: str) -> tuple[int, int]:
        text = table[name].cast(pa.large_string())
        matches = (pc.match_substring_regex(text, pattern) for pattern in (r"\S", _CODE))
        nonempty_count, code_count = (pc.sum(match, min_count=0).as_py() for match in matches)
        return nonempty_count - (~np.isnan(read_numbers(table, name))).sum(), code_count

    return np.array(list(map(count_column, names)))
