"""K-Means on row blocks or on a matrix in memory: a start, then Lloyd's passes."""

from collections.abc import Callable
from dataclasses import replace
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from daskcluster.cluster import dense_kernel
from daskcluster.cluster.block_kernel import Centres, Metric, Weights
from daskcluster.cluster.lloyd import Checkpoint, KMeansFit, Lloyd
from daskcluster.cluster.points import as_centres, masses_and_inertia
from daskcluster.cluster.search import Search
from daskcluster.cluster.start import INITS, Oversampling, is_small, starting_centres, usable
from daskcluster.decomposition.moments import column_moments
from daskcluster.engine.blas import one_blas_thread
from daskcluster.engine.inputs import as_matrix
from daskcluster.engine.rows import Matrix, Rows, stack
from daskcluster.engine.sampling import derive_seed
from daskcluster.errors import InputError, nearest_names
from daskcluster.metrics.distances import dense, unit_rows

__all__ = ["Checkpoint", "KMeansFit", "fit_kmeans", "fit_matrix"]

MAX_ITER = 300
TOL = 1e-4


@one_blas_thread()
def fit_kmeans(
    rows: Rows,
    k: int,
    *,
    metric: Metric = "euclidean",
    seed: int = 0,
    init: str | Oversampling | Centres = "auto",
    n_init: int = 1,
    max_iter: int = MAX_ITER,
    tol: float = TOL,
    resume: Checkpoint | None = None,
    on_checkpoint: Callable[[Checkpoint], None] | None = None,
    effort: float = 1.0,
    distances: bool = True,
    sklearn_tol: bool = False,
) -> KMeansFit:
    """Cluster `rows` into `k` clusters, or fewer if there are fewer distinct rows.

    `effort` scales the default search. With `n_init` above 1 the best of that many fits is kept,
    and no checkpoints are offered. Without `distances` the assignment holds only compact labels.
    With `sklearn_tol`, `tol` bounds only the centres' shift, for input of any size.
    """
    _check_request(rows.count, k, metric, init)
    rng = np.random.default_rng(seed % 2**63)
    attempts = n_init if isinstance(init, str | Oversampling) and resume is None else 1
    max_shift = tol * _compute_mean_variance(rows, metric) if sklearn_tol and tol else 0.0

    def first_centres(attempt: int) -> Centres:
        if not isinstance(init, str | Oversampling):
            return _given_centres(init, k, rows.columns, rows.dtype, metric)
        if init == "auto" and rows.sparse:
            from daskcluster.cluster.sparse_start import sparse_start

            attempt_seed = derive_seed(seed, "restarts") + attempt if attempt else seed
            centres = as_centres(sparse_start(rows, k, metric, attempt_seed), metric)
        else:
            centres = starting_centres(rows, k, metric, init, rng, effort)
        # Copies start empty, and so move to any distinct rows that a sample missed.
        return centres if len(centres) == k else np.resize(centres, (k, rows.columns))

    def fit(attempt: int) -> KMeansFit:
        tolerance = 0.0 if sklearn_tol or is_small(rows.count, k, effort) else tol
        start = resume or Checkpoint(first_centres(attempt), 0, np.empty(0), tolerance)
        lloyd = Lloyd(rows, metric, start, hurry=isinstance(init, str) and init == "auto")
        lloyd.run(max_iter, on_checkpoint if attempts == 1 else None, max_shift)
        return lloyd.finish(distances)

    return min(map(fit, range(attempts)), key=lambda result: result.inertia)


@one_blas_thread()
def fit_matrix(
    matrix: Matrix,
    k: int,
    *,
    weights: Weights = None,
    metric: Metric = "euclidean",
    seed: int = 0,
    init: str | Centres = "auto",
    effort: float = 1.0,
) -> tuple[Centres, NDArray[np.int32], float]:
    """Return the centres, labels and inertia of a finite matrix in memory.

    `effort` scales the search: 0 is greedy k-means++ and Lloyd's passes alone. Below 1, or from
    given centres, a small matrix stops at the usual tolerance rather than at a fixed point.
    """
    matrix = as_matrix(matrix)
    weights = None if weights is None else np.ascontiguousarray(weights, dtype=np.float64)
    _check_request(matrix.shape[0], k, metric, init)
    plain = isinstance(matrix, np.ndarray) and (not isinstance(init, str) or init == "auto")
    if plain and is_small(len(matrix), k, effort):
        search = Search(*usable(matrix, weights, metric), metric)
        if isinstance(init, str):
            init = search.best(k, np.random.default_rng(seed % 2**63), effort).centres
        else:
            given = _given_centres(init, k, matrix.shape[1], matrix.dtype, metric)
            init = search.settle(given, TOL, MAX_ITER).centres
        labelled, k = (
            dense_kernel.label(matrix, None, dense_kernel.prepare(init, metric)),
            len(init),
        )
        masses, inertia = masses_and_inertia(labelled, weights, k, metric)
        if masses.all() and np.isfinite(inertia):
            return init, labelled[0], inertia
    rows = Rows.of(matrix, weights)
    fit = fit_kmeans(rows, k, metric=metric, seed=seed, init=init, effort=effort)
    return fit.centres, stack([labels for labels, _ in fit.assignment.gather()]), fit.inertia


def _compute_mean_variance(rows: Rows, metric: Metric) -> float:
    """Return the columns' mean variance, ignoring sample weights as scikit-learn does."""
    blocks = rows.blocks.map(unit_rows) if metric == "cosine" else rows.blocks
    return float(column_moments(replace(rows, blocks=blocks, weights=None)).variance.mean())


def _check_request(count: int, k: int, metric: Metric, init: object) -> None:
    if k < 1:
        raise InputError(f"k={k} is not a number of clusters. Ask for 1 or more.")
    if k > count:
        raise InputError(
            f"k={k:,} is more than the number of usable rows (n_samples={count:,}). "
            "Lower k, or give more rows."
        )
    if metric not in get_args(Metric):
        raise InputError(
            f"Unknown metric {metric!r}. {nearest_names(str(metric), get_args(Metric))}"
        )
    if isinstance(init, str) and init not in INITS:
        raise InputError(f"Unknown init {init!r}. {nearest_names(init, INITS)}")


def _given_centres(
    init: Centres, k: int, columns: int, dtype: np.dtype[np.generic], metric: Metric
) -> Centres:
    centres = np.ascontiguousarray(dense(init), dtype=dtype)
    if centres.shape != (k, columns) or not np.isfinite(centres).all():
        raise InputError(
            f"init has shape {centres.shape}. Give {k:,} finite centres of {columns:,} features."
        )
    return as_centres(centres, metric)
