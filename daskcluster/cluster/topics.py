"""Two corrections that turn clusters of documents from shared words towards shared topics."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from daskcluster.cluster.block_kernel import Metric
from daskcluster.cluster.sparse_centres import inverse_roots, lay_out, nearest, scaled
from daskcluster.engine.rows import Matrix, Rows
from daskcluster.kernels.sparse_rows import group_sums, row_squares

_MOST_OVERLAP = 0.25  # The mean cosine of two rows. Corpora are below 0.1 without stop words.
_DAMPING = 0.35  # 0 would change nothing; 0.5 is the scaling of spectral co-clustering.
_RARE_MASS = 3  # Columns of less than this many times the mean mass count as equally rare.
_MOST_PASSES = 10
_SETTLED_SHARE = 0.002


def as_documents(matrix: Matrix, metric: Metric = "cosine") -> Matrix | None:
    """Return float32 unit rows in which heavy columns count for less; None if unlike documents.

    Documents are compared by direction, and share few of their terms. Even after IDF, the
    commonest terms would fill the leading singular vectors. Terms of one row alone are dropped.
    """
    squares = row_squares(matrix)
    lengths = np.sqrt(squares[squares > 0])
    if not len(lengths) or (metric == "euclidean" and lengths.max() > 1.01 * lengths.min()):
        return None
    rows = _unit(matrix)
    mass = np.bincount(rows.indices, np.abs(rows.data), rows.shape[1])
    shared = np.flatnonzero(np.bincount(rows.indices) > 1)
    if mass @ mass > _MOST_OVERLAP * len(lengths) ** 2 or not mass[shared].any():
        return None
    factors = (mass + _RARE_MASS * mass[shared].mean()) ** -_DAMPING
    rows.data *= factors.astype(np.float32).take(rows.indices)
    return _unit(rows[:, shared])


def _unit(matrix: Matrix) -> Matrix:
    scales = np.repeat(inverse_roots(row_squares(matrix)), np.diff(matrix.indptr))
    data = np.multiply(matrix.data, scales, out=scales).astype(np.float32)
    return sp.csr_matrix((data, matrix.indices, matrix.indptr), matrix.shape)


def relabelled(rows: Matrix, labels: NDArray[np.int32]) -> NDArray[np.int32]:
    """Move each unit row to the cluster whose other members it is most like, until few move.

    A row's rare terms are in its own centre and in no other, so Lloyd's passes hardly move it.
    Here each row has one more entry, a 1 in a column for its cluster, where the cluster's sum
    holds -1. That takes the row's own share out of the product.
    """
    count, terms = rows.shape
    k, everyone, ones = int(labels.max()) + 1, np.arange(count), np.ones(count)
    tags = sp.csr_matrix((ones, labels, np.arange(count + 1)), (count, k), dtype=rows.dtype)
    tagged = sp.hstack([rows, tags], format="csr")
    blocks = Rows.of(tagged).blocks  # Views, which see the tags change.
    for _ in range(_MOST_PASSES):
        tagged.indices[tagged.indptr[1:] - 1] = terms + labels
        sums = group_sums(tagged, everyone, labels, ones, (k, terms + k))
        sums.data[sums.indices >= terms] = -1
        # A sum's squared length without its members' products with themselves.
        squares = (row_squares(sums) - np.bincount(labels, minlength=k)).clip(1)
        centres = scaled(sums, inverse_roots(squares), rows.dtype)
        model = lay_out(centres, terms + k, rows.dtype, "cosine")
        moved = np.concatenate(blocks.map(nearest, model).gather())
        while (stays := (np.bincount(moved, minlength=k) == 0)[labels]).any():
            moved[stays] = labels[stays]  # No cluster may be left empty.
        settled, labels = np.mean(moved != labels) < _SETTLED_SHARE, moved
        if settled:
            break
    return labels
