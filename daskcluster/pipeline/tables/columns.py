"""Chooses the feature columns by their types, names and first rows, and says why not the rest."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from daskcluster.engine.blocks import Blocks, add_up
from daskcluster.errors import InputError
from daskcluster.io.formats import is_delimited
from daskcluster.io.tables import TableSource
from daskcluster.pipeline.tables.identifiers import (
    classify_by_name,
    classify_code,
    find_serial_numbers,
)
from daskcluster.pipeline.tables.numbers import (
    float_type,
    holds_numbers,
    holds_vectors,
    vector_lengths,
)
from daskcluster.pipeline.tables.numeric_text import (
    NonNumberCounts,
    holds_strings,
    is_numeric_text,
    read_numbers,
)
from daskcluster.pipeline.tables.reader import SAMPLE_ROWS, Reader
from daskcluster.pipeline.text.columns import holds_text

_FLAG_REASON = "true or false"
_MAX_DROPPED_FLAGS = 8


class Choice(NamedTuple):
    taken: list[str]
    left_out: dict[str, str]
    possible_flags: list[str]  # Those of `taken` whose first values are all 0 or 1.


def named_columns(source: TableSource, named: Sequence[str]) -> Choice:
    """Return the columns that the user named, or refuse one that holds no numbers."""
    taken = list(dict.fromkeys(source.resolve(name) for name in named))
    others = [name for name in taken if not holds_vectors(source.schema.field(name).type)]
    for name, reason in _explain_non_numeric(source, others, accept_empty=True).items():
        raise InputError(
            f"Column {name!r} cannot be a feature: it is {reason}. "
            "Convert it to numbers, or profile it with --describe."
        )
    return Choice(taken, {}, [])


def likely_columns(source: TableSource, roles: Mapping[str, str]) -> Choice:
    """Return the columns that look like measurements. `roles` has those with another use."""
    schema = source.schema
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    left_out = {f.name: why for f in schema if (why := classify_by_name(f, indexes))} | {**roles}
    types = {field.name: field.type for field in schema if field.name not in left_out}
    vectors = [name for name in types if holds_vectors(types[name])]
    flags = [name for name in types if pa.types.is_boolean(types[name])]
    scalars = [
        name for name in types if not holds_vectors(types[name]) and types[name] != pa.bool_()
    ]
    left_out |= _explain_non_numeric(source, scalars, accept_empty=False)
    head = source.head([name for name in scalars if name not in left_out], SAMPLE_ROWS)
    samples = {name: read_numbers(head, name) for name in head.column_names}
    left_out |= find_serial_numbers(
        source, [n for n in samples if pa.types.is_integer(types[n]) or holds_strings(types[n])]
    )
    left_out |= {name: why for name in samples if (why := classify_code(name, samples[name]))}
    plain = [name for name in samples if name not in left_out]
    taken = _main_vector(source, vectors, len(plain)) or plain or flags
    left_out |= {
        **dict.fromkeys(vectors, "a list"),
        **dict.fromkeys(plain, f"beside the vectors of {taken[0]!r}" if taken else ""),
        **dict.fromkeys(flags, _FLAG_REASON),
    }
    chosen = set(taken)
    left_out = {name: left_out[name] for name in schema.names if name not in chosen}
    if not taken:
        raise no_features(left_out)
    possible_flags = [n for n in plain if n in chosen and not _count_binary(samples[n])[-1]]
    return Choice(taken, left_out, possible_flags)


def find_flags(
    tables: Blocks[pa.Table], names: list[str], possible_flags: list[str]
) -> dict[str, str]:
    """Return which of the features `names` to leave out because all their values are 0 or 1.

    Standardised, a flag outweighs a measurement. But a table that is mostly flags keeps them.
    """
    if not possible_flags:
        return {}
    counts = tables.map(_count_block_binary, possible_flags).reduce(add_up)
    binary_counts = {
        name: count for name, count in zip(possible_flags, counts, strict=True) if not count[2]
    }
    flags = [name for name, (zeros, ones, _) in binary_counts.items() if zeros and ones]
    measurement_count = len(names) - len(binary_counts)
    if not measurement_count or len(flags) > max(_MAX_DROPPED_FLAGS, 3 * measurement_count):
        return {}
    return dict.fromkeys(flags, "only 0 or 1")


def find_text_codes(source: TableSource, counts: Mapping[str, NonNumberCounts]) -> dict[str, str]:
    """Return which columns of numeric text to leave out, given their `counts` in all rows."""
    # CSV has no types. In any other format, strings with no marker among them are so by choice.
    is_typed = not is_delimited(source.files[0])
    return {
        name: "numbers stored as text"
        for name, count in counts.items()
        if count.codes or (is_typed and not count.total)
    }


def _count_block_binary(table: pa.Table, names: list[str]) -> NDArray[np.int64]:
    return np.array([_count_binary(read_numbers(table, name)) for name in names])


def _count_binary(values: NDArray[np.floating]) -> tuple[int, int, int]:
    """Return the counts of zeros, of ones and of other numbers."""
    zeros, ones, missing = map(np.count_nonzero, (values == 0, values == 1, np.isnan(values)))
    return int(zeros), int(ones), int(len(values) - zeros - ones - missing)


def no_features(left_out: Mapping[str, str]) -> InputError:
    """Return the refusal of a table in which no column could be chosen."""
    shown = "; ".join(f"{name!r} ({why})" for name, why in list(left_out.items())[:12])
    return InputError(
        f"No column looks like a feature: {shown}{'; ...' if len(left_out) > 12 else ''}. "
        "Name numeric columns with --columns, or use `daskcluster text` for documents."
    )


def _explain_non_numeric(
    source: TableSource, names: list[str], *, accept_empty: bool
) -> dict[str, str]:
    """Say what each of `names` holds, if not numbers.

    With `accept_empty`, strings pass even if their first rows have no value.
    """
    types = {name: source.schema.field(name).type for name in names}
    reasons = {
        name: "empty" if held == pa.null() else "text" if holds_text(held) else f"of type {held}"
        for name, held in types.items()
        if not holds_numbers(held)
    }
    head = source.head([name for name in reasons if holds_strings(types[name])], SAMPLE_ROWS)
    for name in head.column_names:
        number_count = np.count_nonzero(~np.isnan(read_numbers(head, name)))
        if (number_count or accept_empty) and is_numeric_text(head, name):
            del reasons[name]
        elif 2 * number_count > len(head):
            reasons[name] = "numbers mixed with text"
    return reasons


def _main_vector(source: TableSource, names: list[str], plain_count: int) -> list[str]:
    """Return the column of vectors, if there is one and it holds most of the row's numbers."""
    wide = []
    for name in names:
        lengths = _first_lengths(source, name)
        values = getattr(source.schema.field(name).type, "value_type", None)
        is_set = len(lengths) > 1 and not pa.types.is_floating(values)  # Such as ids of tags.
        if lengths and not is_set and lengths[0] >= plain_count:
            wide.append(name)
    if len(wide) > 1:
        raise InputError(
            f"Several columns hold vectors: {', '.join(map(repr, wide))}. Choose with --columns."
        )
    return wide


def _first_lengths(source: TableSource, name: str) -> list[int]:
    """Return the lengths of the first vectors that are not null or empty, commonest first."""
    pieces = (piece.read([name]) for piece in source.pieces)
    for table in chain([source.head([name], SAMPLE_ROWS)], pieces):
        lengths = vector_lengths(table[name])
        if counts := Counter(lengths[lengths > 0][:SAMPLE_ROWS].astype(int).tolist()):
            return [length for length, _ in counts.most_common()]
    return []


def reader_for(source: TableSource, columns: list[str]) -> Reader:
    """Return the reader of these columns, finding the length of any vectors."""
    types = [source.schema.field(name).type for name in columns]
    lengths: list[int | None] = [None] * len(columns)
    for index, name in enumerate(columns):
        if holds_vectors(types[index]):
            if not (found := _first_lengths(source, name)):
                raise InputError(f"Column {name!r} holds no vector. Give rows that have one.")
            lengths[index] = found[0]
    return Reader(columns, lengths, float_type(types))
