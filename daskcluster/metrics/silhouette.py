"""The silhouette: how much nearer rows are to their own cluster than to the next, from -1 to 1."""

import math
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from dask.base import is_dask_collection

from daskcluster.engine.blas import one_blas_thread
from daskcluster.engine.blocks import Blocks, add_up
from daskcluster.engine.inputs import as_rows
from daskcluster.engine.rows import Matrix, Rows, row_slice, stack
from daskcluster.errors import InputError
from daskcluster.metrics.dispersion import cluster_weights, too_few_or_many
from daskcluster.metrics.distances import Floats, metric_name, require_distances
from daskcluster.metrics.labels import Labels, cluster_ids
from daskcluster.metrics.silhouette_exact import assigned_references, exact_scores, score_rows
from daskcluster.metrics.silhouette_sampled import sampled_scores

QUANTILE_LEVELS = np.linspace(0, 1, 21)


class Silhouette(NamedTuple):
    """The mean silhouette with its 95% interval, or None for all three and the `reason`."""

    value: float | None
    low: float | None
    high: float | None
    method: str  # "exact", "sampled" or "undefined"
    per_cluster: Floats  # NaN for a cluster without rows.
    quantiles: Floats  # clusters x QUANTILE_LEVELS
    reason: str | None = None


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: str = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    **options: Any,
) -> float:
    """Return the mean silhouette: exact, or estimated from `sample_size` rows drawn by cluster.

    Rows labelled -1, null or NaN are left out. `options` go to SciPy's metric.
    """
    if sample_size is not None:
        estimate = silhouette_interval(
            X, labels, metric=metric, sample_size=sample_size, random_state=random_state, **options
        )
        assert estimate.value is not None
        return estimate.value
    rows, ids, totals, metric = _checked(X, labels, metric, options)
    scores, _ = exact_scores(rows, ids, totals, metric, options)
    return float(scores.map(np.nansum).reduce(add_up) / totals.sum())


def silhouette_samples(X: Any, labels: Any, *, metric: str = "euclidean", **options: Any) -> Any:
    """Return each row's exact silhouette, and NaN for rows labelled -1, null or NaN."""
    rows, ids, totals, metric = _checked(X, labels, metric, options)
    scores, sizes = exact_scores(rows, ids, totals, metric, options)
    return scores.to_dask(sizes, np.empty(0)) if is_dask_collection(X) else stack(scores.gather())


def silhouette_interval(
    X: Any,
    labels: Any,
    *,
    metric: str = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    **options: Any,
) -> Silhouette:
    """Return the mean silhouette with its 95% interval, and each cluster's, in label order.

    Without a `sample_size`, small input is scored exactly and large input is sampled.
    """
    if sample_size is not None and not (isinstance(sample_size, Integral) and sample_size > 0):
        raise InputError(f"sample_size is {sample_size!r}. Give a number of rows, or None.")
    rows, ids, totals, metric = _checked(X, labels, metric, options)
    if not isinstance(random_state, Integral):
        random_state = np.random.default_rng(random_state).integers(2**31)
    return _estimate(rows, ids, totals, metric, options, sample_size, int(random_state))


def estimate_silhouette(
    rows: Rows, labels: Blocks[Labels], k: int, *, metric: str, seed: int
) -> Silhouette:
    """Score a job's clusters by the method that suits its size. Weights count as repeats."""
    totals, count = labels.map(_weigh, rows.weights_or_none, k).reduce(add_up)
    if reason := too_few_or_many(int(np.count_nonzero(totals)), count):
        nothing = np.full((k, len(QUANTILE_LEVELS)), np.nan)
        return Silhouette(None, None, None, "undefined", nothing[:, 0], nothing, reason)
    return _estimate(rows, labels, totals, metric_name(metric, sparse=rows.sparse), {}, None, seed)


@one_blas_thread()
def mean_silhouette(
    matrix: Matrix,
    labels: Labels,
    metric: str,
    weights: Floats | None = None,
    query_count: int | None = None,
) -> float:
    """Return the exact mean for trusted rows in memory, on this thread; NaN for one cluster.

    With `query_count`, score only that many leading rows, against all rows.
    """
    labels = labels.astype(np.int32, copy=False)
    weights = np.ones(len(labels)) if weights is None else weights
    totals = cluster_weights(labels, weights, int(labels.max()) + 1)
    if np.count_nonzero(totals) < 2:
        return math.nan
    references = assigned_references(matrix, labels, weights, len(totals), metric, {})
    if query_count is not None and query_count < len(labels):
        matrix = row_slice(matrix, 0, query_count)
        labels, weights = labels[:query_count], weights[:query_count]
    scores = score_rows(matrix, labels, weights, references, totals)
    return float(np.nansum(scores * weights) / weights.sum(where=labels >= 0))


def _checked(
    data: Any, labels: Any, metric: str, options: dict[str, Any]
) -> tuple[Rows, Blocks[Labels], Floats, str]:
    rows = as_rows(data)
    if metric == "precomputed":
        require_distances(rows)
    else:
        metric = metric_name(metric, sparse=rows.sparse)
    if options and (rows.sparse or metric in ("euclidean", "cosine", "precomputed")):
        raise InputError(f"The {metric} metric takes no {', '.join(options)} here. Leave that out.")
    ids, k = cluster_ids(labels, rows.sizes)
    totals = ids.map(cluster_weights, None, k).reduce(add_up)
    if reason := too_few_or_many(k, totals.sum()):
        raise InputError(f"The silhouette is undefined: {reason}. Use another clustering.")
    return rows, ids, totals, metric


def _weigh(labels: Labels, weights: Floats | None, k: int) -> tuple[Floats, float]:
    """Return the clusters' weights, and the number of rows that they stand for."""
    totals = cluster_weights(labels, weights, k)
    if weights is None:
        return totals, totals.sum()
    return totals, np.maximum(weights, 1).sum(where=(labels >= 0) & (weights > 0))


def _affordable_rows(rows: Rows, k: int, metric: str) -> int:
    """Return how many rows can be scored in about a tenth of a second, or what k calls for."""
    if metric == "cosine":  # A row costs its terms times k, whatever the number of rows.
        return max(min(50_000, 300_000 // k), 8 * k)
    cost_per_pair = 64 + rows.columns if metric == "euclidean" else 256 + 16 * rows.columns
    size = 2_000 if rows.sparse else math.isqrt(10**10 // cost_per_pair)
    return max(size, 1_000, min(16 * k, 40_000))


@one_blas_thread()
def _estimate(
    rows: Rows,
    labels: Blocks[Labels],
    totals: Floats,
    metric: str,
    options: dict[str, Any],
    size: int | None,
    seed: int,
) -> Silhouette:
    affordable = _affordable_rows(rows, len(totals), metric)
    if rows.count <= (size or 2 * affordable) or metric == "precomputed":
        scores = stack(exact_scores(rows, labels, totals, metric, options)[0].gather())
        weights = stack(rows.weights.gather()) if rows.weights else np.ones(rows.count)
        return _summary(scores, stack(labels.gather()), weights, len(totals), "exact", 0, 0)
    sample, scores, below, above = sampled_scores(
        rows, labels, totals, metric, options, size or affordable, seed
    )
    return _summary(scores, sample.labels, sample.stands_for, len(totals), "sampled", below, above)


def _summary(
    scores: Floats, labels: Labels, weights: Floats, k: int, method: str, below: float, above: float
) -> Silhouette:
    counted = np.flatnonzero((labels >= 0) & (weights > 0))
    order = counted[np.lexsort((scores[counted], labels[counted]))]
    scores, labels, weights = scores[order], labels[order], weights[order]
    value = float(np.average(scores, weights=weights))
    per_cluster, quantiles = np.full(k, np.nan), np.full((k, len(QUANTILE_LEVELS)), np.nan)
    edges = np.searchsorted(labels, np.arange(k + 1))
    for cluster in np.flatnonzero(np.diff(edges)):
        members = slice(edges[cluster], edges[cluster + 1])
        running = np.cumsum(weights[members])
        per_cluster[cluster] = scores[members] @ weights[members] / running[-1]
        quantiles[cluster] = scores[members][
            np.searchsorted(running, QUANTILE_LEVELS * running[-1])
        ]
    low, high = float(max(value - below, -1)), float(min(value + above, 1))
    return Silhouette(value, low, high, method, per_cluster, quantiles)
