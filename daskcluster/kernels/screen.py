"""Settles most dense rows by coarse distances, and lists the rest for the exact kernel.

A row is settled only when bounds prove its label, so the labels are those of exact distances.
`coarse` describes the 16-bit points, and `loosen_bounds` the bounds.
"""

import math

import numpy as np
from numpy.typing import NDArray

from daskcluster.kernels.assign import MARGIN, Floats, Labels, inverse_length
from daskcluster.kernels.coarse import CENTRES, LENGTH, LONGEST, SHORTEST, bound_tile, fill_coarse
from daskcluster.kernels.jit import bare_kernel
from daskcluster.kernels.simd import squared_gap

type Singles = NDArray[np.float32]


@bare_kernel
def screen_rows(
    rows: Floats,
    unit: bool,
    active: NDArray[np.int64],
    k: int,
    coarse: tuple[Floats, Singles, Singles, int, float],
    labels: Labels,
    bounds: Floats,
    room: tuple[Singles, Singles, Singles, Singles, Floats],
) -> int:
    """Update `labels` and `bounds` of the `active` rows.

    Those still in doubt move to the front of `active`, and are counted. `coarse` is a
    `CoarseCentres`, and `room` comes from its `room`.
    """
    origin, batches, measures, slack, shrink = coarse
    tile, panel, own, found, precise = room
    scales, squares, zooms, upper, trust = (
        precise[0],
        precise[1],
        precise[2],
        precise[3],
        precise[4],
    )
    groups, lanes, doubts, real = len(bounds) - 1, own.shape[1], 0, rows.dtype.type
    span, narrowed = (len(batches) + groups - 1) // groups, real(1 / MARGIN)
    # A squared distance is at most twice as far above its bound as the bound allows for.
    step_error, square_error = np.float32(4 * slack), np.float32(3 * (1 - shrink))
    ahead = lanes * (1 + 128 // rows.strides[0])
    for start in range(0, len(active), lanes):
        size = lanes if start + lanes < len(active) else len(active) - start
        for lane in range(size):
            row = active[np.uint64(start + lane)]
            scales[lane] = inverse_length(rows, row) if unit else 1.0
            squares[lane] = squared_gap(rows, row, scales[lane], origin, 0)
        for lane in range(lanes):
            step = (math.sqrt(squares[lane]) + real(SHORTEST)) * real(1 / LENGTH)
            own[0, lane], own[1, lane] = step, squares[lane] * real(shrink)
            zooms[lane] = real(1) / step
        for lane in range(size):
            row = active[np.uint64(start + lane)]
            fill_coarse(rows, row, scales[lane], origin, zooms[lane], tile, lane)
        upcoming = active[start + ahead : start + ahead + lanes]
        bound_tile(tile, panel, own, batches, measures, slack, span, found, rows, upcoming)
        for lane in range(size):
            label = np.uint32(found[0, lane])
            in_range = (squares[lane] < real(LONGEST * LONGEST)) & (label < k)
            label, trust[lane] = (label, narrowed) if in_range else (np.uint32(0), real(np.nan))
            labels[np.uint64(active[np.uint64(start + lane)])] = label
            batch, place = label // np.uint32(CENTRES), label % np.uint32(CENTRES)
            steps = own[0, lane] * measures[batch, 0, place]
            upper[lane] = step_error * steps + square_error * (
                own[1, lane] + measures[batch, 1, place]
            )
        for lane in range(lanes):
            upper[lane] = math.sqrt(found[1, lane] * found[1, lane] + upper[lane]) * real(MARGIN)
        for lane in range(size):
            at = np.uint64(active[np.uint64(start + lane)])
            bounds[0, at] = upper[lane]
            for group in range(groups):
                bounds[np.uint64(1 + group), at] = found[np.uint64(3 + group), lane] * trust[lane]
            if not found[2, lane] * trust[lane] > upper[lane]:
                active[doubts] = at
                doubts += 1
    return doubts
