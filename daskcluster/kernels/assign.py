"""Finds each dense row's nearest centre. Ties go to the lowest label.

With `unit`, rows are taken at length 1. Panels are described in `vectors`.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from daskcluster.kernels.jit import bare_kernel
from daskcluster.kernels.simd import (
    batch_distances,
    batch_nearest,
    prefetch_rows,
)
from daskcluster.kernels.vectors import BATCH

type Floats = NDArray[Any]
type Labels = NDArray[np.int32]

# Bounds are widened by this factor, so that rounding never hides a nearer centre.
MARGIN = 1 + 2.0**-13
_CHUNK = 1024


@bare_kernel
def inverse_length(rows: Floats, row: int) -> float:
    """Return the factor that gives a row length 1, or 0 for a row of zeros."""
    total = 0.0
    for column in range(rows.shape[1]):
        total += np.float64(rows[row, column]) * rows[row, column]
    return 1 / math.sqrt(total) if total > 0 else 0.0


@bare_kernel
def loosen_bounds(
    labels: Labels,
    drift: Floats,
    group_drift: Floats,
    bounds: Floats,
    active: NDArray[np.int64],
) -> int:
    """Make `bounds` hold after the centres drift; list and count the rows in doubt.

    `bounds[0]` is at least each row's distance to its own centre. `bounds[1 + g]` is at most its
    distance to any other centre of group `g`, none of which moved more than `group_drift[g]`.
    """
    count = 0
    for start in range(0, len(labels), _CHUNK):
        stop = start + _CHUNK
        upper, own = bounds[0, start:stop], labels[start:stop]
        in_doubt = active[count:]  # Marks are overwritten by the list only once they are read.
        for row in range(len(own)):
            upper[row], in_doubt[row] = upper[row] + drift[np.uint32(own[row])], 0
        for group in range(len(group_drift)):
            lower, farthest = bounds[1 + group, start:stop], group_drift[group]
            for row in range(len(own)):
                lower[row] -= farthest
                in_doubt[row] |= not lower[row] > upper[row]
        for row in range(len(own)):
            mark = in_doubt[row]
            active[np.uint64(count)] = start + row
            count += mark
    return count


@bare_kernel
def assign_exactly(
    rows: Floats,
    unit: bool,
    active: NDArray[np.int64],
    panels: Floats,
    labels: Labels,
    bounds: Floats,
    tile: Floats,
    chosen: NDArray[np.int64],
    found: Floats,
) -> None:
    """Update `labels` and `bounds` of the `active` rows by trying every centre.

    Room to work in, each for a batch: `tile` for rows, `chosen`, and the three rows of `found`.
    """
    source = tile if unit else rows
    for start in range(0, len(active), BATCH):
        size = BATCH if start + BATCH < len(active) else len(active) - start
        for slot in range(BATCH):
            row = active[np.uint64(start + slot if slot < size else start)]
            chosen[slot] = slot if unit else row
            if start + slot + 2 * BATCH < len(active):
                prefetch_rows(rows, active[np.uint64(start + slot + 2 * BATCH)], 1)
            if unit:
                scale = tile.dtype.type(inverse_length(rows, row))
                for column in range(rows.shape[1]):
                    tile[slot, column] = rows[row, column] * scale
        batch_nearest(source, chosen, panels, found)
        for slot in range(size):
            at = np.uint64(active[np.uint64(start + slot)])
            label, runner_up = np.int32(found[0, slot]), found[2, slot] * (1 / MARGIN)
            same, labels[at], bounds[0, at] = labels[at] == label, label, found[1, slot] * MARGIN
            for group in range(1, len(bounds)):
                known = bounds[group, at]
                bounds[group, at] = known if same & (known > runner_up) else runner_up


@bare_kernel
def fill_squared_distances(
    rows: Floats, chosen: NDArray[np.int64], panels: Floats, out: Floats
) -> None:
    """Write the squared distances from whole batches of `chosen` rows to all of `panels`."""
    lanes = panels.shape[2]
    step = 1 + 2**15 // (panels.shape[1] * lanes)  # These panels stay in cache for all batches.
    for first in range(0, len(panels), step):
        stop = first + step if first + step < len(panels) else len(panels)
        for at in range(0, len(chosen), BATCH):
            batch_distances(rows, chosen, at, panels, first, stop, out[at:, first * lanes :])
