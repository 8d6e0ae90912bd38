"""A weighted sample that favours the rows which rough centres serve badly.

A row's odds mix its share of all the weight, of all the error, and of its own cluster's weight, so
tails and tiny far clusters are present. Dividing its weight by its odds keeps sums unbiased.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from daskcluster.cluster.block_kernel import Centres, Metric, Model, Weights, kernel_for
from daskcluster.cluster.points import masses_and_inertia
from daskcluster.engine.rows import Matrix, Rows, row_slice, stack
from daskcluster.engine.sampling import Sample, row_draws

type Doubles = NDArray[np.float64]

_SLICE_ROWS = 2**16  # Keeps the temporaries of a task small and in cache.


class Totals(NamedTuple):
    masses: Doubles  # The weight of each rough cluster.
    error: float


class Plan(NamedTuple):
    """How many rows to expect for their weight, for their error and for their cluster."""

    row_odds: (
        float  # Whatever the row's weight, so that a few heavy rows cannot crowd out the rest.
    )
    by_weight: float
    by_error: float
    by_cluster: float
    floor: Totals  # Less than the totals are likely to be, so a task can drop most of its rows.

    def odds(self, seen: Totals, labels: NDArray[np.int32], errors: Doubles) -> Doubles:
        """Return each row's odds for each unit of its weight. They only fall as more is seen."""
        masses, error = (
            np.maximum(seen.masses, self.floor.masses),
            max(seen.error, self.floor.error),
        )
        masses[masses == 0] = masses.max() or 1.0
        total = max(seen.masses.sum(), self.floor.masses.sum()) or 1.0
        odds: Doubles = (self.by_weight / total + self.by_cluster / len(masses) / masses).take(
            labels
        )
        if error:
            odds += errors * (self.by_error / error)
        return odds


class Coreset(NamedTuple):
    """The rows drawn so far, in their order, and the totals of all the rows seen."""

    matrix: Matrix
    weights: Doubles
    labels: NDArray[np.int32]
    errors: Doubles
    draws: Doubles
    seen: Totals
    plan: Plan

    def share(self, fraction: float) -> tuple[Matrix, Doubles]:
        """Return about that fraction of the rows, with weights that stand for the whole input."""
        odds = np.minimum(fraction * self._odds(), 1)
        kept = np.flatnonzero(self.draws < odds)
        return _take(self.matrix, kept), self.weights[kept] / odds[kept]

    def thinned(self) -> Coreset:
        kept = np.flatnonzero(self.draws < self._odds())
        columns = self.weights[kept], self.labels[kept], self.errors[kept], self.draws[kept]
        return Coreset(_take(self.matrix, kept), *columns, self.seen, self.plan)

    def _odds(self) -> Doubles:
        odds = self.weights * self.plan.odds(self.seen, self.labels, self.errors)
        return odds + self.plan.row_odds * (odds > 0) if self.plan.row_odds else odds


def _take(matrix: Matrix, kept: NDArray[np.intp]) -> Matrix:
    if len(kept) == matrix.shape[0]:
        return matrix
    return matrix.take(kept, axis=0) if isinstance(matrix, np.ndarray) else matrix[kept]


def likely_floor(pilot: Sample, count: int, centres: Centres, metric: Metric) -> Totals:
    """Underestimate the totals of `count` rows from a uniform sample, discounting its rarities."""
    kernel = kernel_for(not isinstance(pilot.matrix, np.ndarray))
    labels, distances = kernel.label(pilot.matrix, None, kernel.prepare(centres, metric))
    weights = np.ones(len(labels)) if pilot.weights is None else pilot.weights

    def cautious(values: Doubles) -> Doubles:
        rank = len(values) * 99 // 100
        clipped: Doubles = np.minimum(values, np.partition(values, rank)[rank])
        return clipped * (0.8 * count / len(values))

    common = np.bincount(labels, minlength=len(centres)) >= 4
    masses = np.where(common, np.bincount(labels, cautious(weights), len(centres)), 0.0)
    return Totals(masses, float(cautious(weights * _errors(distances, metric)).sum()))


def draw_coreset(rows: Rows, centres: Centres, metric: Metric, plan: Plan, seed: int) -> Coreset:
    """Draw in one pass. The result does not depend on how the rows are cut."""
    model = kernel_for(rows.sparse).prepare(centres, metric)
    paired = rows.weights_or_none, rows.starts
    return rows.blocks.map(_draw, *paired, model, metric, plan, seed).reduce(_merge)


def _errors(distances: NDArray[np.float32], metric: Metric) -> Doubles:
    errors = distances.astype(np.float64)
    return errors if metric == "cosine" else np.square(errors, out=errors)


def _draw(
    block: Matrix, weights: Weights, start: int, model: Model, metric: Metric, plan: Plan, seed: int
) -> Coreset:
    kernel, k, parts = kernel_for(not isinstance(block, np.ndarray)), len(plan.floor.masses), []
    for first in range(0, max(block.shape[0], 1), _SLICE_ROWS):
        stop = min(first + _SLICE_ROWS, block.shape[0])
        rows = row_slice(block, first, stop)
        labels, distances = kernel.label(rows, None, model)
        weight = np.ones(stop - first) if weights is None else weights[first:stop]
        errors, draws = _errors(distances, metric), row_draws(seed, start + first, stop - first)
        seen = Totals(*masses_and_inertia((labels, distances), weight, k, metric))
        parts.append(Coreset(rows, weight, labels, errors, draws, seen, plan).thinned())
    return _merge(parts)


def _merge(parts: list[Coreset]) -> Coreset:
    if len(parts) == 1:
        return parts[0]
    masses = np.sum([part.seen.masses for part in parts], axis=0)
    seen = Totals(masses, sum(part.seen.error for part in parts))
    thinned = [part._replace(seen=seen).thinned()[:5] for part in parts]
    matrix, weights, labels, errors, draws = (stack(list(f)) for f in zip(*thinned, strict=True))
    return Coreset(matrix, weights, labels, errors, draws, seen, parts[0].plan)
