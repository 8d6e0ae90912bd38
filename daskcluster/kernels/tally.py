"""The sums of dense K-Means, and the centres that follow from them.

Sums are float64 and taken from each cluster's current centre, so an offset in the data costs no
precision, and copies of one row have exactly that row as their mean. Empty `weights` mean ones.
"""

import math

import numpy as np
from numpy.typing import NDArray

from daskcluster.kernels.assign import Floats, Labels, inverse_length
from daskcluster.kernels.bits import lowest_bit, without_lowest_bit
from daskcluster.kernels.jit import bare_kernel
from daskcluster.kernels.simd import MARKS, differing, prefetch_rows, squared_gap

type Sums = NDArray[np.float64]

_FEW_COLUMNS = 6  # Adding up a vector's lanes costs more than adding these one by one.


@bare_kernel
def list_moves(before: Labels, labels: Labels, moved: NDArray[np.int64]) -> int:
    """List in `moved`, and count, the rows of `before` that have other `labels`."""
    count, whole = 0, len(before) - len(before) % MARKS
    for start in range(0, whole, MARKS):
        marks = differing(before, labels, start)
        while marks:
            moved[np.uint64(count)] = start + lowest_bit(marks)
            count, marks = count + 1, without_lowest_bit(marks)
    for row in range(whole, len(before)):
        moved[count] = row
        count += before[row] != labels[row]
    return count


@bare_kernel
def tally_moves(
    rows: Floats,
    unit: bool,
    weights: Sums,
    centres: Floats,
    before: Labels,
    labels: Labels,
    moved: NDArray[np.int64],
    sums: Sums,
    masses: Sums,
    counts: NDArray[np.int64],
) -> float:
    """Take the `moved` rows from their clusters `before` to their new ones, in the totals.

    With empty `before`, add every row instead. Returns the change in the sum of squared distances.
    """
    fresh, inertia = len(before) == 0, 0.0
    for at in range(len(rows) if fresh else len(moved)):
        row = at if fresh else moved[at]
        if at + 8 < len(moved):
            prefetch_rows(rows, moved[at + 8], 1)
        weight = weights[row] if len(weights) else 1.0
        scale = rows.dtype.type(inverse_length(rows, row) if unit else 1.0)
        if weight == 0 or scale == 0:
            continue
        for leaves in range(1 if fresh else 2):
            cluster = np.uint32(before[row] if leaves else labels[row])
            signed, error = -weight if leaves else weight, 0.0
            for column in range(rows.shape[1]):
                gap = np.float64(rows[row, column] * scale) - centres[cluster, column]
                sums[cluster, column] += signed * gap
                error += gap * gap
            masses[cluster] += signed
            counts[cluster] += 1 - 2 * leaves
            inertia += signed * error
    return inertia


@bare_kernel
def _length(centre: Floats, kept: float, gaps: Sums, reach: float, pushed: Floats) -> float:
    """Return the length of `centre * kept + gaps * reach`, plus the row of `pushed` if any."""
    total = 0.0
    for column in range(len(centre)):
        value = centre[column] * kept + gaps[column] * reach
        value += pushed[0, column] if len(pushed) else 0.0
        total += value * value
    return math.sqrt(total)


@bare_kernel
def move_centres(
    unit: bool,
    stride: float,
    push: Floats,
    masses: Sums,
    counts: NDArray[np.int64],
    sums: Sums,
    centres: Floats,
    drift: Floats,
) -> tuple[float, float]:
    """Move `centres` to their means, at length 1 if `unit`; rebase `sums` and write each `drift`.

    A `stride` between 1 and 2 goes past the means, which still lowers the inertia. `push`, unless
    it is empty, is added to each centre's step.
    Returns the fall in the sum of squared distances, and the sum of the squared drifts.
    """
    gain = shift = 0.0
    for cluster in range(len(centres)):
        centre, gaps, mass = centres[cluster], sums[cluster], masses[cluster]
        drift[cluster] = 0
        if counts[cluster] == 0 or mass <= 0:
            continue
        pushed, kept, reach = push[cluster : cluster + 1], 1.0, stride / mass
        scale, travelled = 1.0, 0.0
        if unit:
            length = _length(centre, 1.0, gaps, 1 / mass, pushed[:0])
            if length == 0:  # The rows cancel, so every direction serves them equally.
                continue
            # Stride past the mean's direction: past a short mean lies the far side of the sphere.
            kept, reach = 1 - stride + stride / length, reach / length
            scale = 1 / _length(centre, kept, gaps, reach, pushed)
        for column in range(len(centre)):
            old = np.float64(centre[column])
            base = old * kept + (pushed[0, column] if len(pushed) else 0.0)
            centre[column] = (base + gaps[column] * reach) * scale
            step = centre[column] - old
            gain += step * (2 * gaps[column] - mass * step)
            gaps[column] -= mass * step
            travelled += step * step
        drift[cluster] = math.sqrt(travelled)
        shift += travelled
    return gain, shift


@bare_kernel
def fill_distances(rows: Floats, unit: bool, centres: Floats, labels: Labels, out: Floats) -> None:
    """Write each row's distance to its own centre: Euclidean, or 1 - cosine if `unit`."""
    for row in range(len(rows)):
        scale = rows.dtype.type(inverse_length(rows, row) if unit else 1.0)
        label, error = np.uint32(labels[row]), rows.dtype.type(0)
        if rows.shape[1] > _FEW_COLUMNS:
            error = squared_gap(rows, row, scale, centres, label)
        else:
            for column in range(min(rows.shape[1], _FEW_COLUMNS)):  # The limit unrolls it.
                gap = rows[row, column] * scale - centres[label, column]
                error += gap * gap
        out[row] = (error / 2 if scale else 1) if unit else math.sqrt(error)


@bare_kernel
def add_masses(
    labels: Labels, distances: Floats, squared: bool, weights: Sums, masses: Sums
) -> float:
    """Add the weights to `masses`; return the weighted sum of `distances` or their squares."""
    inertia = 0.0
    for row in range(len(labels)):
        weight, distance = weights[row] if len(weights) else 1.0, np.float64(distances[row])
        masses[np.uint32(labels[row])] += weight
        inertia += weight * (distance * distance if squared else distance)
    return inertia
