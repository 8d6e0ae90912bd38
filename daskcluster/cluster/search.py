"""The search for good centres among dense rows in memory.

After greedy k-means++ it breathes, in the manner of Fritzke's breathing k-means: split the clusters
of most error, settle, merge the pairs that cost least to merge, settle, and keep what helped.
"""

import math
from itertools import pairwise
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from daskcluster.cluster.block_kernel import Centres, Metric
from daskcluster.cluster.dense_kernel import own_distances
from daskcluster.cluster.panels import iter_distance_tiles
from daskcluster.cluster.points import as_centres
from daskcluster.cluster.seeding import as_odds, draw_rows, plus_plus
from daskcluster.cluster.settling import Points, Solution
from daskcluster.kernels.assign import Floats

__all__ = ["Search", "Solution", "by_inertia", "merged"]

_SPARE_WORK = 2e10  # What a luxury may cost, as `pass_work` counts: a fifth of a second.

by_inertia = attrgetter("inertia")


class Search(Points):
    """The moves that take centres from one local optimum to a better one."""

    def best(self, k: int, rng: np.random.Generator, effort: float) -> Solution:
        """Search as thoroughly as rows that are the whole input deserve."""
        spare_passes = _SPARE_WORK / self.pass_work(k)
        # Few centres have few optima, far apart; many have faults that can be mended one by one.
        restarts = max(1, round(effort * min(16, 160 / k, spare_passes / 20)))
        breaths = math.ceil(effort * min(10, 2 + spare_passes / 10))
        found = self.explore(k, rng, restarts, min(3, 1 + k // 4, 1 + restarts // 4), breaths)
        if effort < 1:
            return self.settle(found[0].centres, 1e-4, 100)
        close = [one for one in found[:3] if one.inertia <= found[0].inertia * 1.01] or found[:1]
        sweeps = int(min(100, 3 + spare_passes))
        polished = (self.polish(self.settle(one.centres, 1e-5, 50), sweeps) for one in close)
        return min(polished, key=by_inertia)

    def explore(
        self, k: int, rng: np.random.Generator, restarts: int, finalists: int, breaths: int
    ) -> list[Solution]:
        """Seed several times and breathe from the best few. Return rough optima, best first."""
        found = []
        for attempt in range(restarts):
            seeds = self.matrix[plus_plus(self.matrix, self.weights, k, rng, self.panels)]
            found.append(self._roughly_settled(seeds))
            no_choice = k in (1, len(self.matrix)) or len(seeds) < k
            if no_choice or (attempt < 2 and self._is_clear_cut(found[-1])):
                return found[-1:]
        found = _distinct(found)
        return _distinct(found + [self._breathe(one, rng, breaths) for one in found[:finalists]])

    def _roughly_settled(self, centres: Centres, leniency: float = 1) -> Solution:
        tol, max_iter = (1e-3, 10) if self.is_costly(len(centres)) else (3e-4, 20)
        return self.settle(centres, tol * leniency, max_iter)

    def _breathe(self, best: Solution, rng: np.random.Generator, breaths: int) -> Solution:
        """Each breath that fails to help is followed by one half as deep."""
        k = len(best.centres)
        depth, patience = max(1, round(0.4 * k)), 3 if k > 4 else 1
        for _ in range(breaths):
            crowded = self._roughly_settled(self._split(best, depth, rng), leniency=3)
            trial = self._roughly_settled(merged(crowded, k, self.metric))
            if not trial.inertia < best.inertia * 0.999:
                depth, patience = (depth + 1) // 2, patience - 1
            best = min(best, trial, key=by_inertia)
            if not patience:
                break
        return best

    def _errors(self, solution: Solution) -> Floats:
        distances = own_distances(self.matrix, solution.labels, solution.centres, cosine=False)
        return np.square(distances, out=distances)

    def _is_clear_cut(self, solution: Solution) -> bool:
        """Say whether any merge would cost several times what any split could gain."""
        if not solution.totals.counts.all():
            return False
        errors = np.bincount(solution.labels, self._errors(solution) * self.weights)
        costs = _cheapest_partners(solution.centres, solution.totals.weights)[1]
        return bool(costs.min() > 5 * errors.max())

    def _split(self, solution: Solution, count: int, rng: np.random.Generator) -> Centres:
        """Part `count` centres of much error in two, along the line to one of their far rows."""
        centres, labels, k = solution.centres, solution.labels, len(solution.centres)
        odds, errors = as_odds(self.weights, centres.dtype), self._errors(solution)
        drawn, far_row = draw_rows(odds, errors, 4 * k + 8, rng), np.full(k, -1)
        far_row[labels[drawn]] = drawn
        # The noise lets a second try split other clusters than the first.
        urgency = np.bincount(labels, errors * odds, k) * rng.uniform(0.3, 1, k) * (far_row >= 0)
        split = np.argsort(-urgency, kind="stable")[:count]
        split = split[urgency[split] > 0]
        step = 0.1 * (self.matrix[far_row[split]] - centres[split])
        grown = np.concatenate([centres, centres[split] + step])
        grown[split] -= step
        return as_centres(grown, self.metric)


def merged(solution: Solution, k: int, metric: Metric) -> Centres:
    """Drop empty clusters and merge others, cheapest by Ward's rule first, until `k` are left."""
    occupied = solution.totals.counts > 0
    kept = np.argsort(~occupied, kind="stable")[: max(k, np.count_nonzero(occupied))]
    centres, masses = solution.centres[kept], solution.totals.weights[kept]
    while (excess := len(centres) - k) > 0:
        partners, costs = _cheapest_partners(centres, masses)
        touched: set[int] = set()
        gone = np.zeros(len(centres), np.bool_)
        # Only the cheapest few: once its partner is taken, a cluster's cost is out of date.
        for one in np.argsort(costs, kind="stable")[: 2 * excess].tolist():
            other = int(partners[one])
            if one in touched or other in touched or len(touched) == 2 * excess:
                continue
            touched |= {one, other}
            masses[other] += masses[one]
            centres[other] += (centres[one] - centres[other]) * (masses[one] / masses[other])
            gone[one] = True
        centres, masses = centres[~gone], masses[~gone]
    return as_centres(centres, metric)


def _cheapest_partners(
    centres: Centres, masses: NDArray[np.float64]
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Return each cluster's best partner, and the rise in squared error if the two merged."""
    k = len(centres)
    partners, costs = np.empty(k, np.int64), np.empty(k)
    lightness = 1 / np.maximum(masses, masses.max() * 1e-30)
    for tile, squares in iter_distance_tiles(centres, centres):
        rises = squares / (lightness[tile, None] + lightness)
        np.fill_diagonal(rises[:, tile], np.inf)
        partners[tile] = rises.argmin(axis=1)
        costs[tile] = rises[np.arange(len(rises)), partners[tile]]
    return partners, costs


def _distinct(found: list[Solution]) -> list[Solution]:
    """Sort by inertia, and keep one of those that are the same."""
    found = sorted(found, key=by_inertia)
    return found[:1] + [b for a, b in pairwise(found) if b.inertia > a.inertia * (1 + 1e-6)]
