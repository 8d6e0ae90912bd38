"""Where Lloyd's passes start: the default search on samples, and the named ways to seed."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from daskcluster.cluster.block_kernel import Centres, Metric, Weights
from daskcluster.cluster.coreset import Coreset, Plan, Totals, draw_coreset, likely_floor
from daskcluster.cluster.points import as_centres, require_direction
from daskcluster.cluster.search import Search, by_inertia
from daskcluster.cluster.seeding import plus_plus
from daskcluster.cluster.settling import Points
from daskcluster.engine.rows import Matrix, Rows, stack
from daskcluster.engine.sampling import sample_rows
from daskcluster.metrics.distances import squared_norms, unit_rows

INITS = ("auto", "k-means++", "k-means||", "random")

_SMALL_INPUT_ROWS = 10_000
_FEWEST_ROWS_PER_CENTRE = 32
_GROWTH = 4
_BYTES_BESIDE_A_ROW = 28  # Its weight, label, error and draw in a coreset.


class Oversampling(NamedTuple):
    """The settings of k-means||."""

    factor: float = 2  # Candidates in each round, for each cluster.
    rounds: int = 5


def is_small(count: int, k: int, effort: float = 1.0) -> bool:
    """Say whether the search takes all of `count` rows as its sample."""
    return count <= max(_SMALL_INPUT_ROWS * max(1, effort), _FEWEST_ROWS_PER_CENTRE * k)


def starting_centres(
    rows: Rows,
    k: int,
    metric: Metric,
    init: str | Oversampling,
    rng: np.random.Generator,
    effort: float,
) -> Centres:
    """Return up to `k` centres by the method that `init` names. "auto" is for dense rows."""
    init = Oversampling() if init == "k-means||" else init
    if isinstance(init, Oversampling):
        return _oversampled(rows, k, metric, init, rng)
    if is_small(rows.count, k, effort):
        given = None if rows.weights is None else stack(rows.weights.gather())
        matrix, weights = usable(stack(rows.blocks.gather()), given, metric)
        if init == "auto":
            return Search(matrix, weights, metric).best(k, rng, effort).centres
    else:
        size, largest_size = _sample_sizes(rows, k, effort)
        if init == "auto":
            coreset = _coreset(rows, k, metric, largest_size, rng)
            # The search may cost as much as a few passes over all the rows.
            breaths = math.ceil(effort * min(8, 1 + rows.count / size / 4))
            return _searched(coreset, size / largest_size, k, metric, rng, effort, breaths)
        matrix, weights = usable(*_coreset(rows, k, metric, size, rng).share(1), metric)
    if init == "k-means++":
        return as_centres(matrix[plus_plus(matrix, weights, k, rng)], metric)
    odds = weights / weights.sum()
    chosen = rng.choice(len(odds), min(k, int(np.count_nonzero(odds))), replace=False, p=odds)
    return as_centres(matrix[chosen], metric)


def usable(matrix: Matrix, weights: Weights, metric: Metric) -> tuple[Matrix, NDArray[np.float64]]:
    """Return the rows that can move a centre, at length 1 for cosine, and their weights."""
    weights = np.ones(matrix.shape[0]) if weights is None else weights
    kept = weights > 0
    if metric == "cosine":
        matrix, kept = unit_rows(matrix), kept & (squared_norms(matrix) > 0)
    require_direction(kept.any())
    return (matrix, weights) if kept.all() else (matrix[kept], weights[kept])


def _searched(
    coreset: Coreset,
    share: float,
    k: int,
    metric: Metric,
    rng: np.random.Generator,
    effort: float,
    breaths: int,
) -> Centres:
    """Search a share of the sample, then let ever larger shares refine and judge the results."""
    restarts = max(1, round(effort * min(4, 64 / k)))
    search = Search(*usable(*coreset.share(share), metric), metric)
    found = search.explore(k, rng, restarts, 1, breaths)[:4]
    while share < 1:
        share = 1 if share * _GROWTH > 0.5 else share * _GROWTH
        points = Points(*usable(*coreset.share(share), metric), metric)
        found = sorted((points.settle(one.centres, 3e-5, 40) for one in found), key=by_inertia)
        found = found[: (len(found) + 1) // 2]
    return found[0].centres


def _sample_sizes(rows: Rows, k: int, effort: float) -> tuple[int, int]:
    """Return the rows to search among, and the most to refine the result on."""
    row_bytes = 1024 if rows.sparse else rows.columns * rows.dtype.itemsize
    budget = min(2**26, max(3 * 2**20, rows.count * row_bytes // 10))
    affordable = budget // (row_bytes + _BYTES_BESIDE_A_ROW)
    ample = min(rows.count // 20, max(2**15, 256 * k), affordable)
    size = max(int(max(2048, ample) * max(1, effort)), _FEWEST_ROWS_PER_CENTRE * k)
    largest_size = min(rows.count // 5, max(2**17, 4096 * k), affordable)
    return size, largest_size if largest_size >= 2 * size else size


def _next_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))


def _coreset(rows: Rows, k: int, metric: Metric, size: int, rng: np.random.Generator) -> Coreset:
    """Seed roughly on a small uniform sample, and draw by how those seeds serve all the rows."""
    pilot = sample_rows(rows, max(1024, 8 * k), _next_seed(rng))
    matrix = unit_rows(pilot.matrix) if metric == "cosine" else pilot.matrix
    weights = pilot.weights
    if weights is None or not weights.any():
        weights = np.ones(matrix.shape[0])
    rough = as_centres(matrix[plus_plus(matrix, weights, k, rng)], metric)
    floor = likely_floor(pilot, rows.count, rough, metric)
    by_row = 0 if rows.weights is None else 0.2
    plan = Plan(by_row * size / rows.count, (0.5 - by_row) * size, 0.35 * size, 0.15 * size, floor)
    return draw_coreset(rows, rough, metric, plan, _next_seed(rng))


def _oversampled(
    rows: Rows, k: int, metric: Metric, settings: Oversampling, rng: np.random.Generator
) -> Centres:
    """k-means||: passes that each draw candidates by their error, then a fit among those."""
    candidates = as_centres(sample_rows(rows, 1, _next_seed(rng)).matrix, metric)
    # The last pass only weighs the candidates.
    for size in [settings.factor * k] * settings.rounds + [0]:
        plan = Plan(0, 0, size, 0, Totals(np.zeros(len(candidates)), 0.0))
        drawn = draw_coreset(rows, candidates, metric, plan, _next_seed(rng))
        candidates = np.concatenate([candidates, as_centres(drawn.matrix, metric)])
    matrix, weights = usable(candidates, drawn.seen.masses, metric)
    seeds = matrix[plus_plus(matrix, weights, k, rng)]
    return Points(matrix, weights, metric).settle(seeds, 0, 20).centres
