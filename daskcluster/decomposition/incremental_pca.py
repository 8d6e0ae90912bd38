"""scikit-learn's `IncrementalPCA`, exact and parallel."""

from functools import cached_property
from operator import attrgetter
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from daskcluster.decomposition.linear import of_width, projected, restored
from daskcluster.decomposition.moments import Floats
from daskcluster.decomposition.pca import (
    Components,
    Wanted,
    extend_spread,
    fit_pca,
    principal_components,
)
from daskcluster.decomposition.spread import EXACT_COLUMNS, Spread
from daskcluster.engine.estimator import seed_from, validated
from daskcluster.engine.inputs import as_rows, map_like_input


class _Fit:
    """The rows seen so far. A run of `partial_fit` calls solves for components only when asked."""

    def __init__(self, spread: Spread, wanted: Wanted):
        self.spread = spread
        self.wanted = wanted

    @cached_property
    def components(self) -> Components:
        return principal_components(self.spread, self.wanted, round(self.spread.moments.weight))


class IncrementalPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Principal component analysis of data in any number of blocks or batches.

    Up to 4,096 columns the result is exact, whatever the batches. Above, `fit` is randomised and
    `partial_fit` keeps a truncated sketch. Attributes and signs are scikit-learn's.

    Parameters
    ----------
    n_components : a count, a fraction of the variance to explain, or None for all.
    whiten : give each component of the output a variance of one.
    copy, batch_size : accepted for compatibility. The input is never changed or copied whole.
    random_state : the seed of the randomised method.
    """

    def __init__(
        self,
        n_components: Wanted = None,
        *,
        whiten: bool = False,
        copy: bool = True,
        batch_size: int | None = None,
        random_state: Any = 0,
    ):
        self.n_components = n_components
        self.whiten = whiten
        self.copy = copy
        self.batch_size = batch_size
        self.random_state = random_state

    components_ = property(attrgetter("_fit.components.axes"))
    explained_variance_ = property(attrgetter("_fit.components.variance"))
    explained_variance_ratio_ = property(attrgetter("_fit.components.variance_ratio"))
    noise_variance_ = property(attrgetter("_fit.components.noise_variance"))
    singular_values_ = property(lambda self: np.sqrt(self._fit.components.scatter))
    n_components_ = _n_features_out = property(lambda self: len(self.components_))

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of `X`."""
        spread, components = fit_pca(
            self._rows(X, reset=True), self.n_components, seed_from(self.random_state)
        )
        self._keep(spread)
        self._fit.components = components
        return self

    def partial_fit(self, X: Any, y: Any = None, check_input: bool = True) -> Self:
        """Add rows to those seen so far. A batch may have fewer rows than there are components."""
        earlier = self._fit.spread if hasattr(self, "_fit") else None
        rows = self._rows(X, reset=earlier is None)
        self._keep(extend_spread(earlier, rows, self.n_components, seed_from(self.random_state)))
        return self

    def _rows(self, X: Any, *, reset: bool) -> Any:
        X = validated(self, X, reset=reset)
        return as_rows(X, hold=self.n_features_in_ > EXACT_COLUMNS, check=False)

    def _keep(self, spread: Spread) -> None:
        self._fit: _Fit = _Fit(spread, self.n_components)
        self.mean_ = spread.moments.mean
        self.var_ = spread.moments.variance
        self.n_samples_seen_ = round(spread.moments.weight)

    def transform(self, X: Any) -> Any:
        """Return each row's coordinates along the components."""
        X = validated(self, X, reset=False)
        return map_like_input(X, projected, self.mean_, self.components_ / self._output_scale())

    def inverse_transform(self, X: Any) -> Any:
        """Return the rows that have these coordinates."""
        check_is_fitted(self)
        X = of_width(X, self.n_components_)
        return map_like_input(X, restored, self.mean_, self.components_ * self._output_scale())

    def _output_scale(self) -> Floats:
        """A component that holds only rounding error is not blown up by whitening."""
        variance = self.explained_variance_[:, None]
        real = variance > variance[0] * len(self.mean_) * np.finfo(np.float64).eps
        return np.where(real & self.whiten, np.sqrt(variance), 1.0)

    def get_covariance(self) -> Floats:
        """Return the covariance of the columns under the probabilistic PCA model."""
        check_is_fitted(self)
        signal = np.maximum(self.explained_variance_ - self.noise_variance_, 0)
        noise = self.noise_variance_ * np.eye(len(self.mean_))
        return np.asarray(self.components_.T * signal @ self.components_ + noise)

    def get_precision(self) -> Any:
        """Return the inverse of `get_covariance`."""
        return np.linalg.inv(self.get_covariance())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
