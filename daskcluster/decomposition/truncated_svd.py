"""scikit-learn's `TruncatedSVD`, on blocks."""

from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from daskcluster.decomposition.linear import restored
from daskcluster.decomposition.moments import column_moments
from daskcluster.decomposition.svd import project, project_on_panels, randomized_svd
from daskcluster.engine.estimator import seed_from, validated
from daskcluster.engine.inputs import as_rows, map_like_input
from daskcluster.errors import InputError
from daskcluster.kernels.sparse_products import to_panels


class TruncatedSVD(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Latent semantic analysis: the leading singular vectors of rows that are not centred.

    Sparse input is never made dense. Attributes and signs are scikit-learn's.

    Parameters
    ----------
    n_components : how many vectors to find.
    algorithm : only "randomized".
    n_iter : power iterations, each a pass over the data. More give more exact vectors.
    n_oversamples : further vectors to carry through the iterations.
    random_state : the seed.
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        algorithm: str = "randomized",
        n_iter: int = 5,
        n_oversamples: int = 10,
        random_state: Any = 0,
    ):
        self.n_components = n_components
        self.algorithm = algorithm
        self.n_iter = n_iter
        self.n_oversamples = n_oversamples
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of `X`."""
        X = validated(self, X, reset=True)
        self._check_parameters()
        rows = as_rows(X, check=False)
        total_variance = column_moments(rows).variance.sum()  # Also refuses NaN.
        self.singular_values_, self.components_ = randomized_svd(
            rows,
            min(self.n_components, rows.count),
            seed_from(self.random_state),
            n_iter=self.n_iter,
            n_oversamples=self.n_oversamples,
        )
        function, *shared = self._projection(rows.sparse, rows.dtype)
        blocks = rows.blocks.map(function, *shared)
        projected = replace(rows, blocks=blocks, columns=self._n_features_out, sparse=False)
        variance = column_moments(projected).variance
        self.explained_variance_ = variance.astype(rows.dtype)
        self.explained_variance_ratio_ = (variance / (total_variance or 1)).astype(rows.dtype)
        return self

    def _check_parameters(self) -> None:
        if self.algorithm != "randomized":
            raise InputError(
                f"algorithm={self.algorithm!r} does not run on blocks. "
                "Use 'randomized', with a higher n_iter for more exact vectors."
            )
        for name, least in (("n_components", 1), ("n_iter", 0), ("n_oversamples", 0)):
            value = getattr(self, name)
            if not isinstance(value, Integral) or int(value) < least:
                raise InputError(f"{name}={value!r} is not valid. Give {least} or more.")
        if self.n_components > self.n_features_in_:
            raise InputError(
                f"n_components={self.n_components} is more than n_features={self.n_features_in_}. "
                f"Ask for {self.n_features_in_} or fewer."
            )

    def transform(self, X: Any) -> Any:
        """Return each row's coordinates along the components."""
        X = validated(self, X, reset=False)
        layout = getattr(X, "_meta", X)
        sparse = sp.issparse(layout)
        return map_like_input(X, *self._projection(sparse, layout.dtype if sparse else None))

    def _projection(self, sparse: bool, dtype: Any) -> tuple[Any, ...]:
        """Return a function of a block, and the arguments that all blocks share."""
        if not sparse:
            return project, self.components_
        panels = to_panels(self.components_.T, np.result_type(dtype, self.components_.dtype))
        return project_on_panels, panels, self._n_features_out

    def inverse_transform(self, X: Any) -> Any:
        """Return the dense rows that have these coordinates."""
        check_is_fitted(self)
        return map_like_input(X, restored, np.zeros(self.n_features_in_), self.components_)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
