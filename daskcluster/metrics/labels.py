"""Labels of any type, as small integer codes."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from dask.base import is_dask_collection
from numpy.typing import NDArray

from daskcluster.engine.blocks import Blocks
from daskcluster.engine.inputs import aligned
from daskcluster.errors import InputError

type Labels = NDArray[np.int32]  # Cluster ids from 0, and -1 for an unassigned row.

_DIRECT_RANGE = 2**12  # Integers this close together are their own codes.


def is_arrow(values: Any) -> bool:
    """Say whether `values` is an Arrow column, without importing Arrow."""
    arrow = sys.modules.get("pyarrow")
    return bool(arrow and isinstance(values, arrow.Array | arrow.ChunkedArray))


def one_per_row(values: Any, name: str) -> Any:
    """Return labels as a NumPy, Arrow or Dask column, or refuse any other shape."""
    if is_arrow(values):
        return values
    if not is_dask_collection(values):
        array = np.asarray(values)
        # NumPy would turn the list [1, "1"] into equal strings, and NaN into "nan".
        is_text_list = array.dtype.kind in "US" and isinstance(values, Sequence)
        values = np.array(values, dtype=object) if is_text_list else array
    if values.ndim != 1:
        raise InputError(f"{name} has {values.ndim} dimensions. Give one label for each row.")
    return values


def encode(values: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return candidate labels, and each value's index among them.

    Candidates may be unused, missing or repeated: `tidy` settles that without a pass over rows.
    """
    if is_arrow(values):
        return _encode_arrow(values)
    if values.dtype.kind in "iu" and len(values):
        low, high = values.min(), values.max()
        if int(high) - int(low) < min(_DIRECT_RANGE, np.iinfo(values.dtype).max):
            candidates = low + np.arange(high - low + 1, dtype=values.dtype)
            return candidates, values - low if low else values
    if values.dtype.kind not in "OUST":
        distinct = np.unique(values)
        if len(distinct) > _DIRECT_RANGE:  # Searching a long list would miss the cache.
            return np.unique(values, return_inverse=True)
        return distinct, np.searchsorted(distinct, values)
    items = values.tolist()
    code_of = {item: code for code, item in enumerate(dict.fromkeys(items))}
    codes = np.fromiter(map(code_of.__getitem__, items), np.intp, len(items))
    return np.fromiter(code_of, object, len(code_of)), codes


def _encode_arrow(column: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    import pyarrow as pa

    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_null(column.type):  # Arrow cannot combine zero chunks of such a dictionary.
        column = column.cast(pa.string())
    if pa.types.is_nested(column.type):
        raise InputError(f"Labels of type {column.type} cannot be counted. Give one value per row.")
    encoded = column.dictionary_encode(null_encoding="encode")
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    distinct = encoded.dictionary.to_pylist()
    return np.fromiter(distinct, object, len(distinct)), np.from_dlpack(encoded.indices)


def tidy(candidates: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return the distinct labels in order, and each candidate's index there, or -1 if missing."""
    codes = np.full(len(candidates), -1)
    if candidates.dtype != object:
        present = candidates == candidates
        distinct, codes[present] = np.unique(candidates[present], return_inverse=True)
        return distinct, codes
    labels = [label for label in dict.fromkeys(candidates) if not _is_missing(label)]
    try:
        labels.sort()
    except TypeError:  # Mixed types have no order of their own.
        labels.sort(key=lambda label: (type(label).__name__, str(label)))
    code_of = {label: code for code, label in enumerate(labels)}
    codes[:] = [code_of.get(label, -1) for label in candidates]
    return np.fromiter(labels, object, len(labels)), codes


def _is_missing(label: Any) -> bool:
    equals_itself = label == label  # False for NaN and NaT, and NA for pandas' NA.
    return label is None or not (equals_itself is True or equals_itself is np.True_)


def cluster_ids(labels: Any, sizes: Sequence[int]) -> tuple[Blocks[Labels], int]:
    """Return users' labels as ids in blocks of `sizes`, and the number of clusters.

    Missing labels and the label -1 mean unassigned.
    """
    blocks = aligned(one_per_row(labels, "labels"), sizes, "labels").map(_encode_used)
    codes, candidates = blocks.hold_and_reduce(_chain)
    distinct, ids = tidy(np.concatenate(candidates))
    assigned = np.array([label != -1 for label in distinct.tolist()], dtype=bool)
    renumbered = np.append(np.where(assigned, np.cumsum(assigned) - 1, -1), -1).astype(np.int32)
    tables = np.split(
        renumbered[ids], np.cumsum([len(part) for part in candidates[:-1]], dtype=int)
    )
    return codes.map(_look_up, Blocks.of(tables)).hold(), int(assigned.sum())


def _encode_used(block: Any) -> tuple[NDArray[np.int32], list[NDArray[Any]]]:
    candidates, codes = encode(np.asarray(block))
    used = np.zeros(len(candidates), dtype=bool)
    used[codes] = True
    return (np.cumsum(used, dtype=np.int32) - 1)[codes], [candidates[used]]


def _chain(parts: list[list[NDArray[Any]]]) -> list[NDArray[Any]]:
    return [item for part in parts for item in part]


def _look_up(codes: NDArray[np.int32], table: Labels) -> Labels:
    return table[codes]
