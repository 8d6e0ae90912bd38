"""Dense points laid out for the vector kernels, and all the distances between two sets of them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from daskcluster.engine.rows import read_only
from daskcluster.kernels.assign import Floats, fill_squared_distances
from daskcluster.kernels.vectors import BATCH, VECTOR_BYTES

_TILE_ROWS = 64


def lanes_of(dtype: np.dtype[Any]) -> int:
    """Return the number of points in a panel."""
    return VECTOR_BYTES // dtype.itemsize


def aligned_empty(shape: tuple[int, int, int], dtype: np.dtype[Any]) -> Floats:
    """Return an array whose vectors never straddle two cache lines."""
    room = np.empty(shape[0] * shape[1] * shape[2] * dtype.itemsize + VECTOR_BYTES, np.uint8)
    return np.ndarray(shape, dtype, room, -room.__array_interface__["data"][0] % VECTOR_BYTES)


def to_panels(points: Floats) -> Floats:
    """Return `points` as panels. The spare lanes of the last are infinitely far from any row."""
    lanes, columns = lanes_of(points.dtype), points.shape[1]
    whole, rest = divmod(len(points), lanes)
    panels = aligned_empty((whole + bool(rest), columns, lanes), points.dtype)
    panels[:whole] = points[: whole * lanes].reshape(whole, lanes, columns).transpose(0, 2, 1)
    if rest:
        panels[whole, :, :rest] = points[whole * lanes :].T
        panels[whole, :, rest:] = np.inf
    return panels


def squared_distances(rows: Floats, chosen: NDArray[np.int64], panels: Floats) -> Floats:
    """Return the squared distances from `rows[chosen]` to every lane of `panels`."""
    count = len(chosen)
    if count % BATCH:
        chosen = np.concatenate([chosen, np.zeros(-count % BATCH, np.int64)])
    out = np.empty((len(chosen), panels.shape[0] * panels.shape[2]), rows.dtype)
    fill_squared_distances(read_only(rows), chosen, panels, out)
    return out[:count]


def iter_distance_tiles(rows: Floats, points: Floats) -> Iterator[tuple[slice, Floats]]:
    """Yield each slice of `rows` with its squared distances to all `points`."""
    panels, indices = to_panels(points), np.arange(len(rows))
    for start in range(0, len(rows), _TILE_ROWS):
        tile = slice(start, start + _TILE_ROWS)
        yield tile, squared_distances(rows, indices[tile], panels)[:, : len(points)]
