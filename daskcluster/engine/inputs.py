"""The public edge: users' arrays, frames and Dask collections to `Rows`, and results back."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp
from dask.base import is_dask_collection
from numpy.typing import NDArray

from daskcluster.engine.blocks import Blocks
from daskcluster.engine.memory import fits_in_memory
from daskcluster.engine.rows import Matrix, Rows, block_spans, stack, stored_bytes
from daskcluster.errors import InputError

_TILE_BYTES = 2**21
_LEAST_TILE_ROWS = 256


def as_matrix(values: Any) -> Matrix:
    """Return data in memory as a dense or CSR float matrix, copying only if it must."""
    if sp.issparse(values):
        matrix = sp.csr_matrix(values, dtype=_float_type(values.dtype))
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return matrix
    array = _as_array(values)
    return np.ascontiguousarray(array, dtype=_float_type(array.dtype))


def _as_array(values: Any) -> NDArray[Any]:
    array = np.asarray(plain_array(values))
    if array.ndim != 2:
        raise InputError(
            f"Expected a 2D array, got {array.ndim} dimensions. "
            "Reshape your data so that each row is a sample, as in x.reshape(-1, 1)."
        )
    return array


def plain_array(values: Any) -> Any:
    """Turn an Arrow column of vectors into a matrix; NumPy understands the other inputs."""
    arrow = sys.modules.get("pyarrow")
    if not (arrow and isinstance(values, arrow.Array | arrow.ChunkedArray)):
        return values
    if not hasattr(values.type, "value_type"):
        return values
    import pyarrow.compute as pc

    if values.null_count or len(pc.unique(pc.list_value_length(values))) != 1:
        raise InputError("The vectors hold nulls or differ in length. Filter those rows out first.")
    return np.asarray(pc.list_flatten(values)).reshape(len(values), -1)


def _float_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.kind == "c":
        raise InputError("Complex data not supported. Use the real and imaginary parts as columns.")
    return np.dtype(np.float32 if dtype == np.float32 else np.float64)


def as_rows(data: Any, sample_weight: Any = None, *, hold: bool = True, check: bool = True) -> Rows:
    """Return any supported input as `Rows`.

    `hold` keeps a Dask collection in memory if it fits; leave it off for a single pass.
    `check` refuses NaN and infinity; leave it off if the algorithm finds them for free.
    """
    if is_dask_collection(data):
        rows = _dask_rows(data, hold, check)
    else:
        rows = Rows.of(as_matrix(data)) if sp.issparse(data) else _dense_rows(_as_array(data), hold)
        if check:
            rows.blocks.map(_finite_row_count).gather()
    if not rows.count:
        raise InputError("The input has no rows (0 samples). Give at least one.")
    if sample_weight is None:
        return rows
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows.count, sample_weight)
    weights = aligned(sample_weight, rows.sizes, "sample_weight").map(_checked_weights).hold()
    if not any(weights.map(np.any).gather()):
        raise InputError("Every sample weight is zero. Give at least one row a positive weight.")
    return replace(rows, weights=weights)


def _dense_rows(array: NDArray[Any], hold: bool) -> Rows:
    """Convert another type or order, such as a frame's, on all cores."""
    dtype = _float_type(array.dtype)
    if array.dtype == dtype and array.flags.c_contiguous:
        return Rows.of(array)
    spans = block_spans(len(array), array.size * dtype.itemsize)
    blocks = _cut(array, spans).map(as_matrix)
    sizes = tuple(stop - start for start, stop in spans)
    return Rows(blocks.hold() if hold else blocks, sizes, array.shape[1], dtype, sparse=False)


def _cut(array: NDArray[Any], spans: Iterable[tuple[int, int]]) -> Blocks[NDArray[Any]]:
    return Blocks.of(array[start:stop] for start, stop in spans)


def as_dask_array(collection: Any) -> Any:
    """Return a Dask array or frame as an array that is cut by rows alone."""
    array = collection.to_dask_array() if hasattr(collection, "to_dask_array") else collection
    return array.rechunk({1: -1}) if array.ndim == 2 and array.numblocks[1] > 1 else array


def _dask_rows(collection: Any, hold: bool, check: bool) -> Rows:
    array = as_dask_array(collection)
    layout = as_matrix(array._meta)
    sparse, sizes = sp.issparse(layout), array.chunks[0]
    blocks = Blocks.from_dask(array).map(as_matrix)
    if hold and blocks.client is None:  # A cluster spills what does not fit.
        size = array.nbytes  # NaN for unknown chunks, and the dense size for sparse ones.
        if sparse or np.isnan(size):
            size = len(blocks) * blocks.take([0]).map(stored_bytes).gather()[0]
        hold = fits_in_memory(size)
    if hold:
        blocks = blocks.hold()
    if check or np.isnan(sizes).any():
        sizes = blocks.map(_finite_row_count if check else _row_count).gather()
    return Rows(blocks, tuple(sizes), array.shape[1], layout.dtype, sparse)


def _row_count(block: Any) -> int:
    return int(block.shape[0])


def require_finite(block: Matrix) -> Matrix:
    """Return `block`, or refuse it if it holds NaN or infinity."""
    values = (block.data if sp.issparse(block) else block).reshape(-1)
    with np.errstate(all="ignore"):  # A finite dot product settles it at the speed of memory.
        if np.isfinite(values @ values) or np.isfinite(values).all():
            return block
    raise InputError("The input contains NaN or infinity. Drop or fill those values first.")


def _finite_row_count(block: Matrix) -> int:
    return _row_count(require_finite(block))


def _checked_weights(block: Any) -> NDArray[np.float64]:
    weights = np.ascontiguousarray(block, dtype=np.float64)
    if weights.ndim != 1 or not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("sample_weight must be one finite number of zero or more for each row.")
    return weights


def aligned(values: Any, sizes: Sequence[int], name: str) -> Blocks[Any]:
    """Cut one value per row, in memory or in Dask, into blocks of `sizes`."""
    lazy = is_dask_collection(values)
    array: Any = as_dask_array(values) if lazy else np.atleast_1d(np.asarray(values))
    if lazy and np.isnan(array.shape[0]):
        array = array.copy().compute_chunk_sizes()
    if array.shape[0] != sum(sizes):
        raise InputError(
            f"{name} has {array.shape[0]:,} rows and the data has {sum(sizes):,}. "
            "Give one value for each row."
        )
    if lazy:
        return Blocks.from_dask(array.rechunk({0: tuple(sizes)}))
    return _cut(array, pairwise(accumulate(sizes, initial=0)))


def map_like_input(
    data: Any, function: Callable[..., Any], *arguments: Any, least_rows: int = _LEAST_TILE_ROWS
) -> Any:
    """Apply `function(block, *arguments)` to finite rows: lazily for Dask, else on all cores.

    The function must accept a block of no rows, which shows the type and width of its result.
    Dense rows in memory come in tiles that fit the cache, but of `least_rows` or more.
    """
    if sp.issparse(data):
        blocks = Rows.of(as_matrix(data)).blocks
        return stack(blocks.map(require_finite).map(function, *arguments).gather())
    if not is_dask_collection(data):
        return _map_tiles(_as_array(data), function, arguments, least_rows)
    array = as_dask_array(data)
    layout = as_matrix(array._meta)
    empty = type(layout)((0, array.shape[1]), dtype=layout.dtype)
    blocks = Blocks.from_dask(array).map(as_matrix).map(require_finite).map(function, *arguments)
    return blocks.to_dask(array.chunks[0], function(empty, *arguments))


def tiles_of(rows: int, size_in_bytes: int, least_rows: int = _LEAST_TILE_ROWS) -> list[slice]:
    """Cut rows into runs that fit the cache."""
    height = max(least_rows, _TILE_BYTES * rows // max(size_in_bytes, 1))
    return [slice(start, start + height) for start in range(0, rows, height)]


def _map_tiles(
    array: NDArray[Any], function: Callable[..., Any], arguments: Sequence[Any], least_rows: int
) -> NDArray[Any]:
    """Tasks write into the one result: joining their parts would take longer than making them."""
    layout = function(as_matrix(array[:0]), *arguments)
    result = np.empty((len(array), *layout.shape[1:]), layout.dtype)
    size = array.nbytes + result.nbytes

    def fill(rows: NDArray[Any], out: NDArray[Any]) -> None:
        for tile in tiles_of(len(rows), rows.nbytes + out.nbytes, least_rows):
            out[tile] = function(require_finite(as_matrix(rows[tile])), *arguments)

    spans = block_spans(len(array), size)
    _cut(array, spans).map(fill, _cut(result, spans)).gather()
    return result
