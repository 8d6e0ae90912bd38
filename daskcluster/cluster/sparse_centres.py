"""Sparse centres, and the layout in which CSR rows find the nearest of them."""

from collections.abc import Iterator
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from daskcluster.cluster.block_kernel import Metric
from daskcluster.engine.rows import Matrix
from daskcluster.kernels.sparse_nearest import keep_best, spread_centres
from daskcluster.kernels.sparse_products import Floats, from_panels, times, zero_panels
from daskcluster.kernels.sparse_rows import Doubles, Vectors, row_squares

_MOST_SHARED_PANELS = 8  # Above this, each task spreads one panel at a time, which stays in cache.
_LEAST_COLUMNS_TO_PACK = 2**18
_SLACK = 1e-3  # Raises a bound above any rounding of the scores under it.


class SparseCentres(NamedTuple):
    """Row x belongs to the centre c with the highest x·c + offset."""

    vectors: Vectors
    squares: Doubles
    offsets: Floats  # (panels, lanes), in the type that scores are computed in.
    group: int
    panels: Floats  # The centres if `group` is 1, else each column's maximum in each panel.
    places: NDArray[np.int32] | None  # Each column's row in a panel, if not its own number.
    placed: Vectors  # The centres with places for columns.
    columns: int
    dtype: np.dtype[Any]
    metric: Metric


def lay_out(vectors: Vectors, columns: int, dtype: np.dtype[Any], metric: Metric) -> SparseCentres:
    """Prepare centres, whose values `dtype` can hold, for `nearest`."""
    squares = row_squares(vectors)
    precise = metric == "euclidean" and dtype == np.float32 and _needs_doubles(vectors, squares)
    k, score_type = len(squares), np.float64 if precise else dtype
    lanes = max(2, 1 << (k - 1).bit_length())  # A few centres fit the cache in a narrow panel.
    offsets = zero_panels(1, k, score_type, lanes)[:, 0]
    offsets.fill(-np.inf)
    offsets.reshape(-1)[:k] = squares * (-0.5 if metric == "euclidean" else 0)
    group = 1 if len(offsets) <= _MOST_SHARED_PANELS else offsets.shape[1]
    places, height = _places(vectors, columns)
    placed = vectors if places is None else vectors._replace(indices=places[vectors.indices])
    panels = zero_panels(height, -(-k // group), score_type, lanes)
    for number, panel in enumerate(panels):
        _spread(placed, number, group, panel)
    return SparseCentres(
        vectors, squares, offsets, group, panels, places, placed, columns, dtype, metric
    )


def _places(vectors: Vectors, columns: int) -> tuple[NDArray[np.int32] | None, int]:
    """Hashed features leave most columns unused. Those share one row of zeros in a panel."""
    if columns < _LEAST_COLUMNS_TO_PACK:
        return None, columns
    used = np.zeros(columns, bool)
    used[vectors.indices] = True
    count = int(np.count_nonzero(used))
    if 2 * count > columns:
        return None, columns
    places = np.zeros(columns, np.int32)
    places[used] = np.arange(1, count + 1)
    return places, count + 1


def _needs_doubles(vectors: Vectors, squares: Doubles) -> bool:
    """Say whether float32 scores would overflow, or drown in an offset that centres share."""
    mean = np.bincount(vectors.indices, vectors.data) / len(squares)
    spread = squares.mean() - mean @ mean
    return bool(spread < 1e-2 * squares.mean() or not 1e-20 < squares.max() < 1e20)


def _spread(vectors: Vectors, number: int, group: int, panel: Floats) -> None:
    step = group * panel.shape[1]
    starts = vectors.indptr[number * step : (number + 1) * step + 1]
    spread_centres(starts, vectors.indices, vectors.data, group, panel)


def nearest(block: Matrix, centres: SparseCentres) -> NDArray[np.int32]:
    """Return the label of each row's nearest centre, the lowest among ties."""
    offsets, count = centres.offsets, block.shape[0]
    scores, labels = np.full(count, -np.inf, offsets.dtype), np.zeros(count, np.int32)
    if centres.places is not None:
        parts = block.data, centres.places.take(block.indices), block.indptr
        block = sp.csr_matrix(parts, (count, centres.panels.shape[1]))
    height = centres.panels.shape[1]
    spare = None if centres.group == 1 else zero_panels(height, 1, offsets.dtype)[0]
    for number, rows in _trials(block, centres, scores):
        if spare is None:
            panel = centres.panels[number]
        else:
            panel = spare
            panel.view(np.uint8).fill(0)
            _spread(centres.placed, number, 1, panel)
        matrix = block.indptr, block.indices, block.data
        keep_best(*matrix, rows, panel, offsets, number, (0,) * offsets.shape[1], scores, labels)
    return labels


def _trials(
    block: Matrix, centres: SparseCentres, scores: Floats
) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Yield panels, each with the rows to try on it, given the best `scores` so far."""
    numbers = range(len(centres.offsets))
    if centres.group == 1 or block.data.min(initial=0) < 0:
        yield from zip(numbers, repeat(np.arange(len(scores))))
        return
    bounds = _bounds(block, centres)
    likeliest = bounds.argmax(axis=1)
    for number in numbers:
        if len(rows := np.flatnonzero(likeliest == number)):
            yield number, rows
    for number in numbers:
        if len(rows := np.flatnonzero((bounds[:, number] >= scores) & (likeliest != number))):
            yield number, rows


def _bounds(block: Matrix, centres: SparseCentres) -> Floats:
    """Return, by row and panel, a score that no centre exceeds. Rows hold no negative value.

    A document shares few rare terms with the centres of most panels, so few need a trial.
    """
    bounds = from_panels(times(block, centres.panels), len(centres.offsets))
    bounds *= 1 + _SLACK
    bounds += centres.offsets.max(axis=1) * (1 - _SLACK)  # No offset is positive.
    return bounds


def dense_vectors(vectors: Vectors, columns: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return one dense row for each vector."""
    indptr, indices, data = vectors
    rows = np.zeros((len(indptr) - 1, columns), dtype)
    for row, start, stop in zip(rows, indptr[:-1], indptr[1:], strict=True):
        row.put(indices[start:stop], data[start:stop])
    return rows


def scaled(sums: Vectors, scales: Doubles, dtype: np.dtype[Any]) -> Vectors:
    """Return each vector times its scale, rounded as `dtype` would hold it."""
    data = np.repeat(scales, np.diff(sums.indptr))
    data *= sums.data
    data[:] = data.astype(dtype, copy=False)
    return sums._replace(data=data)


def inverse_roots(squares: Doubles) -> Doubles:
    """Return the scales that give unit length. A vector of zeros gets the scale 0."""
    return np.divide(1, np.sqrt(squares), out=np.zeros_like(squares), where=squares > 0)
