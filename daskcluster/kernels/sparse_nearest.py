"""Finds, for each CSR row x, the centre c with the highest x·c + offset. Ties go to the first.

Centres lie in panels, one to a lane. Offsets have the shape (panels, lanes).
"""

import numpy as np
from numpy.typing import NDArray

from daskcluster.kernels.jit import kernel
from daskcluster.kernels.lanes import add_scaled, largest_lane, load_some_lanes
from daskcluster.kernels.sparse_products import Floats, Integers


@kernel
def keep_best(
    indptr: Integers,
    indices: Integers,
    data: Floats,
    rows: Integers,
    panel: Floats,
    offsets: Floats,
    number: int,
    lanes: tuple[int, ...],
    scores: Floats,
    labels: NDArray[np.int32],
) -> None:
    """Update the `scores` and `labels` of those `rows` that do better in the panel `number`.

    `lanes` has an item for each lane, so that numba compiles for that width.
    """
    for row in rows:
        total = load_some_lanes(offsets, number, lanes)
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            total = add_scaled(total, data[entry], load_some_lanes(panel, indices[entry], lanes))
        score, lane = largest_lane(total)
        label = number * len(lanes) + lane
        if score > scores[row] or (score == scores[row] and label < labels[row]):
            scores[row], labels[row] = score, label


@kernel
def spread_centres(
    indptr: Integers, indices: Integers, data: Floats, group: int, panel: Floats
) -> None:
    """Write CSR centres to a panel of zeros: one to a lane, or else the maximum of each `group`."""
    for centre in range(len(indptr) - 1):
        lane = np.uint64(centre // group)
        for entry in range(np.uint64(indptr[centre]), np.uint64(indptr[centre + 1])):
            column, value = np.uint32(indices[entry]), data[entry]
            panel[column, lane] = value if group == 1 else max(value, panel[column, lane])
