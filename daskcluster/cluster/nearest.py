"""Labels rows with centres that are already fitted."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from daskcluster.cluster.block_kernel import (
    Assignment,
    Centres,
    Labelled,
    Metric,
    Model,
    kernel_for,
)
from daskcluster.cluster.panels import squared_distances, to_panels
from daskcluster.engine.inputs import as_matrix
from daskcluster.engine.rows import Matrix
from daskcluster.errors import InputError
from daskcluster.kernels.assign import Floats
from daskcluster.metrics.distances import squared_norms, unit_rows


def nearest_centres(block: Matrix, centres: Centres, metric: Metric = "euclidean") -> Assignment:
    """Return each row's nearest centre, and its Euclidean distance or 1 - cosine.

    On the rows of a fit, these are exactly the fit's labels. Cosine centres have length 1.
    """
    labels, distances = Labeller(centres, metric).measure(as_matrix(block))
    return labels, distances.astype(np.float32, copy=False)


class Labeller:
    """Finds rows' nearest centres, which it lays out only once for all blocks."""

    def __init__(self, centres: Centres, metric: Metric = "euclidean") -> None:
        self.centres, self.metric = centres, metric
        self._models: dict[tuple[bool, np.dtype[Any]], Model] = {}

    def label(self, block: Matrix) -> NDArray[np.int32]:
        """Return the labels alone."""
        return kernel_for(sp.issparse(block)).nearest(block, self._model_for(block))

    def measure(self, block: Matrix) -> Labelled:
        """Return the labels, and distances at the kernel's full precision."""
        return kernel_for(sp.issparse(block)).label(block, None, self._model_for(block))

    def _model_for(self, block: Matrix) -> Model:
        if block.shape[1] != self.centres.shape[1]:
            raise InputError(
                f"The rows have {block.shape[1]:,} features and the centres have "
                f"{self.centres.shape[1]:,}. Give the features that were fitted."
            )
        sparse, dtype = form = sp.issparse(block), block.dtype
        if form not in self._models:
            centres = np.ascontiguousarray(self.centres, dtype=dtype)
            self._models[form] = kernel_for(sparse).prepare(centres, self.metric)
        return self._models[form]


def centre_distances(block: Matrix, centres: Centres, metric: Metric) -> Floats:
    """Return each row's Euclidean distance, or 1 - cosine, to every centre."""
    centres = centres.astype(block.dtype, copy=False)
    if metric == "cosine":
        return np.asarray(np.clip(1 - unit_rows(block) @ centres.T, 0, 2))
    if sp.issparse(block):
        products = block.astype(np.float64) @ centres.T
        squares = squared_norms(block)[:, None] + squared_norms(centres) - 2 * products
        return np.asarray(np.sqrt(np.maximum(squares, 0)), dtype=block.dtype)
    squares = squared_distances(block, np.arange(len(block)), to_panels(centres))
    return np.asarray(np.sqrt(squares, out=squares)[:, : len(centres)])
