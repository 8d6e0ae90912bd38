"""Where a picture's data comes from: a stored result, or a fitted estimator and its rows."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from daskcluster.cluster.distances import centres_of
from daskcluster.engine.blocks import Blocks
from daskcluster.engine.inputs import aligned, as_rows
from daskcluster.engine.rows import Rows
from daskcluster.errors import InputError
from daskcluster.metrics.labels import Labels
from daskcluster.metrics.stratified import sample_clusters
from daskcluster.pipeline.result import Result, load_result
from daskcluster.report.geometry import Array, Scene
from daskcluster.report.words import Json

_SAMPLE_ROWS = 3000


def as_result(source: Any) -> Result | None:
    """Return the result that `source` is or names, or None for anything else."""
    if isinstance(source, str | os.PathLike):
        return load_result(source)
    return source if isinstance(source, Result) else None


def required(value: Any, lack: str, remedy: str) -> Any:
    """Return a part of a result, or refuse a result without it."""
    if not value:
        raise InputError(f"This result has no {lack}. {remedy}")
    return value


def fitted(model: Any, attribute: str, example: str) -> Any:
    """Return an attribute of an estimator, or refuse one that is unfitted or of another kind."""
    if not hasattr(model, attribute):
        raise InputError(
            f"This {type(model).__name__} has no {attribute}. Give a result, or a fitted {example}."
        )
    return getattr(model, attribute)


def pictured(result: Result) -> tuple[Json, list[Json]]:
    """Return a result's pictures, and the clusters that they refer to by place."""
    pictures, by_id = result.pictures(), {cluster["id"]: cluster for cluster in result.clusters}
    return pictures, [by_id[at] for at in pictures["ids"]]


def numbered(sizes: Sequence[float] | Array) -> list[Json]:
    """Return an estimator's clusters in the form of a result's. They have no names."""
    return [{"id": at, "name": "", "size": size} for at, size in enumerate(sizes)]


@dataclass(frozen=True)
class Fit:
    """A fitted clusterer, and rows that it has labelled."""

    model: Any
    rows: Rows
    labels: Blocks[Labels]
    k: int

    @staticmethod
    def of(model: Any, X: Any) -> Fit:
        fitted(model, "predict", "KMeans")
        k = getattr(model, "n_clusters_", 0) or len(fitted(model, "cluster_centers_", "KMeans"))
        if X is None:
            raise InputError("An estimator does not keep its rows. Pass them too, as X.")
        rows = as_rows(X)
        labels = aligned(model.predict(X), rows.sizes, "labels").map(np.asarray, np.int32)
        return Fit(model, rows, labels.hold(), k)

    @property
    def names(self) -> list[str]:
        """The name of each feature."""
        unnamed = (f"feature {at}" for at in range(self.rows.columns))
        return [*map(str, getattr(self.model, "feature_names_in_", unnamed))]

    @cached_property
    def scene(self) -> Scene:
        """The centres, and a sample that holds every cluster."""
        metric = "cosine" if getattr(self.model, "metric", None) == "cosine" else "euclidean"
        means, sizes = centres_of(self.rows, self.labels, self.k, metric)
        centres = getattr(self.model, "cluster_centers_", means).astype(self.rows.dtype)
        sample = sample_clusters(self.rows, self.labels, sizes, _SAMPLE_ROWS, seed=0)
        return Scene(sample.matrix, sample.labels, centres, sizes, metric, self._predict)

    def _predict(self, matrix: Array) -> Array:
        if not hasattr(self.model, "feature_names_in_"):
            return np.asarray(self.model.predict(matrix))
        import pandas as pd

        return np.asarray(self.model.predict(pd.DataFrame(matrix, columns=self.names)))
