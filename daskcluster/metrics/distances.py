"""Distances between two sets of dense or CSR rows, by SciPy's names for the metrics."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from daskcluster.engine.rows import Matrix, Rows
from daskcluster.errors import InputError, nearest_names
from daskcluster.kernels.sparse_gram import fill_product
from daskcluster.kernels.sparse_rows import row_squares

type Floats = NDArray[np.float64]

_ALIASES = {"l2": "euclidean", "l1": "cityblock", "manhattan": "cityblock"}
_SPARSE_METRICS = ("euclidean", "cosine", "sqeuclidean", "cityblock")
METRICS = (
    *_SPARSE_METRICS,
    *("braycurtis", "canberra", "chebyshev", "correlation", "dice", "hamming", "jaccard"),
    *("jensenshannon", "mahalanobis", "minkowski", "rogerstanimoto", "russellrao"),
    *("seuclidean", "sokalsneath", "yule"),
)
_DIRECT_COLUMNS = 24
ROUNDING = 1e-14  # What float64 leaves of a difference that should be zero, as a share.


def metric_name(metric: Any, *, sparse: bool = False) -> str:
    """Return SciPy's name for a metric, or refuse one that is unknown or needs dense rows."""
    name = _ALIASES.get(str(metric), str(metric))
    if name not in METRICS:
        raise InputError(f"Unknown metric {metric!r}. {nearest_names(name, [*METRICS, *_ALIASES])}")
    if sparse and name not in _SPARSE_METRICS:
        raise InputError(
            f"The {name} metric needs dense rows. "
            f"For sparse ones, use one of {', '.join(_SPARSE_METRICS)}."
        )
    return name


def metric_options(matrix: Matrix, metric: str) -> dict[str, Any]:
    """Return what SciPy would estimate anew from each tile, so that all tiles can share it."""
    if metric == "seuclidean":
        variances = matrix.var(axis=0, ddof=1, dtype=np.float64)
        return {"V": np.where(variances > 0, variances, 1)}
    if metric == "mahalanobis":
        covariance = np.atleast_2d(np.cov(matrix.T))
        scales = np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
        scales[scales == 0] = 1  # Inverting correlations keeps columns of small units in play.
        return {"VI": np.linalg.pinv(covariance / scales, hermitian=True) / scales}
    return {}


def require_distances(rows: Rows) -> None:
    """Refuse rows that are no matrix of distances."""
    square = rows.count == rows.columns and not rows.sparse
    if not square or not all(rows.blocks.map(_is_distances, rows.starts).gather()):
        raise InputError(
            "metric='precomputed' needs a dense square matrix of distances: none negative, zeros "
            "on the diagonal. For similarities, pass 1 - similarity; for features, name a metric."
        )


def _is_distances(block: Matrix, start: int) -> bool:
    if not block.shape[0]:
        return True
    rounding = 100 * np.finfo(block.dtype).eps
    return bool(block.min() >= -rounding and block.diagonal(start).max() <= rounding)


def squared_norms(matrix: Matrix) -> Floats:
    """Return each row's squared length."""
    if sp.issparse(matrix):
        return row_squares(matrix)
    return np.asarray(np.einsum("ij,ij->i", matrix, matrix, dtype=np.float64))


def inverse_norms(matrix: Matrix) -> Floats:
    """Return the factor that gives each row unit length, and 0 for a row of zeros."""
    norms = np.sqrt(squared_norms(matrix))
    np.divide(1, norms, out=norms, where=norms > 0)
    return norms


def unit_rows(matrix: Matrix, dtype: Any = None) -> Matrix:
    """Return a copy with rows of unit length. Rows of zeros stay so."""
    factors, dtype = inverse_norms(matrix), dtype or matrix.dtype
    if not sp.issparse(matrix):
        return np.multiply(matrix, factors[:, None], out=np.empty(matrix.shape, dtype))
    data = (matrix.data * np.repeat(factors, np.diff(matrix.indptr))).astype(dtype, copy=False)
    return sp.csr_matrix((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def dense(matrix: Matrix) -> NDArray[Any]:
    """Return a small dense or sparse matrix as an array."""
    return np.asarray(matrix.toarray() if sp.issparse(matrix) else matrix)


def product(left: Matrix, right: Matrix, out: NDArray[Any] | None = None) -> NDArray[Any]:
    """Return `left @ right` as a C-ordered array, whether each is dense or sparse."""
    if out is None:
        out = np.empty((left.shape[0], right.shape[1]), np.result_type(left.dtype, right.dtype))
    if sp.issparse(left) and sp.issparse(right):
        right = right.tocsr()
        parts = (left.indptr, left.indices, left.data), (right.indptr, right.indices, right.data)
        fill_product(*parts, out)
    elif sp.issparse(left) or sp.issparse(right):
        out[:] = left @ right
    else:
        np.matmul(left, right, out=out)
    return out


def pairwise(left: Matrix, right: Matrix, metric: str, options: dict[str, Any]) -> Floats:
    """Return the distance from each row of `left` to each of `right`. Keep the two small."""
    if metric == "cosine":
        distances: Floats = 1 - product(unit_rows(left, np.float64), unit_rows(right, np.float64).T)
        distances[distances < ROUNDING] = 0
        return distances
    if sp.issparse(left) or sp.issparse(right):
        return _sparse_pairwise(left.astype(np.float64), right.astype(np.float64), metric)
    if metric in ("euclidean", "sqeuclidean") and left.shape[1] > _DIRECT_COLUMNS and len(right):
        squares = _wide_squares(left, right)
        return squares if metric == "sqeuclidean" else np.sqrt(squares, out=squares)
    return _measured_directly(left, right, metric, options)


def _wide_squares(left: Matrix, right: Matrix) -> Floats:
    """A matrix product is many times faster than differences, but cancels for near pairs."""
    origin = right.mean(axis=0, dtype=np.float64)
    near_left, near_right = left - origin, right - origin
    lengths = squared_norms(near_left)[:, None]
    squares: Floats = near_left @ (-2 * near_right.T)
    squares += lengths
    squares += squared_norms(near_right)
    near = ~(squares > 1e-6 * lengths)
    rows, columns = np.flatnonzero(near.any(axis=1)), np.flatnonzero(near.any(axis=0))
    again = _measured_directly(left[rows], right[columns], "sqeuclidean", {})
    squares[np.ix_(rows, columns)] = again
    return squares


def _measured_directly(left: Matrix, right: Matrix, metric: str, options: Any) -> Floats:
    from scipy.spatial.distance import cdist

    distances: Floats = cdist(left, right, metric, **options)
    if not np.isfinite(distances.sum()):
        raise InputError(
            f"The {metric} distance is undefined for some rows, such as constant or all-zero "
            "ones. Drop those rows, or use another metric."
        )
    return distances


def _sparse_pairwise(left: Matrix, right: Matrix, metric: str) -> Floats:
    if metric == "cityblock":
        from sklearn.metrics.pairwise import manhattan_distances

        return np.asarray(manhattan_distances(left, right))
    lengths = squared_norms(left)[:, None] + squared_norms(right)
    squares: Floats = lengths - 2 * product(left, right.T)
    squares[squares < ROUNDING * lengths] = 0
    return squares if metric == "sqeuclidean" else np.sqrt(squares, out=squares)
