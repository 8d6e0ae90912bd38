"""Builds small Arrow values from buffers, because `pyarrow.array` would import pandas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def text_array(texts: Sequence[str]) -> pa.Array:
    """Return texts as a `large_string` array."""
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(texts), buffers)


def number_array(values: NDArray[Any], valid: NDArray[np.bool_] | None = None) -> pa.Array:
    """Return contiguous numbers as an array that shares their memory, null where not `valid`."""
    bits = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [bits, pa.py_buffer(values)])


def repeated_text(text: str, rows: int) -> pa.Array:
    """Return a column that holds `text` in every row."""
    return pa.repeat(text_array([text])[0], rows)


def rows_without_columns(rows: int) -> pa.Table:
    """Return a table that has only a length."""
    return pa.Table.from_arrays([pa.nulls(rows)], ["none"]).select([])
