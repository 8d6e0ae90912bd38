"""scikit-learn's `FactorAnalysis`, from one parallel pass over the rows."""

import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
from dask.base import is_dask_collection
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from daskcluster.decomposition.factors import ROTATIONS, factor_spread, fit_factors
from daskcluster.decomposition.linear import projected
from daskcluster.decomposition.moments import Floats
from daskcluster.engine.estimator import validated
from daskcluster.engine.inputs import as_rows, map_like_input
from daskcluster.errors import InputError


class FactorAnalysis(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Explain the columns by a few hidden factors, plus noise of each column's own size.

    Parameters and attributes are scikit-learn's; `rotation` is "varimax", "quartimax" or None.
    The noise starts at each column's variance, so the fit does not depend on the columns' units.
    `copy`, `svd_method`, `iterated_power` and `random_state` are accepted for compatibility:
    the input is never changed, and nothing is random.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        tol: float = 1e-2,
        copy: bool = True,
        max_iter: int = 1000,
        noise_variance_init: Any = None,
        svd_method: str = "randomized",
        iterated_power: int = 3,
        rotation: str | None = None,
        random_state: Any = 0,
    ):
        self.n_components = n_components
        self.tol = tol
        self.copy = copy
        self.max_iter = max_iter
        self.noise_variance_init = noise_variance_init
        self.svd_method = svd_method
        self.iterated_power = iterated_power
        self.rotation = rotation
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the factors of `X`."""
        rows = as_rows(validated(self, X, reset=True, sparse=False), hold=False, check=False)
        count = rows.columns if self.n_components is None else self.n_components
        self._check_settings(count)
        noise_start = self._noise_start()
        factors = fit_factors(
            factor_spread(rows),
            count,
            rotation=self.rotation,
            tol=self.tol,
            max_iter=self.max_iter,
            noise_start=noise_start,
        )
        if not factors.converged:
            message = f"FactorAnalysis did not converge in {self.max_iter} iterations."
            warnings.warn(f"{message} Raise max_iter or tol.", ConvergenceWarning, stacklevel=2)
        self.mean_ = factors.mean
        self.components_ = factors.loadings
        self.noise_variance_ = factors.noise_variance
        self.loglike_ = factors.log_likelihoods
        self.n_iter_ = len(factors.log_likelihoods)
        self._scoring_axes = factors.scoring_axes
        self._n_features_out = len(factors.loadings)
        return self

    def _check_settings(self, count: Any) -> None:
        for name, value, least in (("n_components", count, 0), ("max_iter", self.max_iter, 1)):
            if not isinstance(value, Integral) or int(value) < least:
                raise InputError(f"{name}={value!r} is not valid. Give a count of {least} or more.")
        if self.rotation is not None and self.rotation not in ROTATIONS:
            raise InputError(
                f"rotation={self.rotation!r} is not known. Give 'varimax', 'quartimax' or None."
            )

    def _noise_start(self) -> Floats | None:
        if self.noise_variance_init is None:
            return None
        start = np.asarray(self.noise_variance_init, dtype=np.float64)
        if start.shape != (self.n_features_in_,) or not (start > 0).all():
            raise InputError(
                f"noise_variance_init needs {self.n_features_in_} positive values, one per column."
            )
        return start

    def transform(self, X: Any) -> Any:
        """Return each row's expected factor scores."""
        X = validated(self, X, reset=False, sparse=False)
        return map_like_input(X, projected, self.mean_, self._scoring_axes)

    def get_covariance(self) -> Any:
        """Return the covariance of the columns under the model."""
        check_is_fitted(self)
        return self.components_.T @ self.components_ + np.diag(self.noise_variance_)

    def get_precision(self) -> Any:
        """Return the inverse of `get_covariance`."""
        check_is_fitted(self)
        weighted = self.components_ / self.noise_variance_
        return np.diag(1 / self.noise_variance_) - weighted.T @ self._scoring_axes

    def score_samples(self, X: Any) -> Any:
        """Return each row's log-likelihood."""
        X = validated(self, X, reset=False, sparse=False)
        model = self.mean_, self.components_, self.noise_variance_, self._scoring_axes
        return map_like_input(X, _log_likelihoods, *model)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean log-likelihood of the rows."""
        mean = self.score_samples(X).mean()
        return float(mean.compute() if is_dask_collection(mean) else mean)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _log_likelihoods(
    block: NDArray[Any], mean: Floats, loadings: Floats, noise: Floats, scoring_axes: Floats
) -> Any:
    """The Mahalanobis distance splits into the scores' length and the residual's over the noise."""
    residuals = block - mean
    scores = residuals @ scoring_axes.T
    residuals -= scores @ loadings
    distances = np.square(residuals, out=residuals) @ (1 / noise) + (scores**2).sum(axis=1)
    signal = np.linalg.slogdet(np.eye(len(loadings)) + loadings / noise @ loadings.T)[1]
    return -(distances + signal + np.log(2 * np.pi * noise).sum()) / 2
