"""Finds the columns that hold the documents, and joins them."""

import re
from collections.abc import Sequence

import pyarrow as pa

from daskcluster.errors import InputError
from daskcluster.io.tables import TableSource

_ROWS_TO_INSPECT = 1000
_OBVIOUS_RATIO = 3  # The text column holds this many times the prose of any other.
_USUAL_NAMES = ("text", "content", "body", "document")
_BYTES_TO_INSPECT = 500
_NUMERIC_BYTES = b"0123456789+-.,:;/()[] \n"
_VECTOR = re.compile(rb"(?:\w*[\[({]+)?(?:[-+.\deE]++[\s,;|:]++){3}[-+.\deE\s,;|:\[\](){}]*+")
_BINARY = re.compile(rb"[\0-\x08]")
_JSON_OBJECT = re.compile(rb"""\{\s*["'][^"']*["']\s*:""")


def holds_text(column_type: pa.DataType) -> bool:
    """Say whether a column is of any of Arrow's string or binary types."""
    if pa.types.is_dictionary(column_type):
        return holds_text(column_type.value_type)
    strings = (pa.string(), pa.large_string(), pa.string_view())
    return column_type in (*strings, pa.binary(), pa.large_binary(), pa.binary_view())


def text_columns(source: TableSource, named: Sequence[str], truth: str | None) -> list[str]:
    """Return the named columns, checked; with none named, the one obvious text column."""
    truth = truth and source.resolve(truth)
    candidates = [f.name for f in source.schema if holds_text(f.type) and f.name != truth]
    if not named:
        return [_obvious_column(source, candidates)]
    columns = list(dict.fromkeys(source.resolve(name) for name in named))
    for name in columns:
        if name == truth:
            raise InputError(f"{name!r} cannot be both --column and --truth. Drop one of them.")
        if name not in candidates:
            raise InputError(
                f"Column {name!r} holds {source.schema.field(name).type}, not text. "
                f"Give --column one of {candidates}, or use `daskcluster table` for numbers."
            )
    return columns


def _obvious_column(source: TableSource, candidates: list[str]) -> str:
    if not candidates:
        raise InputError(
            f"The input has no text column among {source.schema.names[:20]}. "
            "For numbers, use `daskcluster table`."
        )
    head = source.head(candidates, _ROWS_TO_INSPECT)
    values = {name: _list_distinct_values(head[name]) for name in candidates}
    if not (candidates := [name for name in candidates if not _holds_vectors(values[name])]):
        raise InputError(
            f"The input has no text column: {next(iter(values))!r} holds lists of numbers written "
            "as strings. Store them as a list column and use `daskcluster table`."
        )
    usual = [name for name in candidates if name.casefold() in _USUAL_NAMES]
    if len(candidates) == 1 or len(usual) == 1:
        return (usual or candidates)[0]
    amounts = {name: sum(map(len, filter(_is_prose, values[name]))) for name in candidates}
    ranked = sorted(candidates, key=amounts.__getitem__, reverse=True)
    if amounts[ranked[0]] > _OBVIOUS_RATIO * amounts[ranked[1]]:
        return ranked[0]
    raise InputError(
        f"Several columns may hold the text: {', '.join(map(repr, ranked[:20]))}. "
        "Choose with --column NAME; repeat it to join several."
    )


def _list_distinct_values(column: pa.ChunkedArray) -> set[bytes]:
    return {value.strip() for value in column.cast(pa.large_binary()).to_pylist() if value}


def _holds_vectors(values: set[bytes]) -> bool:
    return 2 * sum(bool(_VECTOR.fullmatch(value)) for value in values) > len(values)


def _is_prose(value: bytes) -> bool:
    """Ids, paths and URLs are one ASCII word. Dates, vectors and JSON have other shapes."""
    opening = value[:_BYTES_TO_INSPECT]
    has_words = (b" " in opening or not opening.isascii()) and not _BINARY.search(opening)
    is_mostly_letters = 2 * len(opening.translate(None, _NUMERIC_BYTES)) > len(opening)
    return has_words and is_mostly_letters and not _JSON_OBJECT.match(opening)


def documents_of(table: pa.Table, columns: Sequence[str]) -> pa.ChunkedArray:
    """Return a document for each row: the columns' texts, a line each."""
    if len(columns) == 1:
        return table[columns[0]]
    import pyarrow.compute as pc

    parts = [table[name].cast(pa.large_binary()) for name in columns]
    separator = pa.scalar(b"\n", pa.large_binary())
    return pc.binary_join_element_wise(*parts, separator, null_handling="replace")
