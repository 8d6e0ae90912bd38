"""Arrow's numeric columns and vectors as NumPy floats, without importing pandas."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def holds_numbers(column_type: pa.DataType) -> bool:
    """Say whether a column's values are numbers; true and false count as 1 and 0."""
    if pa.types.is_dictionary(column_type):
        return holds_numbers(column_type.value_type)
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    return any(test(column_type) for test in tests)


def holds_vectors(column_type: pa.DataType) -> bool:
    """Say whether a column's values are lists of numbers, or tensors of one shape."""
    stored = getattr(column_type, "storage_type", column_type)
    is_list = pa.types.is_nested(stored) and hasattr(stored, "value_type")
    return bool(is_list and holds_numbers(stored.value_type))


def float_type(column_types: list[pa.DataType]) -> str:
    """Return float32 if that holds all of these columns' values exactly, else float64."""
    narrow = (
        pa.float16(),
        pa.float32(),
        pa.int8(),
        pa.uint8(),
        pa.int16(),
        pa.uint16(),
        pa.bool_(),
    )
    leaves = (getattr(column_type, "value_type", column_type) for column_type in column_types)
    return "float32" if all(leaf in narrow for leaf in leaves) else "float64"


def floats(values: pa.Array | pa.ChunkedArray, dtype: str = "float64") -> NDArray[Any]:
    """Return the values, with NaN for null. The result may be a read-only view."""
    if values.null_count == len(values):
        return np.full(len(values), np.nan, dtype)
    if values.type != pa.type_for_alias(dtype):
        values = values.cast(dtype, safe=False)
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    if not values.null_count:
        return np.from_dlpack(values)
    tensor = pa.RecordBatch.from_arrays([values], ["values"]).to_tensor(null_to_nan=True)
    return np.asarray(tensor.to_numpy()).reshape(-1)


def list_chunks(column: pa.ChunkedArray) -> list[pa.Array]:
    """Return the chunks of a column of vectors as plain lists."""
    return [getattr(chunk, "storage", chunk) for chunk in column.chunks]


def vector_lengths(column: pa.ChunkedArray) -> NDArray[np.float64]:
    """Return each vector's length, and NaN for a null one."""
    lengths = [floats(chunk.value_lengths()) for chunk in list_chunks(column)]
    return np.concatenate([np.empty(0), *lengths])
