"""The exact linkage of weighted leaves in memory, and cuts of it."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from daskcluster.engine.blocks import Blocks
from daskcluster.engine.memory import fits_in_memory
from daskcluster.engine.rows import Matrix, row_slice
from daskcluster.errors import InputError, nearest_names
from daskcluster.kernels import linkage as kernels
from daskcluster.metrics.distances import Floats, metric_name, pairwise

_FROM_CENTRES = ("ward", "centroid", "median")  # Defined by Euclidean centres.
_NARROW_COLUMNS = 16
_SCIPY_LEAVES = 1_000  # SciPy takes milliseconds for these, with nothing to compile.
_TILE_ROWS, _TILE_COLUMNS = 256, 1024


class Leaves(NamedTuple):
    """What is linked: each point stands for `weights` rows.

    `spreads` are the mean squared distances from a point to its rows (unit rows, for cosine). With
    them, two leaves are as far apart as their rows: by mean cosine, or by root mean square.
    """

    points: Matrix
    weights: Floats
    metric: str
    options: dict[str, Any]
    spreads: Floats | None = None


def check_linkage(method: str, metric: str) -> None:
    """Refuse an unknown linkage or metric, or a pair of them that has no meaning."""
    if method not in kernels.METHODS:
        hint = nearest_names(str(method), kernels.METHODS)
        raise InputError(f"Unknown linkage {method!r}. {hint}")
    if metric != "precomputed":
        metric = metric_name(metric)
    if method in _FROM_CENTRES and metric != "euclidean":
        raise InputError(
            f"The {method} linkage is defined for Euclidean distance alone, not {metric}. Use the "
            "average or complete linkage, or the euclidean metric (on unit rows, for cosine)."
        )


def needs_all_distances(method: str, metric: str, columns: int, sparse: bool) -> bool:
    """Say whether linking holds a distance for each pair of leaves, or only the leaves."""
    narrow = metric == "euclidean" and not sparse and columns <= _NARROW_COLUMNS
    return not (narrow and method in (*_FROM_CENTRES, "single"))


def link(leaves: Leaves, method: str) -> Floats:
    """Return SciPy's linkage matrix."""
    points, weights, metric = leaves.points, leaves.weights, leaves.metric
    count, columns = points.shape
    if method in (*_FROM_CENTRES, "single"):  # These go by centres, or by the nearest rows.
        leaves = leaves._replace(spreads=None)
    if count < 2:
        return np.empty((0, 4))
    if count <= _SCIPY_LEAVES and (weights == 1).all():
        from scipy.cluster.hierarchy import linkage

        return np.asarray(linkage(_condensed(leaves), method))

    code, weights = kernels.METHODS.index(method), weights.copy()
    merges, room = np.empty((count - 1, 3)), np.zeros((3, count))
    books = np.zeros((4, count), np.int64)
    books[:2] = np.arange(count)
    squared = True
    if needs_all_distances(method, metric, columns, sp.issparse(points)):
        squared = method in _FROM_CENTRES
        measured = leaves._replace(metric="sqeuclidean") if squared else leaves
        distances = _condensed(measured, ward=method == "ward" and bool((weights != 1).any()))
        kernels.link_distances(code, distances, _origins(count), weights, books, room, merges)
    elif method == "single":
        kernels.span_points(_by_column(points), books, room, merges)
    else:
        kernels.link_centres(code, _by_column(points), weights, books, room, merges)
    if squared:
        merges[:, 2] = np.sqrt(merges[:, 2])
    if method == "single":
        merges = merges[np.argsort(merges[:, 2], kind="stable")]
    elif method not in ("centroid", "median"):  # Rounding alone could make these heights fall.
        merges[:, 2] = np.maximum.accumulate(merges[:, 2])
    numbered = np.empty((count - 1, 4))
    kernels.number_merges(merges, np.arange(2 * count - 1), numbered)
    return numbered


def _by_column(leaves: Matrix) -> Floats:
    if np.abs(leaves).max().item() > 1e140:
        raise InputError("The values are too large for their squares to be held. Scale them down.")
    return np.array(leaves.T, dtype=np.float64, order="C")


def _origins(count: int) -> NDArray[np.int64]:
    """Return where each leaf's line would begin in a condensed matrix, were it whole."""
    leaves = np.arange(count)
    return leaves * (2 * count - leaves - 3) // 2 - 1


def _condensed(leaves: Leaves, ward: bool = False) -> Floats:
    count = len(leaves.weights)
    pairs = count * (count - 1) // 2
    if not fits_in_memory(4 * pairs):  # It needs little room besides.
        raise InputError(
            f"Linking {count:,} leaves takes {8 * pairs / 1e9:,.1f} GB of distances, more than is "
            "free. Use fewer leaves, or a machine with more memory."
        )
    distances = np.empty(pairs)
    starts = Blocks.of(range(0, count, _TILE_ROWS))
    starts.map(_fill_lines, leaves, ward, distances).gather()
    return distances


def _fill_lines(start: int, leaves: Leaves, ward: bool, distances: Floats) -> None:
    """Write a few leaves' lines of `distances`. This runs on the threads that share that array.

    Rounding can leave a zero negative, which the kernels would misplace.
    """
    points, weights, metric, options, spreads = leaves
    count = len(weights)
    stop = min(start + _TILE_ROWS, count)
    own = row_slice(points, start, stop)
    if metric == "precomputed":
        lines = np.abs(own[:, start:])
    else:
        lines = np.empty((stop - start, count - start))
        for at in range(start, count, _TILE_COLUMNS):
            others = row_slice(points, at, min(at + _TILE_COLUMNS, count))
            tile = lines[:, at - start : at - start + _TILE_COLUMNS]
            np.abs(pairwise(own, others, metric, options), out=tile)
    if ward:
        lines *= 2 / (1 / weights[start:stop, None] + 1 / weights[start:])
    if spreads is not None and metric == "cosine":
        lengths = np.sqrt(1 - spreads)
        lines = 1 - (1 - lines) * lengths[start:stop, None] * lengths[start:]
    elif spreads is not None:
        lines = np.sqrt(lines**2 + spreads[start:stop, None] + spreads[start:])
    for leaf, origin in enumerate(_origins(count)[start:stop].tolist(), start):
        distances[origin + leaf + 1 : origin + count] = lines[leaf - start, leaf - start + 1 :]


def cut_linkage(
    linkage: Floats, k: int | None, cut_distance: float | None, weights: Floats | None = None
) -> NDArray[np.int32]:
    """Return each leaf's cluster, heaviest first: `k` of them, or joined up to `cut_distance`.

    Leaves at distance 0 are never parted, so there may be fewer than `k`.
    """
    count = len(linkage) + 1
    if k is not None and k > count:
        raise InputError(f"k={k:,} is more than the hierarchy's {count:,} leaves. Lower k.")
    if count == 1:
        return np.zeros(1, np.int32)
    from scipy.cluster.hierarchy import fcluster

    if k is None:
        clusters = fcluster(linkage, cut_distance, "distance") - 1
    else:  # By the order of merges, which unlike their heights has no ties.
        order = np.where(linkage[:, 2] > 0, np.arange(1.0, count), 0)
        clusters = fcluster(linkage, count - k, "monocrit", monocrit=order) - 1
    _, first_leaves = np.unique(clusters, return_index=True)
    ranking = np.lexsort((first_leaves, -np.bincount(clusters, weights)))
    return np.asarray(np.argsort(ranking)[clusters], np.int32)
