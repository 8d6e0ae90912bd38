"""Hartigan's method: move single rows, counting how both centres would follow.

Lloyd's passes stop once each row is nearest its own centre, which that row itself attracts. These
moves go on from there, and end at a fixed point of Lloyd's too.
"""

import math

import numpy as np
from numpy.typing import NDArray

from daskcluster.kernels.assign import Floats, Labels
from daskcluster.kernels.jit import bare_kernel
from daskcluster.kernels.simd import batch_distances
from daskcluster.kernels.vectors import BATCH

type Doubles = NDArray[np.float64]


@bare_kernel
def _after_joining(
    point: Floats, weight: float, centre: Doubles, mass: float, unit: bool
) -> tuple[float, float]:
    """Return the rise in a cluster's inertia, and its new mass. A negative weight leaves."""
    squared = 0.0
    for column in range(len(point)):
        gap = point[column] - centre[column]
        squared += gap * gap
    if unit:
        length = math.sqrt(abs((mass + weight) * (mass + weight) - mass * weight * squared))
        return mass + weight - length, length
    return squared * weight * mass / (mass + weight), mass + weight


@bare_kernel
def sweep_rows(
    rows: Floats,
    unit: bool,
    weights: Doubles,
    order: NDArray[np.int64],
    labels: Labels,
    centres: Doubles,
    masses: Doubles,
    panels: Floats,
    scratch: Floats,
) -> float:
    """Offer each row a move, update `labels` to `panels`, and return the fall in inertia.

    `centres` are exact means, and `masses` their weights or, if `unit`, the lengths of their sums.
    `order` counts the rows in whole batches; `scratch` is a batch by the lanes of `panels`.
    """
    lanes, gain = panels.shape[2], 0.0
    for row in range(len(rows)):
        if row % BATCH == 0:
            batch_distances(rows, order, row, panels, 0, len(panels), scratch)
        distances, weight, source = scratch[row % BATCH], weights[row], np.int64(labels[row])
        if masses[source] <= weight * (1 + 1e-6):
            continue
        to_beat, contenders = distances[source] * masses[source] / (masses[source] - weight), 0
        for other in range(len(masses)):  # Counting vectorises, and nearly always finds none.
            mass = masses[other]
            contenders += (distances[other] * mass < to_beat * (mass + weight)) & (other != source)
        if not contenders:
            continue
        target = source
        for other in range(len(masses)):
            mass = masses[other]
            if distances[other] * mass < to_beat * (mass + weight) and other != source:
                target, to_beat = np.int64(other), distances[other] * mass / (mass + weight)
        # Earlier moves in this batch have aged `distances`, so decide on the centres themselves.
        point = rows[row]
        saving, left = _after_joining(point, -weight, centres[source], masses[source], unit)
        cost, joined = _after_joining(point, weight, centres[target], masses[target], unit)
        if not cost < -saving * (1 - 1e-9):
            continue
        gain, labels[row] = gain - saving - cost, target
        for cluster, signed, mass in ((source, -weight, left), (target, weight, joined)):
            kept, added, masses[cluster] = masses[cluster] / mass, signed / mass, mass
            centre, lane = centres[cluster], panels[cluster // lanes, :, cluster % lanes]
            for column in range(len(point)):
                centre[column] = kept * centre[column] + added * point[column]
                lane[column] = centre[column]
    return gain
