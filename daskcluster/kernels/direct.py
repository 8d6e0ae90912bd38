"""A pass over narrow rows that tries every centre, a vector of rows at a time.

Each run of rows is labelled and tallied while it is in the cache. There are at most 256 centres.
"""

import numpy as np
from numpy.typing import NDArray

from daskcluster.kernels.assign import Floats, Labels, inverse_length
from daskcluster.kernels.jit import bare_kernel
from daskcluster.kernels.simd import fill_panel, label_panels, prefetch_rows
from daskcluster.kernels.tally import Sums, list_moves, tally_moves


@bare_kernel
def label_directly(rows: Floats, unit: bool, centres: Floats, labels: Labels, tile: Floats) -> None:
    """Write `labels`, which fills whole vectors. The panels of `tile` are room to work in."""
    lanes = tile.shape[2]
    for start in range(0, len(rows), len(tile) * lanes):
        used = tile[: (len(rows) - start + lanes - 1) // lanes]
        prefetch_rows(rows, start + 2 * len(tile) * lanes, len(tile) * lanes)
        for panel in range(len(used)):
            first = start + panel * lanes
            if first + lanes <= len(rows) and not unit:
                fill_panel(rows, first, tile, panel)
                continue
            for lane in range(lanes):
                row = first + lane if first + lane < len(rows) else first
                scale = tile.dtype.type(inverse_length(rows, row) if unit else 1.0)
                for column in range(rows.shape[1]):
                    tile[panel, column, lane] = rows[row, column] * scale
        label_panels(centres, used, labels[start:])


@bare_kernel
def assign_directly(
    rows: Floats,
    unit: bool,
    weights: Sums,
    centres: Floats,
    before: NDArray[np.uint8],
    after: NDArray[np.uint8],
    totals: tuple[Sums, Sums, NDArray[np.int64]],
    room: tuple[Floats, Labels, Labels, NDArray[np.int64]],
) -> tuple[float, int]:
    """Write the labels `after`, and do as `tally_moves`. Also returns how many rows moved.

    `room` is a tile, and three lists whose length is a multiple of its rows.
    """
    tile, old, new, moved = room
    sums, masses, counts = totals
    inertia, total = 0.0, 0
    for start in range(0, len(rows), len(new)):
        stop = start + len(new)
        part, known, written = rows[start:stop], before[start:stop], after[start:stop]
        label_directly(part, unit, centres, new, tile)
        for row in range(len(part)):
            written[row] = new[row]
        for row in range(len(known)):
            old[row] = known[row]
        count = list_moves(old[: len(known)], new, moved)
        changes = old[: len(known)], new, moved[:count]
        inertia += tally_moves(
            part, unit, weights[start:stop], centres, *changes, sums, masses, counts
        )
        total += count
    return inertia, total
