"""Cosine similarity between rows: the whole matrix, or only each row's highest entries."""

from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp
from dask.base import is_dask_collection
from numpy.typing import NDArray

from daskcluster.engine.blocks import Blocks
from daskcluster.engine.execute import call_in_task
from daskcluster.engine.inputs import as_dask_array, as_matrix, require_finite
from daskcluster.engine.memory import fits_in_memory
from daskcluster.engine.rows import Matrix, row_slice, stack
from daskcluster.errors import InputError
from daskcluster.kernels.top_n import keep_highest
from daskcluster.metrics.distances import product, unit_rows

_CHUNK_ROWS = 4096  # A lazy chunk of the matrix is 64 MB in float32.
_TILE_ROWS, _TILE_COLUMNS = 512, 1024
_BLOCKWISE = {"concatenate": True, "align_arrays": False}  # Aligning warns of the many chunks.


def cosine_similarity(
    X: Any, Y: Any = None, *, top_n: int | None = None, include_self: bool = True
) -> Any:
    """Return the cosine between each row of `X` and each row of `Y`, or of `X`.

    With `top_n`, return a CSR matrix of only each row's highest entries, never holding the rest;
    `include_self=False` then passes over each row's own. Dask input gives a lazy Dask array.
    """
    if top_n is not None and not (isinstance(top_n, Integral) and top_n > 0):
        raise InputError(f"top_n is {top_n!r}. Give a whole number of 1 or more, or None.")
    if not include_self and (top_n is None or Y is not None):
        raise InputError("include_self=False is for the top_n of X alone. Give top_n, and no Y.")
    lazy = is_dask_collection(X) or is_dask_collection(Y)
    prepare = _lazy_units if lazy else _units
    left = prepare(X)
    right = left if Y is None else prepare(Y)
    if left.shape[1] != right.shape[1]:
        raise InputError(
            f"X has {left.shape[1]:,} columns and Y has {right.shape[1]:,}. Give the same features."
        )
    if not left.shape[0] or not right.shape[0]:
        raise InputError("The input has no rows (0 samples). Give at least one.")
    dtype = np.result_type(left.dtype, right.dtype)
    if top_n is None:
        return (_lazy_matrix if lazy else _matrix)(left, right, dtype)
    count = min(int(top_n), right.shape[0])
    return (_lazy_top if lazy else _top)(left, right, dtype, count, include_self)


def _units(values: Any) -> Matrix:
    return unit_rows(require_finite(as_matrix(values)))


def _lazy_units(values: Any) -> Any:
    import dask.array

    if is_dask_collection(values):
        array = as_dask_array(values)
    else:
        array = dask.array.from_array(as_matrix(values), chunks=(_CHUNK_ROWS, -1), asarray=False)
    meta = as_matrix(array._meta)
    if np.isnan(array.shape[0]):
        array = array.copy().compute_chunk_sizes()
    return array.map_blocks(_units, meta=meta).rechunk({0: _CHUNK_ROWS})


def _panels(right: Matrix) -> list[tuple[int, Matrix]]:
    """Return each run of rows by its start, transposed as a product wants it."""
    count = right.shape[0]
    # A sparse panel has a pointer for each column, however few its rows.
    step = max(_TILE_COLUMNS, right.shape[1] // 64) if sp.issparse(right) else _TILE_COLUMNS
    parts = [(at, row_slice(right, at, min(at + step, count)).T) for at in range(0, count, step)]
    return [(at, part.tocsr() if sp.issparse(part) else part) for at, part in parts]


def _tiles(left: Matrix) -> tuple[Blocks[Matrix], Blocks[int]]:
    starts = range(0, left.shape[0], _TILE_ROWS)
    tiles = (row_slice(left, at, min(at + _TILE_ROWS, left.shape[0])) for at in starts)
    return Blocks.of(tiles), Blocks.of(starts)


def _require_room(rows: int, columns: int, cell_bytes: int) -> None:
    if not fits_in_memory(rows * columns * cell_bytes / 1.5):  # It needs little room besides.
        raise InputError(
            f"{rows:,} by {columns:,} similarities do not fit in memory. Keep each row's best few "
            "with top_n=10, or pass a Dask array to get a lazy result."
        )


def _matrix(left: Matrix, right: Matrix, dtype: np.dtype[Any]) -> NDArray[Any]:
    _require_room(left.shape[0], right.shape[0], dtype.itemsize)
    matrix = np.empty((left.shape[0], right.shape[0]), dtype)
    tiles, starts = _tiles(left)
    tiles.map(_fill, starts, right.T.tocsr() if sp.issparse(right) else right.T, matrix).gather()
    return matrix


def _fill(tile: Matrix, start: int, transposed: Matrix, matrix: NDArray[Any]) -> None:
    """This runs on the threads that share `matrix`."""
    product(tile, transposed, matrix[start : start + tile.shape[0]])


def _lazy_matrix(left: Any, right: Any, dtype: np.dtype[Any]) -> Any:
    from dask.array import blockwise

    arguments = _matrix, None, left, "ic", right, "jc", dtype, None
    meta = np.empty((0, 0), dtype)
    return blockwise(call_in_task, "ij", *arguments, meta=meta, **_BLOCKWISE)


def _top(left: Matrix, right: Matrix, dtype: np.dtype[Any], count: int, own: bool) -> Matrix:
    _require_room(left.shape[0], count, 32)
    tiles, starts = _tiles(left)
    best = stack(tiles.map(_best_of_tile, starts, _panels(right), dtype, count, own).gather())
    return _as_csr(best, right.shape[0])


def _entry_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype([("score", dtype), ("column", np.int64)])


def _best_of_tile(
    tile: Matrix,
    start: int,
    panels: list[tuple[int, Matrix]],
    dtype: np.dtype[Any],
    count: int,
    own: bool,
) -> NDArray[Any]:
    """Return `count` entries for each row, where a score of minus infinity is no entry."""
    scores = np.full((tile.shape[0], count), -np.inf, dtype)
    columns = np.zeros(scores.shape, np.int64)
    for first, panel in panels:
        cosines = product(tile, panel)
        if not own:
            both = np.arange(max(start, first), min(start + len(scores), first + panel.shape[1]))
            cosines[both - start, both - first] = -np.inf
        keep_highest(cosines, first, scores, columns)
    best = np.empty(scores.shape, _entry_type(dtype))
    best["score"], best["column"] = scores, columns
    return best


def _as_csr(best: NDArray[Any], width: int) -> Matrix:
    best = np.take_along_axis(best, best["column"].argsort(axis=1), axis=1)
    kept = np.isfinite(best["score"]) & (best["score"] != 0)
    starts = np.concatenate([[0], np.cumsum(kept.sum(axis=1))])
    entries = best[kept]
    return sp.csr_matrix((entries["score"].copy(), entries["column"], starts), (len(best), width))


def _lazy_top(left: Any, right: Any, dtype: np.dtype[Any], count: int, own: bool) -> Any:
    from dask.array import arange, blockwise, reduction

    rows, columns = (arange(array.shape[0], chunks=array.chunks[:1]) for array in (left, right))
    arguments = _best_of_chunks, None, left, "ic", rows, "i", right, "jc", columns, "j"
    meta = np.empty((0, 0), _entry_type(dtype))
    settings = {"adjust_chunks": {"j": count}, "meta": meta, **_BLOCKWISE}
    found = blockwise(call_in_task, "ij", *arguments, count, None, own, None, **settings)
    merge = partial(_merge_best, count)
    best = reduction(found, merge, merge, 1, True, meta.dtype, output_size=count, meta=meta)
    chunks, width = (left.chunks[0], (right.shape[0],)), right.shape[0]
    return best.map_blocks(_as_csr, width, chunks=chunks, meta=sp.csr_matrix((0, 0), dtype=dtype))


def _best_of_chunks(
    left: Matrix, rows: NDArray[Any], right: Matrix, columns: NDArray[Any], count: int, own: bool
) -> NDArray[Any]:
    panels = [(int(columns[0]) + at, panel) for at, panel in _panels(right)]
    dtype = np.result_type(left.dtype, right.dtype)
    return _best_of_tile(left, int(rows[0]), panels, dtype, count, own)


def _merge_best(count: int, entries: NDArray[Any], axis: Any, keepdims: bool) -> NDArray[Any]:
    order = np.lexsort((entries["column"], -entries["score"]), axis=1)
    return np.take_along_axis(entries, order[:, :count], axis=1)
