"""Whole fits of a few hundred rows, where each return to Python would cost more than a step."""

import numpy as np

from daskcluster.kernels.assign import Floats, fill_squared_distances
from daskcluster.kernels.jit import kernel
from daskcluster.kernels.seeding import CHUNK, draw_by_error, take_best
from daskcluster.kernels.settle import settle_panels
from daskcluster.kernels.tally import Sums
from daskcluster.kernels.vectors import BATCH

_TOL, _MAX_ITER = 3e-4, 20


@kernel
def best_of_starts(
    rows: Floats,
    panels: Floats,
    weights: Sums,
    odds: Floats,
    uniforms: Sums,
    stride: float,
    best: Floats,
) -> None:
    """Write to `best` the centres of least error, over starts by greedy k-means++.

    `panels` are the rows again, and `odds` their weights in their own type. `uniforms` holds
    random numbers: `BATCH` for each centre of each start. At least k rows must differ.
    """
    count, lanes, k, least = len(rows), panels.shape[0] * panels.shape[2], len(best), np.inf
    errors, distances = np.empty(count, rows.dtype), np.empty((BATCH, lanes), rows.dtype)
    drawn, chunk_ends = np.empty(BATCH, np.int64), np.empty(-(-count // CHUNK))
    centres, drift = np.empty(best.shape, rows.dtype), np.empty(k, rows.dtype)
    labels, moved = np.empty((2, lanes), np.int32), np.empty(count, np.int64)
    for start in uniforms:
        errors.fill(1)
        for centre in range(k):
            draw_by_error(odds, errors, start[centre], chunk_ends, drawn)
            fill_squared_distances(rows, drawn, panels, distances)
            for row in range(0 if centre else count):
                errors[row] = distances[0, row]
            seed = drawn[max(0, take_best(distances, odds, errors)) if centre else 0]
            for column in range(rows.shape[1]):
                centres[centre, column] = rows[seed, column]
        totals = np.zeros(best.shape), np.zeros(k), np.zeros(k, np.int64)
        settings, room = (False, _TOL, _MAX_ITER, stride), (labels, moved, drift)
        inertia = settle_panels(rows, panels, weights, *settings, centres, totals, *room)
        if inertia < least:
            least = inertia
            for centre, column in np.ndindex(best.shape):
                best[centre, column] = centres[centre, column]
