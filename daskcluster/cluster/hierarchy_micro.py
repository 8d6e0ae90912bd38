"""Micro-clusters: a few thousand leaves that stand for any number of rows."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from daskcluster.cluster.fit import fit_kmeans
from daskcluster.cluster.hierarchy_leaves import LeafIndex, leaves_and_gaps, reduce_rows
from daskcluster.cluster.hierarchy_linkage import Leaves
from daskcluster.engine.blocks import Blocks, add_up
from daskcluster.engine.rows import Matrix, Rows, stack
from daskcluster.engine.sampling import sample_rows
from daskcluster.metrics.dispersion import block_spread, compact_cluster_sums
from daskcluster.metrics.distances import Floats, metric_options, pairwise, squared_norms, unit_rows
from daskcluster.metrics.labels import Labels

_SAMPLE_ROWS_PER_LEAF = 24
_LLOYD_PASSES = 4  # Leaves need only be small; later passes hardly shrink them.
_SPARSE_RANK = 100
_SCOUTS = 256
_FAR_ROWS = 2048
_FAR_LEAVES = 128


def micro_clusters(
    rows: Rows, metric: str, count: int, seed: int
) -> tuple[LeafIndex, Leaves, Blocks[Labels]]:
    """Group the rows into at most `count` leaves, and return each row's leaf too.

    Sparse rows are grouped in a reduced space, but their groups are linked in the full one.
    """
    placed, axes = rows, None
    if rows.sparse:
        placed, axes, _ = reduce_rows(rows, _SPARSE_RANK, seed, topics=False)
    index = _choose_leaves(placed, count, metric, seed)
    found = placed.blocks.map(_leaves_of, index).hold()
    sums, weights = compact_cluster_sums(rows, found, len(index.leaves), unit=metric == "cosine")
    if not (used := weights > 0).all():
        index = index._replace(leaves=index.leaves[used])
        found = placed.blocks.map(_renumbered, found, used, index).hold()
        sums, weights = sums[used], weights[used]
    has_centres = rows.sparse or metric in ("euclidean", "cosine")
    points = sp.diags(1 / weights) @ sums if has_centres else index.leaves
    spreads = None
    if metric == "cosine":
        spreads = np.clip(1 - squared_norms(points), 0, 1)
    elif metric == "euclidean":
        parts = rows.blocks.map(block_spread, found, rows.weights_or_none, points)
        spreads = parts.reduce(add_up)[1] / weights
    return index._replace(axes=axes), Leaves(points, weights, metric, index.options, spreads), found


def _leaves_of(block: Matrix, index: LeafIndex) -> Labels:
    return leaves_and_gaps(block, index)[0]


def _renumbered(block: Matrix, found: Labels, used: NDArray[Any], index: LeafIndex) -> Labels:
    """Follow the loss of leaves with no weight, whose rows, if any, move to the next nearest."""
    leaves: Labels = (np.cumsum(used, dtype=np.int32) - 1)[found]
    orphans = ~used[found]
    leaves[orphans] = _leaves_of(block[orphans], index)
    return leaves


def _choose_leaves(rows: Rows, count: int, metric: str, seed: int) -> LeafIndex:
    """Return up to `count` leaves for dense rows, some kept for rows far from all the rest.

    They are K-Means centres where the metric has centres, and sampled rows where it does not.
    """
    sample = sample_rows(rows, _SAMPLE_ROWS_PER_LEAF * count, seed)
    options, spare = metric_options(sample.matrix, metric), min(_FAR_LEAVES, count // 8)
    points = unit_rows(sample.matrix) if metric == "cosine" else sample.matrix
    leaves = _first_distinct(points, count - spare)
    scouts = LeafIndex(leaves[:_SCOUTS], metric, options)
    far, _ = rows.blocks.map(_far_rows, scouts).reduce(_farthest)
    if metric in ("euclidean", "cosine") and (sample.weights is None or sample.weights.any()):
        leaves = fit_kmeans(
            Rows.of(points, sample.weights),
            len(leaves),
            metric="cosine" if metric == "cosine" else "euclidean",
            seed=seed,
            init=leaves,
            max_iter=_LLOYD_PASSES,
        ).centres.astype(rows.dtype, copy=False)
    index = LeafIndex(leaves, metric, options)
    return index._replace(leaves=stack([leaves, _spread_out(far, index, spare)]))


def _first_distinct(points: Matrix, count: int) -> Matrix:
    """Look no further into the shuffled sample than is needed."""
    for size in (2 * count, len(points)):
        _, firsts = np.unique(points[:size], axis=0, return_index=True)
        if len(firsts) >= count:
            break
    return points[np.sort(firsts)[:count]]


def _far_rows(block: Matrix, scouts: LeafIndex) -> tuple[Matrix, Floats]:
    return _farthest([(block, leaves_and_gaps(block, scouts)[1])])


def _farthest(parts: list[tuple[Matrix, Any]]) -> tuple[Matrix, Floats]:
    """Keep the rows with the largest gaps, in their order; of equals, the first."""
    matrix, gaps = (stack(list(part)) for part in zip(*parts, strict=True))
    least = np.partition(gaps, -_FAR_ROWS)[-_FAR_ROWS] if len(gaps) > _FAR_ROWS else 0
    above = np.flatnonzero(gaps > least)
    kept = np.union1d(above, np.flatnonzero(gaps == least)[: _FAR_ROWS - len(above)])
    return matrix[kept], gaps[kept]


def _spread_out(far: Matrix, index: LeafIndex, count: int) -> Matrix:
    """Pick up to `count` rows, each the farthest from the leaves and from earlier picks."""
    gaps, picks = leaves_and_gaps(far, index)[1].astype(np.float64), list[int]()
    between = pairwise(far, far, index.metric, index.options)
    while len(picks) < count and gaps.max() > 0:
        picks.append(int(gaps.argmax()))
        np.minimum(gaps, between[picks[-1]], out=gaps)
        gaps[picks[-1]] = 0
    return far[picks]
