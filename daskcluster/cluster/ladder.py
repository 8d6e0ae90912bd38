"""Clusterings of one sample at many k, each for a fraction of the cost of a fit."""

from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from daskcluster.cluster.block_kernel import Centres
from daskcluster.cluster.nearest import nearest_centres
from daskcluster.cluster.neighbour_lloyd import run_neighbour_lloyd
from daskcluster.cluster.search import Search, Solution, merged
from daskcluster.cluster.seeding import plus_plus
from daskcluster.cluster.trial_space import Space
from daskcluster.engine.rows import Rows
from daskcluster.kernels.sparse_products import Floats
from daskcluster.metrics.labels import Labels

_TOL = 2e-4
_MOST_PASSES = 15
_FIRST_PASSES = 4
# The sample grows with `top`, so exact iterations take quadratic time. Above this `top` they are
# approximate, down to a k at which both agree: a later switch would put a false elbow in the curve.
_MAX_EXACT_TOP = 640
_ALWAYS_EXACT_K = 64


class Ladder(Protocol):
    def labels(self, k: int) -> Labels:
        """Return the labels of `k` clusters, or of fewer if fewer rows are distinct."""

    def unexplained(self, k: int) -> float | None:
        """Return the share of its own cost that is left at `k`, if that cost is not inertia."""


class KMeansLadder:
    """Starts with too many centres, so that no group is missed, and merges its way down.

    Ask for falling k, up to `top`: each starts from the nearest larger one.
    """

    def __init__(self, space: Space, top: int, seed: int) -> None:
        self._space, self._top, self._seed = space, top, seed
        self._solved: dict[int, Solution] = {}

    @cached_property
    def _crowd(self) -> Solution:
        points, count = self._space.for_clusters(self._top), self._top * 3 // 2 + 4
        seeds = _seeds(points, count, self._seed)
        if self._is_exact(len(seeds)):
            return _settled(points, seeds, _FIRST_PASSES)
        labels = nearest_centres(points, seeds)[0]
        return run_neighbour_lloyd(points, seeds, seeds, labels, _TOL, _FIRST_PASSES)

    def labels(self, k: int) -> Labels:
        return self.solution(k).labels

    def unexplained(self, k: int) -> None:
        return None

    def solution(self, k: int) -> Solution:
        if k not in self._solved:
            larger = [solved for solved in self._solved if solved > k]
            above = self._solved[min(larger)] if larger else self._crowd
            points = self._space.for_clusters(k)
            centres = merged(above, k, "euclidean")[:, : points.shape[1]]
            if self._is_exact(len(centres)):
                self._solved[k] = _settled(points, centres)
            else:
                self._solved[k] = run_neighbour_lloyd(
                    points, centres, above.centres, above.labels, _TOL, _MOST_PASSES
                )
        return self._solved[k]

    def _is_exact(self, k: int) -> bool:
        return self._top <= _MAX_EXACT_TOP or k <= _ALWAYS_EXACT_K


class TreeLadder:
    """Cuts of one tree."""

    def __init__(self, space: Space, method: str, seed: int) -> None:
        self._space, self._method, self._seed = space, method, seed

    @cached_property
    def _linkage(self) -> NDArray[np.float64]:
        from daskcluster.cluster.hierarchy import fit_hierarchy

        points, topical = self._space
        # On unit rows, only the linkages that average distances tell cosine from Euclidean.
        by_cosine = topical and self._method in ("average", "weighted")
        return fit_hierarchy(
            Rows.of(points),
            method=self._method,
            metric="cosine" if by_cosine else "euclidean",
            k=1,
            cut_distance=None,
            seed=self._seed,
            topics=topical,
            max_leaves=len(points),
        ).linkage

    def labels(self, k: int) -> Labels:
        from daskcluster.cluster.hierarchy import cut_linkage

        return cut_linkage(self._linkage, min(k, len(self._space.points)), None)

    def unexplained(self, k: int) -> float | None:
        """Single linkage seeks short links: parting a ring from one inside it saves no inertia."""
        if self._method != "single":
            return None
        squares = np.square(self._linkage[:, 2])
        return float(squares[: max(len(squares) + 1 - k, 0)].sum() / (squares.sum() or 1))


def _seeds(points: Floats, k: int, seed: int) -> Centres:
    """Return `k` well-spread points, or every distinct one if there are fewer."""
    rng = np.random.default_rng(seed % 2**63)
    return points[plus_plus(points, np.ones(len(points)), min(k, len(points)), rng)]


def _settled(points: Floats, centres: Centres, passes: int = _MOST_PASSES) -> Solution:
    """Return where Lloyd's passes lead from `centres`."""
    start = np.ascontiguousarray(centres, points.dtype)
    return Search(points, np.ones(len(points)), "euclidean").settle(start, _TOL, passes)
