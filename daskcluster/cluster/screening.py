"""Centres as 16-bit points, which settle most wide rows at a third of the exact cost."""

import math
from typing import Any, NamedTuple

import numpy as np

from daskcluster.cluster.block_kernel import Centres
from daskcluster.cluster.panels import aligned_empty, lanes_of
from daskcluster.kernels.assign import Floats
from daskcluster.kernels.coarse import CENTRES, LENGTH, LONGEST, REGISTERS, SHORTEST
from daskcluster.kernels.screen import Singles

_SINGLE = np.dtype(np.float32)


class CoarseCentres(NamedTuple):
    """`kernels.coarse` describes the terms."""

    origin: Floats  # One row.
    batches: Singles  # [batch, pair of columns, centre]: each float is the bits of two integers.
    measures: Singles  # [batch, measure, centre]
    slack: int  # The most that rounding to steps takes from a product.
    shrink: float  # A factor that makes up for the rounding of squared lengths.

    def room(self, groups: int) -> tuple[Any, ...]:
        """Return the arrays that `screen_rows` works in."""
        lanes, pairs = REGISTERS * lanes_of(_SINGLE), self.batches.shape[1]
        return (
            np.zeros((lanes + 1, pairs), _SINGLE),
            aligned_empty((1, pairs, lanes), _SINGLE),
            np.empty((2, lanes), _SINGLE),
            np.empty((3 + groups, lanes), _SINGLE),
            np.ones((5, lanes), self.origin.dtype),
        )


def coarse_centres(centres: Centres) -> CoarseCentres | None:
    """Return None for centres that are too few or narrow to gain, or beyond float32's range."""
    k, columns = centres.shape
    if columns * centres.itemsize < 64 or k <= 2 * lanes_of(centres.dtype):
        return None
    some = np.sort(centres[:: 1 + k // 16], axis=0)
    origin = some[len(some) // 2][None].copy()  # A far centre must not draw it away from the rest.
    with np.errstate(over="ignore"):
        offsets = centres - origin
        squares = np.einsum("ij,ij->i", offsets, offsets, dtype=np.float64)
    if not SHORTEST**2 < squares.max() < LONGEST**2:
        return None
    steps = (np.sqrt(squares) + SHORTEST) / LENGTH
    offsets *= (1 / steps[:, None]).astype(centres.dtype)
    points = np.zeros((k + -k % CENTRES, columns + columns % 2), np.int16)
    points[:k, :columns] = np.rint(offsets, out=offsets)
    shrink = 1 - (columns / 8 + 32) * 2.0**-24
    # The spare centres of the last batch are infinitely far.
    measures = np.full((len(points), 2), (0, np.inf), _SINGLE)
    measures[:k, 0], measures[:k, 1] = steps, squares * shrink
    rounding = math.sqrt(columns) / 2 + 0.1  # The farthest that a point moves, in steps.
    slack = math.ceil(rounding * (2 * LENGTH + rounding))
    return CoarseCentres(origin, _batched(points.view(_SINGLE)), _batched(measures), slack, shrink)


def _batched(rows: Singles) -> Singles:
    return np.ascontiguousarray(rows.reshape(-1, CENTRES, rows.shape[1]).transpose(0, 2, 1))
