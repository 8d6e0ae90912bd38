"""SciPy's vector quantisation, for data in memory or in Dask."""

from typing import Any

import numpy as np
from dask.base import is_dask_collection
from numpy.typing import NDArray

from daskcluster.cluster.nearest import Labeller
from daskcluster.engine.inputs import as_matrix, map_like_input, require_finite
from daskcluster.engine.rows import Matrix
from daskcluster.errors import InputError


def vq(obs: Any, code_book: Any, check_finite: bool = True) -> tuple[Any, Any]:
    """Return the index of each observation's nearest code, and its Euclidean distance.

    Both arguments have a row for each point, or are 1-D for points of one feature. A Dask
    collection gives two lazy arrays. NaN and infinity are refused whatever `check_finite` says.
    """
    codes = require_finite(as_matrix(_as_columns(np.asarray(code_book))))
    if not len(codes):
        raise InputError("The code book is empty. Give at least one code.")
    pairs = map_like_input(_as_columns(obs), _coded, Labeller(codes))
    if is_dask_collection(pairs):
        return pairs["code"], pairs["distance"]
    return pairs["code"].copy(), pairs["distance"].copy()


def _as_columns(points: Any) -> Any:
    if is_dask_collection(points):
        return points.to_frame() if hasattr(points, "to_frame") else _one_column(points)
    is_vectors = hasattr(getattr(points, "type", None), "value_type")  # An Arrow list column.
    return points if is_vectors or np.ndim(points) != 1 else _one_column(np.asarray(points))


def _one_column(array: Any) -> Any:
    return array[:, None] if array.ndim == 1 else array


def _coded(block: Matrix, labeller: Labeller) -> NDArray[np.void]:
    dtype = np.result_type(block.dtype, labeller.centres.dtype)
    pairs = np.empty(block.shape[0], [("code", np.int32), ("distance", dtype)])
    pairs["code"], pairs["distance"] = labeller.measure(block.astype(dtype, copy=False))
    return pairs
