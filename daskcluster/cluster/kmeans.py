"""The `KMeans` estimator."""

import logging
import warnings
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from dask.base import is_dask_collection
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from daskcluster.cluster.block_kernel import Centres, Metric, Weights
from daskcluster.cluster.fit import MAX_ITER, TOL, KMeansFit, fit_kmeans
from daskcluster.cluster.nearest import Labeller, centre_distances
from daskcluster.cluster.points import as_centres, masses_and_inertia
from daskcluster.cluster.start import Oversampling
from daskcluster.engine.blocks import Blocks, add_up
from daskcluster.engine.estimator import seed_from, validated
from daskcluster.engine.inputs import as_rows, map_like_input, require_finite, tiles_of
from daskcluster.engine.rows import Matrix, Rows
from daskcluster.errors import InputError
from daskcluster.metrics.distances import dense, unit_rows

_log = logging.getLogger(__name__)


class KMeans(TransformerMixin, ClusterMixin, BaseEstimator):
    """K-Means on dense or sparse rows, in memory or in Dask, with scikit-learn's interface.

    Parameters
    ----------
    n_clusters : int
        Fewer are found, with a warning, if there are fewer distinct rows.
    init : "auto", "k-means++", "k-means||", "random", array or callable
        "auto" is greedy k-means++ and a local search on a sample, so one fit is enough.
    n_init : "auto" or int
        Fits to take the best of. "auto" is 10 for `init="random"`, otherwise 1.
    max_iter : int
        The most passes over all the rows.
    tol : float
        As in scikit-learn: stop when the centres' total squared shift is at most `tol` times the
        features' mean variance. With init "auto" or "k-means||", also stop when an iteration
        reduces the inertia by less than this fraction; small input then runs to a fixed point.
    metric : "euclidean" or "cosine"
        With "cosine", centres have length 1, and distances and inertia are in 1 - cosine.
    random_state : int, RandomState or None
    verbose : int
        Log each pass's inertia at INFO rather than DEBUG level.
    oversampling_factor, init_max_iter : float, int
        For "k-means||": candidates drawn in each round for each cluster, and the rounds.
    algorithm, copy_x
        Accepted as in scikit-learn. Both algorithms give these results, and X is never changed.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_iter_, n_features_in_, feature_names_in_
        As in scikit-learn. `labels_` is a Dask array if the input was a Dask collection.
    converged_ : bool
        False if `max_iter` ended the fit.
    inertia_history_, cluster_centers_history_
        An array and a list, with an entry after each pass. The list is empty for centres of more
        than 65,536 numbers.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "auto",
        n_init: int | str = "auto",
        max_iter: int = MAX_ITER,
        tol: float = TOL,
        metric: Metric = "euclidean",
        random_state: Any = None,
        verbose: int = 0,
        oversampling_factor: float = 2,
        init_max_iter: int | None = None,
        algorithm: str = "lloyd",
        copy_x: bool = True,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.metric = metric
        self.random_state = random_state
        self.verbose = verbose
        self.oversampling_factor = oversampling_factor
        self.init_max_iter = init_max_iter
        self.algorithm = algorithm
        self.copy_x = copy_x

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters of `X`. `y` is ignored."""
        self._check_parameters()
        X = validated(self, X, reset=True)
        rows = as_rows(X, sample_weight)
        fit = self._fit_rows(X, rows)
        self.cluster_centers_, self.inertia_, self._masses = fit.centres, fit.inertia, fit.masses
        self.labels_ = _labels_like(X, fit.assignment, rows)
        self.n_iter_, self.converged_ = fit.passes, fit.converged
        self.inertia_history_ = fit.inertia_history
        self.cluster_centers_history_ = fit.centre_history
        for number, inertia in enumerate(fit.inertia_history, 1):
            level = logging.INFO if self.verbose else logging.DEBUG
            _log.log(level, "Pass %d, inertia %g", number, inertia)
        if len(fit.centres) < self.n_clusters:
            warnings.warn(
                f"Found {len(fit.centres)} clusters, not n_clusters={self.n_clusters}, "
                "because there are no more distinct rows.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the first batch; after that, move each centre to the mean of all it has been given.

        `labels_` and `inertia_` describe the latest batch.
        """
        if not hasattr(self, "cluster_centers_"):
            return self.fit(X, y, sample_weight)
        X = validated(self, X, reset=False)
        rows = as_rows(X, sample_weight)
        if len(self.cluster_centers_) < self.n_clusters <= rows.count:
            self._add_missing_centres(self._fit_rows(X, rows).centres)
        centres, weights = self.cluster_centers_, rows.weights_or_none
        sums, masses = rows.blocks.map(_cluster_sums, weights, self._labeller()).reduce(add_up)
        self._masses = self._masses + masses
        steps = (sums - masses[:, None] * centres) / np.where(masses, self._masses, 1)[:, None]
        self.cluster_centers_ = as_centres(centres + steps, self.metric).astype(centres.dtype)
        scored = rows.blocks.map(_scored, weights, self._labeller())
        assignment, self.inertia_ = scored.hold_and_reduce(add_up)
        self.labels_ = _labels_like(X, assignment, rows)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return each row's cluster."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def predict(self, X: Any) -> Any:
        """Return the nearest centre of each row."""
        X = validated(self, X, reset=False)
        return map_like_input(X, _labels, self._labeller())

    def transform(self, X: Any) -> Any:
        """Return the distance from each row to each centre."""
        X = validated(self, X, reset=False)
        return map_like_input(X, centre_distances, self.cluster_centers_, self.metric)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the negative of the inertia of `X`."""
        rows = as_rows(validated(self, X, reset=False), sample_weight, hold=False, check=False)
        inertias = rows.blocks.map(_inertia, rows.weights_or_none, self._labeller())
        return -float(inertias.reduce(add_up))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name the columns that `transform` returns."""
        check_is_fitted(self)
        names = [f"kmeans{index}" for index in range(len(self.cluster_centers_))]
        return np.array(names, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _labeller(self) -> Labeller:
        return Labeller(self.cluster_centers_, self.metric)

    def _check_parameters(self) -> None:
        counts = {"n_clusters": self.n_clusters, "max_iter": self.max_iter}
        if self.n_init != "auto":
            counts["n_init"] = self.n_init  # type: ignore[assignment]
        if self.init_max_iter is not None:
            counts["init_max_iter"] = self.init_max_iter
        for name, value in counts.items():
            if not isinstance(value, Integral) or value < 1:
                raise InputError(f"{name} is {value!r}. Give a whole number of 1 or more.")
        if not (isinstance(self.tol, Real) and self.tol >= 0):
            raise InputError(f"tol is {self.tol!r}. Give a number of 0 or more.")
        if not (isinstance(self.oversampling_factor, Real) and self.oversampling_factor > 0):
            raise InputError(
                f"oversampling_factor is {self.oversampling_factor!r}. Give one above 0."
            )
        if self.algorithm not in ("lloyd", "elkan", "full"):
            raise InputError(f"algorithm is {self.algorithm!r}. Give 'lloyd' or 'elkan'.")

    def _fit_rows(self, X: Any, rows: Rows) -> KMeansFit:
        init, name = self.init, self.init if isinstance(self.init, str) else None
        if callable(init):
            init = init(X, self.n_clusters, random_state=check_random_state(self.random_state))
        elif name == "k-means||":
            init = Oversampling(
                self.oversampling_factor, self.init_max_iter or Oversampling().rounds
            )
        return fit_kmeans(
            rows,
            int(self.n_clusters),
            metric=self.metric,
            seed=seed_from(self.random_state),
            init=init,
            n_init=(10 if name == "random" else 1) if self.n_init == "auto" else int(self.n_init),
            max_iter=self.max_iter,
            tol=self.tol,
            distances=False,
            sklearn_tol=name not in ("auto", "k-means||"),
        )

    def _add_missing_centres(self, candidates: Centres) -> None:
        """Make up for earlier batches that had too few distinct rows."""
        centres = self.cluster_centers_
        distances = self._labeller().measure(candidates)[1]
        farthest = np.argsort(-distances, kind="stable")[: self.n_clusters - len(centres)]
        new = candidates[farthest[distances[farthest] > 0]]
        self.cluster_centers_ = np.concatenate([centres, new], dtype=centres.dtype)
        self._masses = np.concatenate([self._masses, np.zeros(len(new))])


def _labels_like(X: Any, assignment: Blocks[Any], rows: Rows) -> Any:
    if is_dask_collection(X):
        return assignment.map(_int32_labels).to_dask(rows.sizes, np.empty(0, np.int32))
    return np.concatenate([labels for labels, _ in assignment.gather()], dtype=np.int32)


def _int32_labels(assigned: tuple[Any, Any]) -> Any:
    return assigned[0].astype(np.int32)


def _labels(block: Matrix, labeller: Labeller) -> NDArray[np.int32]:
    return labeller.label(block)


def _scored(block: Matrix, weights: Weights, labeller: Labeller) -> tuple[Any, float]:
    labelled, k = labeller.measure(block), len(labeller.centres)
    return (labelled[0], None), masses_and_inertia(labelled, weights, k, labeller.metric)[1]


def _inertia(block: Matrix, weights: Weights, labeller: Labeller) -> float:
    """A dense tile stays in the cache while it is checked, labelled and measured."""
    if sp.issparse(block):
        return _scored(require_finite(block), weights, labeller)[1]
    total = 0.0
    for tile in tiles_of(len(block), block.nbytes):
        rows = require_finite(block[tile])
        total += _scored(rows, None if weights is None else weights[tile], labeller)[1]
    return total


def _cluster_sums(block: Matrix, weights: Weights, labeller: Labeller) -> tuple[Any, Any]:
    labels, count, k = labeller.label(block), block.shape[0], len(labeller.centres)
    weights = np.ones(count) if weights is None else weights
    members = sp.csc_matrix((weights, labels, np.arange(count + 1)), (k, count))
    sums = members @ (unit_rows(block) if labeller.metric == "cosine" else block)
    return dense(sums), np.bincount(labels, weights, k)
