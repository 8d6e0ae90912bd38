"""Reads the start of a file whose name does not determine whether it is data."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import pyarrow.parquet as pq

from daskcluster.io.decoding import decompressed
from daskcluster.io.directories import PREFIX_SCHEMES
from daskcluster.io.failures import attempt, refusing_damage
from daskcluster.io.locations import InputFile
from daskcluster.io.storage import map_concurrently
from daskcluster.io.suffixes import CSV, JSON_LINES, PARQUET

_HEAD_BYTES = 2**18
_MAX_RECORDS = 100
_JSON_SEPARATORS = re.compile(r"[\s\[,]*")  # Before a line, or an item of an array.


def map_files[T](function: Callable[[InputFile], T], files: Sequence[InputFile]) -> list[T]:
    """Apply `function` to each file; concurrently on an object store, where latency dominates."""
    if not any(file.url.startswith(PREFIX_SCHEMES) for file in files):
        return list(map(function, files))
    return map_concurrently(function, files)


def has_parquet_magic(file: InputFile) -> bool:
    """Say whether `file` starts with Parquet's magic bytes."""

    def read_magic() -> bytes:
        with file.open() as content:
            return bytes(content.read(4))

    # `file.reading` would refuse a growing log beside the data.
    return file.size != 0 and attempt("read", file.url, read_magic) == b"PAR1"


def read_head(file: InputFile) -> str:
    """Return the start of the decompressed content of `file`."""

    def read_bytes() -> bytes:
        with decompressed(file) as content:
            return bytes(content.read(_HEAD_BYTES))

    return attempt("read", file.url, read_bytes).decode("utf-8-sig", errors="replace")


def read_header(file: InputFile) -> str:
    """Return the first line of `file`."""
    return re.split("[\r\n]", read_head(file), maxsplit=1)[0]


def parse_json_values(head: str) -> list[Any]:
    """Return the first values of `head`: its lines, the items of its array, or its one object."""
    decoder, position = json.JSONDecoder(), 0
    values: list[Any] = []
    with suppress(ValueError, RecursionError):  # The end of the head, or a syntax error.
        while len(values) < _MAX_RECORDS and (match := _JSON_SEPARATORS.match(head, position)):
            value, position = decoder.raw_decode(head, match.end())
            values.append(value)
    return values


def get_keys(values: list[Any]) -> set[str]:
    """Return the keys of those `values` that are JSON objects."""
    return {key for value in values if isinstance(value, dict) for key in value}


def read_column_names(file: InputFile, file_format: str) -> set[str]:
    """Return the approximate column names of a table, without detecting its dialect."""
    if file_format == JSON_LINES:
        return get_keys(parse_json_values(read_head(file)))
    if file_format == CSV:
        return {name.strip("\"' ") for name in re.split(r"[,;\t|]", read_header(file))}

    def read_names() -> set[str]:
        with refusing_damage(file, PARQUET), file.open() as content:
            return set(pq.read_schema(content).names)

    return attempt("read", file.url, read_names)


def compute_overlap(first: set[str], second: set[str]) -> float:
    """Return the overlap coefficient of two sets of column names; 0 if either is empty."""
    return len(first & second) / max(min(len(first), len(second)), 1)
