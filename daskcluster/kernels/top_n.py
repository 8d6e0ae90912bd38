"""Keeps the highest few values of each line of a matrix that arrives tile by tile."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from daskcluster.kernels.jit import kernel

_RUN = 64


@kernel
def keep_highest(
    tile: NDArray[Any], first: int, scores: NDArray[Any], columns: NDArray[np.int64]
) -> None:
    """Update each line's `scores` and `columns` with `tile`, whose columns start at `first`.

    Each line is a heap with its worst entry first: the lowest score, and of those the last column.
    """
    size = scores.shape[1]
    for line in range(len(tile)):
        heap, places = scores[line], columns[line]
        for start in range(0, tile.shape[1], _RUN):
            run, worst, better = tile[line, start : start + _RUN], heap[0], 0
            for index in range(len(run)):
                better += run[index] > worst
            for index in range(len(run) if better else 0):
                if run[index] > heap[0]:
                    at = 0
                    while 2 * at + 1 < size:
                        child, sibling = 2 * at + 1, 2 * at + 2
                        if sibling < size and (
                            heap[sibling] < heap[child]
                            or (heap[sibling] == heap[child] and places[sibling] > places[child])
                        ):
                            child = sibling
                        if heap[child] >= run[index]:
                            break
                        heap[at], places[at] = heap[child], places[child]
                        at = child
                    heap[at], places[at] = run[index], first + start + index
