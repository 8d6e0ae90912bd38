"""Greedy k-means++ on rows in memory."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from daskcluster.cluster.panels import squared_distances, to_panels
from daskcluster.engine.rows import Matrix
from daskcluster.kernels.assign import Floats
from daskcluster.kernels.seeding import CHUNK, draw_by_error, take_best
from daskcluster.kernels.vectors import BATCH
from daskcluster.metrics.distances import product, squared_norms

type Indices = NDArray[np.int64]


def as_odds(weights: Floats, dtype: np.dtype[Any]) -> Floats:
    """Return weights in the rows' type, at a scale where they cannot overflow it."""
    return np.asarray(weights / weights.max(), dtype=dtype)


def draw_rows(weights: Floats, errors: Floats, count: int, rng: np.random.Generator) -> Indices:
    """Draw rows, with replacement, with odds of weight times error."""
    drawn, chunk_ends = np.empty(count, np.int64), np.empty(-(-len(errors) // CHUNK))
    draw_by_error(weights, errors, rng.random(count), chunk_ends, drawn)
    return drawn


def plus_plus(
    matrix: Matrix, weights: Floats, k: int, rng: np.random.Generator, panels: Floats | None = None
) -> Indices:
    """Return the positions of `k` seeds, or of every distinct row if there are fewer.

    Each is the best of some candidates drawn by their error. For a large k, one read of the rows
    tries several batches of candidates and takes several seeds. Pass the rows' `panels` if at hand.
    """
    distances_from = _distance_function(matrix, panels)
    weights = as_odds(weights, matrix.dtype)
    first = draw_rows(weights, np.ones_like(weights), 1, rng)
    seeds, errors = [first[0]], distances_from(first)[0, : len(weights)].copy()
    while len(seeds) < k:
        wanted = min(1 + len(seeds) // 32, 8, k - len(seeds))
        candidates = draw_rows(weights, errors, BATCH * (1 + wanted // 3), rng)
        distances = distances_from(candidates)
        before = len(seeds)
        for turn in range(wanted):
            start = turn * (len(candidates) - BATCH) // max(1, wanted - 1)
            best = take_best(distances[start : start + BATCH], weights, errors)
            if best >= 0:
                seeds.append(candidates[start + best])
        if len(seeds) == before:
            break
    return np.array(seeds)


def _distance_function(matrix: Matrix, panels: Floats | None) -> Callable[[Indices], Floats]:
    if not sp.issparse(matrix):
        return partial(
            squared_distances, matrix, panels=to_panels(matrix) if panels is None else panels
        )
    by_column, squares = matrix.T.tocsr(), squared_norms(matrix).astype(matrix.dtype)

    def sparse_distances(chosen: Indices) -> Floats:
        products = product(matrix[chosen], by_column)
        return np.asarray(np.maximum(squares[chosen, None] + squares - 2 * products, 0))

    return sparse_distances
