"""Hierarchical clustering: exact up to a stated size, and over micro-clusters above it."""

from typing import NamedTuple

import numpy as np

from daskcluster.cluster.hierarchy_leaves import (
    LeafIndex,
    nearest_leaf,
    reduce_rows,
)
from daskcluster.cluster.hierarchy_linkage import (
    Leaves,
    check_linkage,
    cut_linkage,
    link,
    needs_all_distances,
)
from daskcluster.cluster.hierarchy_micro import micro_clusters
from daskcluster.engine.blas import one_blas_thread
from daskcluster.engine.blocks import Blocks
from daskcluster.engine.rows import Matrix, Rows, stack
from daskcluster.errors import InputError
from daskcluster.metrics.distances import Floats, metric_name, metric_options, require_distances
from daskcluster.metrics.labels import Labels

__all__ = [
    "Hierarchy",
    "LeafIndex",
    "check_linkage",
    "cut_linkage",
    "fit_hierarchy",
    "nearest_leaf",
]

EXACT_ROWS = 10_000  # 400 MB of distances.
EXACT_NARROW_ROWS = 30_000  # Where the linkage needs no distance matrix.
MAX_LEAVES = 200_000
_MICRO_CLUSTERS = 4096
_MICRO_CLUSTERS_PER_CLUSTER = 4
_TOPIC_RANKS = 20, 128  # About one direction for each cluster separates documents best.


class Hierarchy(NamedTuple):
    """A tree over leaves, which are the rows if `exact`, and one cut of it."""

    linkage: Floats  # SciPy's format.
    exact: bool
    leaf_index: LeafIndex
    leaf_weights: Floats
    leaf_clusters: Labels  # Heaviest cluster first.
    leaf_of_row: Blocks[Labels]
    cut_height: float

    @property
    def leaves(self) -> Matrix:
        return self.leaf_index.leaves


@one_blas_thread()
def fit_hierarchy(
    rows: Rows,
    *,
    method: str,
    metric: str,
    k: int | None,
    cut_distance: float | None,
    seed: int,
    topics: bool = False,
    max_leaves: int | None = None,
) -> Hierarchy:
    """Link `rows`, whose weights count as repeats, and cut at `k` clusters or `cut_distance`.

    `topics` links documents in a small LSA space: in TF-IDF, most pairs are equally far apart.
    `max_leaves` replaces both the most rows linked exactly, and the number of micro-clusters.
    """
    check_linkage(method, metric)
    _check_cut(k, cut_distance, rows.count)
    if metric == "precomputed":
        require_distances(rows)
    else:
        metric = metric_name(metric, sparse=rows.sparse and not topics)
    axes = offset = None
    if topics:
        rank = int(np.clip(k or 0, *_TOPIC_RANKS))
        rows, axes, offset = reduce_rows(rows, rank, seed, topics=True)

    needs_matrix = needs_all_distances(method, metric, rows.columns, rows.sparse)
    limit = max_leaves or (EXACT_ROWS if needs_matrix else EXACT_NARROW_ROWS)
    exact = rows.count <= limit or metric == "precomputed"
    if min(rows.count, limit) > MAX_LEAVES:
        raise InputError(
            f"Linking compares every pair of leaves, which is limited to {MAX_LEAVES:,} of them. "
            "Lower max_leaves; further rows join micro-clusters."
        )
    if exact:
        index, leaves, leaf_of_row = _rows_as_leaves(rows, metric)
    else:
        count = max_leaves or max(_MICRO_CLUSTERS, _MICRO_CLUSTERS_PER_CLUSTER * (k or 0))
        count = min(count, limit)
        if k and k > count // 2:
            raise InputError(
                f"k={k:,} is too many for a hierarchy over {count:,} micro-clusters, which gives "
                f"at most {count // 2:,}. Lower k, or use K-Means."
            )
        index, leaves, leaf_of_row = micro_clusters(rows, metric, count, seed)
    if topics:
        index = index._replace(axes=axes, offset=offset)

    linkage, weights = link(leaves, method), leaves.weights
    clusters = cut_linkage(linkage, k and min(k, len(weights)), cut_distance, weights)
    if cut_distance is None:
        cut_distance = height_of_cut(linkage, int(clusters.max()) + 1)
    elif not exact and clusters.max() >= count // 2:
        raise InputError(
            f"A cut at {cut_distance:g} is finer than the {len(weights):,} micro-clusters that "
            f"stand for these {rows.count:,} rows. Cut above {np.median(linkage[:, 2]):.3g}, "
            "or give a number of clusters."
        )
    return Hierarchy(linkage, exact, index, weights, clusters, leaf_of_row, cut_distance)


def _check_cut(k: int | None, cut_distance: float | None, count: int) -> None:
    if (k is None) == (cut_distance is None):
        raise InputError("Give either a number of clusters or a distance to cut at, and not both.")
    if k is not None and not 1 <= k <= count:
        raise InputError(f"k={k:,} must be from 1 to the {count:,} usable rows. Choose another k.")
    if cut_distance is not None and not cut_distance >= 0:
        raise InputError(f"The distance to cut at is {cut_distance}. Give one of zero or more.")


def height_of_cut(linkage: Floats, k: int) -> float:
    """Return the height midway between the last merge made and the first one undone."""
    heights = np.concatenate([[0], linkage[:, 2]])
    made = len(heights) - k
    return float(heights[made : made + 2].mean())


def _rows_as_leaves(rows: Rows, metric: str) -> tuple[LeafIndex, Leaves, Blocks[Labels]]:
    matrix = stack(rows.blocks.gather())
    weights = stack(rows.weights.gather()) if rows.weights else np.ones(rows.count)
    counted = weights > 0
    leaves = matrix if counted.all() else matrix[counted]
    kept = leaves[:, :0] if metric == "precomputed" else leaves  # New rows bring their distances.
    index = LeafIndex(kept.copy(), metric, metric_options(leaves, metric))
    leaf_of_row = np.cumsum(counted, dtype=np.int32) - 1
    if not counted.all():
        leaf_of_row[~counted] = nearest_leaf(matrix[~counted], index)
    blocks = Blocks.of(np.split(leaf_of_row, np.cumsum(rows.sizes[:-1], dtype=int)))
    return index, Leaves(leaves, weights[counted], metric, index.options), blocks
