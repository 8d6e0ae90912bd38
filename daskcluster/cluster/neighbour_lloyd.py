"""Approximate Lloyd's iterations whose cost for each row is independent of k."""

import numpy as np
from numpy.typing import NDArray

from daskcluster.cluster import dense_kernel
from daskcluster.cluster.block_kernel import Centres, Tally
from daskcluster.cluster.panels import iter_distance_tiles
from daskcluster.cluster.settling import Solution, run_lloyd
from daskcluster.engine.rows import read_only
from daskcluster.kernels.assign import Floats, Labels
from daskcluster.kernels.neighbours import assign_among_candidates
from daskcluster.kernels.top_n import keep_highest

_CANDIDATE_COUNT = 24


def run_neighbour_lloyd(
    points: Floats, centres: Centres, anchors: Centres, groups: Labels, tol: float, max_iter: int
) -> Solution:
    """Refine `centres`, comparing row i only with those nearest to `anchors[groups[i]]`.

    `anchors` and `groups` are the centres and labels of an earlier clustering of `points`.
    """
    points, candidates = read_only(points), _find_nearest_centres(anchors, centres)

    def assign(previous: Labels | None, model: dense_kernel.Model) -> tuple[Labels, Tally]:
        labels = np.empty(len(points), np.int32)
        assign_among_candidates(points, groups, candidates, model.centres, labels)
        return labels, dense_kernel.tally_labels(points, None, previous, labels, model)

    model = dense_kernel.prepare(centres, "euclidean")
    return Solution(*run_lloyd(assign, None, model, tol, max_iter))


def _find_nearest_centres(anchors: Centres, centres: Centres) -> NDArray[np.int64]:
    """Return the indices of each anchor's nearest centres, in no particular order."""
    shape = len(anchors), min(_CANDIDATE_COUNT, len(centres))
    scores, indices = np.full(shape, -np.inf, centres.dtype), np.zeros(shape, np.int64)
    for tile, distances in iter_distance_tiles(anchors, centres):
        keep_highest(-distances, 0, scores[tile], indices[tile])
    return indices
