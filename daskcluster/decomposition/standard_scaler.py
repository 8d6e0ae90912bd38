"""scikit-learn's `StandardScaler`, in one parallel pass."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from daskcluster.decomposition.linear import of_width, scaled
from daskcluster.decomposition.moments import Floats, Moments, column_moments, merge_moments
from daskcluster.engine.estimator import validated
from daskcluster.engine.inputs import as_rows, map_like_input
from daskcluster.errors import InputError


class StandardScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Give each column a mean of zero and a variance of one.

    Parameters and attributes are scikit-learn's. The input is never changed, whatever `copy`
    says, and NaN is refused. Sparse input needs `with_mean=False`.
    """

    def __init__(self, *, copy: bool = True, with_mean: bool = True, with_std: bool = True):
        self.copy = copy
        self.with_mean = with_mean
        self.with_std = with_std

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Measure the columns of `X`."""
        return self._add([], X, sample_weight)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to those seen so far."""
        return self._add([self._moments] if hasattr(self, "_moments") else [], X, sample_weight)

    def _add(self, earlier: list[Moments], X: Any, sample_weight: Any) -> Self:
        X = self._centrable(validated(self, X, reset=not earlier))
        rows = as_rows(X, sample_weight, hold=False, check=False)
        moments = merge_moments([*earlier, column_moments(rows)])
        self._moments: Moments = moments
        self.n_samples_seen_ = int(moments.weight) if moments.weight % 1 == 0 else moments.weight
        self.mean_ = moments.mean if self.with_mean or self.with_std else None
        self.var_ = moments.variance if self.with_std else None
        self.scale_ = moments.scale if self.with_std else None
        return self

    def transform(self, X: Any, copy: bool | None = None) -> Any:
        """Return the standardised rows."""
        X = self._centrable(validated(self, X, reset=False))
        mean, scale = self._mean_and_scale()
        return map_like_input(X, scaled, mean, 1 / scale)

    def inverse_transform(self, X: Any, copy: bool | None = None) -> Any:
        """Return standardised rows in their original units."""
        check_is_fitted(self)
        X = self._centrable(of_width(X, self.n_features_in_))
        mean, scale = self._mean_and_scale()
        return map_like_input(X, scaled, -mean / scale, scale)

    def _mean_and_scale(self) -> tuple[Floats, Floats]:
        zeros = np.zeros(self.n_features_in_)
        mean = self.mean_ if self.with_mean else zeros
        scale = self.scale_ if self.with_std else zeros + 1
        return np.asarray(mean, dtype=np.float64), np.asarray(scale, dtype=np.float64)

    def _centrable(self, X: Any) -> Any:
        if self.with_mean and sp.issparse(getattr(X, "_meta", X)):
            raise InputError("Centring would make sparse input dense. Pass with_mean=False.")
        return X

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = not self.with_mean
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
