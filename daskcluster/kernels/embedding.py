"""Lays out a graph of nearest neighbours in the plane, by the gradient steps of UMAP."""

import numpy as np
from numpy.typing import NDArray

from daskcluster.kernels.jit import bare_kernel
from daskcluster.kernels.sampling import splitmix64

_REPULSION = np.float32(12)
_ROOM = np.float32(0.4)  # Neighbours rest at this squared distance, so a cluster is no mere dot.


@bare_kernel
def lay_out(
    starts: NDArray[np.int32],
    neighbours: NDArray[np.int32],
    rounds: int,
    places: NDArray[np.float32],
) -> None:
    """Pull each point towards its neighbours, given as CSR, and push it from points at random.

    Only the first two columns of `places` move.
    """
    one, count = np.float32(1), np.uint64(len(places))
    draws = np.uint64(0)
    for done in range(rounds):
        rate = np.float32(1 - done / rounds)
        for point in range(len(places)):
            x, y, step_x, step_y = places[point, 0], places[point, 1], one - one, one - one
            for edge in range(starts[point], starts[point + 1]):
                near = np.uint32(neighbours[edge])
                gap_x, gap_y = places[near, 0] - x, places[near, 1] - y
                square = gap_x * gap_x + gap_y * gap_y
                pull = rate * (square - _ROOM) / ((square + _ROOM) * (one + square))
                places[near, 0] -= pull * gap_x
                places[near, 1] -= pull * gap_y
                x, y = x + pull * gap_x, y + pull * gap_y
                draws += np.uint64(1)
                other = (splitmix64(draws) >> np.uint64(32)) * count >> np.uint64(32)
                gap_x, gap_y = x - places[other, 0], y - places[other, 1]
                square = gap_x * gap_x + gap_y * gap_y
                push = _REPULSION / ((one + square) * (one + square))
                step_x, step_y = step_x + push * gap_x, step_y + push * gap_y
            places[point, 0], places[point, 1] = x + rate * step_x, y + rate * step_y
