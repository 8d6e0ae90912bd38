"""A hierarchy's leaves: the space that they lie in, and which is nearest to a row."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from daskcluster.cluster.nearest import nearest_centres
from daskcluster.decomposition.svd import project, randomized_svd
from daskcluster.engine.rows import Matrix, Rows, row_slice
from daskcluster.engine.sampling import sample_rows
from daskcluster.metrics.distances import Floats, pairwise, unit_rows

_AXES_SAMPLE_ROWS = 50_000
# Short of the whole mean, so that a corpus of one document repeated still has a direction.
_CENTRING = 0.95
_TILE_CELLS = 2**21


class LeafIndex(NamedTuple):
    """Plain values that place a row among the leaves."""

    leaves: Matrix
    metric: str
    options: dict[str, Any]  # Of SciPy's metric.
    axes: Matrix | None = None  # Rows are projected on these first,
    offset: Matrix | None = None  # and with this, lose it between two scalings to unit length.


def nearest_leaf(block: Matrix, index: LeafIndex) -> NDArray[np.int32]:
    """Return each row's nearest leaf. A row of the fit gets its own, or an equal one."""
    return leaves_and_gaps(reduced(block, index.axes, index.offset), index)[0]


def leaves_and_gaps(block: Matrix, index: LeafIndex) -> tuple[NDArray[np.int32], NDArray[Any]]:
    """Return the nearest leaf of each row that is already reduced, and the distance to it."""
    leaves, metric, count = index.leaves, index.metric, block.shape[0]
    if metric == "precomputed":
        return block.argmin(axis=1).astype(np.int32), block.min(axis=1)
    if not sp.issparse(leaves) and not sp.issparse(block):
        if metric == "euclidean":
            return nearest_centres(block, leaves, "euclidean")
        if metric == "cosine":
            return nearest_centres(block, unit_rows(leaves), "cosine")
    nearest, gaps = np.empty(count, np.int32), np.empty(count)
    step = max(1, _TILE_CELLS // leaves.shape[0])
    for start in range(0, count, step):
        tile = row_slice(block, start, min(start + step, count))
        distances = pairwise(leaves, tile, metric, index.options)
        nearest[start : start + step] = distances.argmin(axis=0)
        gaps[start : start + step] = distances.min(axis=0)
    return nearest, gaps


def reduced(block: Matrix, axes: Matrix | None, offset: Floats | None) -> Matrix:
    """Return rows in the leaves' space."""
    if axes is None:
        return block
    projected = project(block, axes)
    return projected if offset is None else unit_rows(unit_rows(projected) - offset)


def reduce_rows(
    rows: Rows, rank: int, seed: int, *, topics: bool
) -> tuple[Rows, Matrix, Matrix | None]:
    """Return the rows on their leading singular vectors, those axes, and the offset of `topics`.

    What all documents share would draw them into one growing cluster. So for `topics` the rows
    are centred, and strong axes count for more, except the first, which is that shared part.
    """
    sample = sample_rows(rows, _AXES_SAMPLE_ROWS, seed).matrix
    strengths, axes = randomized_svd(Rows.of(sample), min(rank, sample.shape[0]), seed)
    offset = None
    if topics:
        axes = axes * np.sqrt(np.minimum(strengths, strengths[:2].min() or 1))[:, None]
        offset = _CENTRING * unit_rows(project(sample, axes)).mean(axis=0)
    blocks = rows.blocks.map(reduced, axes, offset).hold()
    return replace(rows, blocks=blocks, columns=len(axes), sparse=False), axes, offset
