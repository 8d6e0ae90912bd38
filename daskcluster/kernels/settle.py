"""Lloyd's passes over few rows, where a return to Python would cost more than a pass."""

import numpy as np
from numpy.typing import NDArray

from daskcluster.kernels.assign import Floats, Labels
from daskcluster.kernels.jit import bare_kernel
from daskcluster.kernels.simd import label_panels
from daskcluster.kernels.tally import Sums, list_moves, move_centres, tally_moves


@bare_kernel
def settle_panels(
    rows: Floats,
    panels: Floats,
    weights: Sums,
    unit: bool,
    tol: float,
    max_iter: int,
    long_stride: float,
    centres: Floats,
    totals: tuple[Sums, Sums, NDArray[np.int64]],
    both_labels: Labels,
    moved: NDArray[np.int64],
    drift: Floats,
) -> float:
    """Move `centres` until a pass gains at most `tol`, and return the sum of squared distances.

    `panels` are the rows again. `totals` start at zero. `both_labels` has two rows as long as the
    panels' lanes, and ends with the labels in each. `moved` and `drift` are room to work in.
    """
    sums, masses, counts = totals
    labels, before, inertia, earlier = both_labels[0], both_labels[1], 0.0, 0.0
    for passes in range(max_iter):
        label_panels(centres, panels, labels)
        known = before[: len(rows) if passes else 0]
        count = list_moves(known, labels, moved)
        inertia += tally_moves(
            rows, unit, weights, centres, known, labels, moved[:count], sums, masses, counts
        )
        for row in range(len(rows)):
            before[row] = labels[row]
        settled = passes > 0 and (count == 0 or earlier - inertia <= tol * inertia)
        last, earlier = settled or passes + 1 == max_iter, inertia
        stride = 1.0 if last or passes == 0 else long_stride
        inertia -= move_centres(unit, stride, centres[:0], masses, counts, sums, centres, drift)[0]
        if last:
            break
    return inertia
