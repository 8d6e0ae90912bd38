"""Every row's silhouette, in tiles of bounded size."""

from typing import Any, NamedTuple

import numpy as np
from dask.task_spec import List, Task
from numpy.typing import NDArray

from daskcluster.engine.blocks import Blocks
from daskcluster.engine.rows import Matrix, Rows, row_slice, stack
from daskcluster.errors import InputError
from daskcluster.metrics.dispersion import compact_cluster_sums, membership
from daskcluster.metrics.distance_sums import (
    CosineReferences,
    PrecomputedReferences,
    References,
    query_tiles,
    references_of,
)
from daskcluster.metrics.distances import Floats
from daskcluster.metrics.labels import Labels

MAX_EXACT_ROWS = 2_000_000
MAX_EXACT_BYTES = 2**31
_ROWS_PER_TASK = 1024
_MAX_TASKS = 256


class Widths(NamedTuple):
    """For each query: the mean distance to its own cluster, and to the nearest other."""

    own: Floats
    other: Floats
    nearest: NDArray[np.intp]
    own_factor: Floats  # Turns the mean over a cluster into the mean over the query's fellows.

    @property
    def scores(self) -> Floats:
        """A row alone in its cluster scores 0, as does one at no distance from either."""
        larger = np.maximum(self.own, self.other)
        defined = (larger > 0) & (self.own_factor > 0)
        return np.divide(self.other - self.own, larger, np.zeros(len(larger)), where=defined)


def widths_of(means: Floats, labels: Labels, weights: Floats | None, totals: Floats) -> Widths:
    """Read clusters x queries mean distances, which are overwritten. `totals` weigh clusters."""
    queries = np.arange(len(labels))
    # A weight counts repeats, of which one is the row itself; a lighter row is all itself.
    fellows = totals[labels] - (1 if weights is None else np.minimum(weights, 1))
    has_fellows = fellows > 1e-12 * totals[labels]
    own_factor = np.divide(totals[labels], fellows, np.zeros(len(labels)), where=has_fellows)
    own = means[labels, queries] * own_factor
    means[labels, queries] = means[totals == 0] = np.inf
    nearest = means.argmin(axis=0)
    return Widths(own, means[nearest, queries], nearest, own_factor)


def per_unit(sums: Floats, totals: Floats) -> Floats:
    """Divide each cluster's line of `sums` by its total, unless that is zero."""
    return sums / np.where(totals > 0, totals, 1)[:, None]


def score_rows(
    block: Matrix, labels: Labels, weights: Floats | None, references: References, totals: Floats
) -> Floats:
    """Return the silhouette of each row of `block`, and NaN for the unassigned."""
    scores = np.empty(len(labels))
    for tile in query_tiles(len(labels), len(totals)):
        means = per_unit(references.sums(row_slice(block, tile.start, tile.stop)), totals)
        tile_weights = None if weights is None else weights[tile]
        scores[tile] = widths_of(means, labels[tile], tile_weights, totals).scores
    scores[labels < 0] = np.nan
    return scores


def exact_scores(
    rows: Rows, labels: Blocks[Labels], totals: Floats, metric: str, options: dict[str, Any]
) -> tuple[Blocks[Floats], tuple[int, ...]]:
    """Return lazy blocks of every row's silhouette, and their sizes."""
    references: References
    if metric == "cosine":
        references = CosineReferences.of(
            *compact_cluster_sums(rows, labels, len(totals), unit=True)
        )
    elif metric == "precomputed":
        ids = stack(labels.gather())
        references = PrecomputedReferences(membership(ids, np.ones(len(ids)), len(totals)))
    else:
        return _scores_from_all_pairs(rows, labels, totals, metric, options)
    return rows.blocks.map(score_rows, labels, rows.weights_or_none, references, totals), rows.sizes


def _scores_from_all_pairs(
    rows: Rows, labels: Blocks[Labels], totals: Floats, metric: str, options: dict[str, Any]
) -> tuple[Blocks[Floats], tuple[int, ...]]:
    """Join the rows on a worker, and cut the work by its own size: it dwarfs the data's."""
    size = 0 if rows.sparse else rows.count * rows.columns * rows.dtype.itemsize
    if rows.count > MAX_EXACT_ROWS or size > MAX_EXACT_BYTES:
        raise InputError(
            f"An exact {metric} silhouette compares every pair of rows, which is limited to "
            f"{MAX_EXACT_ROWS:,} rows and {MAX_EXACT_BYTES // 2**30} GiB; this is {rows.count:,} "
            f"rows of {rows.columns:,} columns. Use silhouette_score(..., sample_size=10_000)."
        )
    parts = rows.blocks.map(_with_weights, labels, rows.weights_or_none)
    join = Task(None, _joined, List(*parts.nodes), len(totals), metric, options)
    whole: Blocks[Any] = Blocks([join], parts.graph, parts.client, "references").hold()
    tasks = min(-(-rows.count // _ROWS_PER_TASK), _MAX_TASKS)
    edges = [rows.count * task // tasks for task in range(tasks + 1)]
    scores = whole.take([0] * tasks).map(
        _score_span, *map(Blocks.of, (edges[:-1], edges[1:])), totals
    )
    return scores, tuple(np.diff(edges).tolist())


def _with_weights(block: Matrix, labels: Labels, weights: Floats | None) -> tuple[Any, ...]:
    return block, labels, np.ones(len(labels)) if weights is None else weights


def _joined(parts: list[Any], k: int, metric: str, options: dict[str, Any]) -> tuple[Any, ...]:
    matrix, labels, weights = (stack(list(part)) for part in zip(*parts, strict=True))
    return matrix, labels, weights, assigned_references(matrix, labels, weights, k, metric, options)


def assigned_references(
    matrix: Matrix, labels: Labels, weights: Floats, k: int, metric: str, options: dict[str, Any]
) -> References:
    """Prepare the assigned rows of a matrix as references, grouped by cluster."""
    if not (assigned := labels >= 0).all():
        matrix, labels, weights = matrix[assigned], labels[assigned], weights[assigned]
    return references_of(matrix, labels, weights, k, metric, options)


def _score_span(whole: tuple[Any, ...], start: int, stop: int, totals: Floats) -> Floats:
    matrix, labels, weights, references = whole
    span = row_slice(matrix, start, stop), labels[start:stop], weights[start:stop]
    return score_rows(*span, references, totals)
