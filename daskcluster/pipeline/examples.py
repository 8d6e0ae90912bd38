"""Picks the rows to show: the most typical ones, and a sample that holds every cluster."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from daskcluster.cluster.block_kernel import Assignment
from daskcluster.engine.blocks import Blocks
from daskcluster.engine.rows import Matrix, stack
from daskcluster.engine.sampling import derive_seed, row_draws
from daskcluster.pipeline.kind import Features, Reasons

TYPICAL_ROWS = 3
_SAMPLE_ROWS = 3000
_LEAST_PER_CLUSTER = 30
_MOST_DENSE_VALUES = 2**24


class Picks(NamedTuple):
    """Some rows of the features, in their order."""

    positions: NDArray[np.int64]
    centre: NDArray[np.int32]
    distance: NDArray[np.float32]
    drawn: NDArray[np.bool_]  # At random; the others are here only for being typical.


class Examples(NamedTuple):
    picks: Picks
    typical: NDArray[np.bool_]
    matrix: Matrix
    rows_in_pieces: list[NDArray[np.int64]]  # Where they are in the input, if they are its rows.


def pick_examples(
    features: Features, assignment: Blocks[Assignment], counts: NDArray[np.int64], seed: int
) -> Examples:
    """Return the examples with their features. `counts` is each centre's number of rows."""
    rows = features.rows
    size = _SAMPLE_ROWS if rows.sparse else min(_SAMPLE_ROWS, _MOST_DENSE_VALUES / rows.columns)
    least = min(_LEAST_PER_CLUSTER, size / len(counts))
    rates = np.maximum(size / max(rows.count, 1), least / counts.clip(1))
    picks = assignment.map(_pick, rows.starts, rates, derive_seed(seed, "examples")).reduce(_merge)
    reasons = features.reasons_or_none
    matrices, places = zip(
        *rows.blocks.map(_fetch, reasons, rows.starts, picks.positions).gather(), strict=True
    )
    typical = _closest(picks.centre, picks.distance)
    return Examples(picks, typical, stack(list(matrices)), list(places))


def _closest(centre: NDArray[np.int32], distance: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Mark the rows nearest to each centre. Of equally near rows, likely copies, only the first."""
    marked, left = np.zeros(len(centre), bool), distance.copy()
    for _ in range(TYPICAL_ROWS):
        least = np.full(centre.max(initial=0) + 1, np.finfo(left.dtype).max, left.dtype)
        np.minimum.at(least, centre, left)
        nearest = np.flatnonzero(left == least[centre])
        marked[nearest[np.unique(centre[nearest], return_index=True)[1]]] = True
        left[nearest] = np.inf
    return marked


def _pick(assignment: Assignment, start: int, rates: NDArray[np.float64], seed: int) -> Picks:
    centre, distance = assignment
    drawn = row_draws(seed, start, len(centre)) < rates[centre]
    kept = np.flatnonzero(drawn | _closest(centre, distance))
    return Picks(start + kept, centre[kept], distance[kept], drawn[kept])


def _merge(parts: list[Picks]) -> Picks:
    picks = Picks(*map(np.concatenate, zip(*parts, strict=True)))
    kept = picks.drawn | _closest(picks.centre, picks.distance)
    return Picks._make(column[kept] for column in picks)


def _fetch(
    block: Matrix, reasons: Reasons | None, start: int, positions: NDArray[np.int64]
) -> tuple[Matrix, NDArray[Any]]:
    first, last = np.searchsorted(positions, [start, start + block.shape[0]])
    own = positions[first:last] - start
    return block[own], own[:0] if reasons is None else np.flatnonzero(reasons == 0)[own]
