"""The fitted maps, applied to one block. Each keeps the block's float type."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from dask.base import is_dask_collection
from numpy.typing import NDArray

from daskcluster.decomposition.moments import Floats
from daskcluster.decomposition.svd import project
from daskcluster.engine.inputs import as_dask_array, as_matrix
from daskcluster.engine.rows import Matrix
from daskcluster.errors import InputError
from daskcluster.kernels.moments import fill_projected, fill_scaled

_FEW_AXES = 3
_TILE_VALUES = 2**16
_LEAST_TILE_ROWS = 256


def of_width(data: Any, columns: int) -> Any:
    """Return the input of an inverse map, or refuse it if it has another number of columns."""
    data = as_dask_array(data) if is_dask_collection(data) else as_matrix(data)
    if data.shape[1:] != (columns,):
        raise InputError(
            f"The input has shape {data.shape}. Give rows of {columns} columns, "
            "as transform returns them."
        )
    return data


def scaled(block: Matrix, origin: Floats, factor: Floats) -> Matrix:
    """Return `(block - origin) * factor`. A sparse block is only multiplied."""
    if sp.issparse(block):
        result = block.copy()
        result.data *= factor[block.indices]
        return result
    result = np.empty_like(block)
    fill_scaled(block, origin, factor, result)
    return result


def projected(block: Matrix, mean: Floats, axes: Floats) -> NDArray[Any]:
    """Return `(block - mean) @ axes.T`, without a centred copy of the block."""
    if sp.issparse(block):
        return np.asarray(project(block, axes) - axes @ mean, dtype=block.dtype)
    count, columns = block.shape
    result = np.empty((count, len(axes)), block.dtype)
    if len(axes) <= _FEW_AXES:
        fill_projected(block, mean, np.ascontiguousarray(axes, np.float64), result)
        return result
    height = max(_LEAST_TILE_ROWS, _TILE_VALUES // columns)
    buffer, ones = np.empty((min(height, count), columns), block.dtype), np.ones(columns)
    matrix = np.ascontiguousarray(axes.T, dtype=block.dtype)
    for start in range(0, count, height):
        rows = block[start : start + height]
        # Centring comes first: a large offset would swamp the product's digits.
        fill_scaled(rows, mean, ones, buffer[: len(rows)])
        np.matmul(buffer[: len(rows)], matrix, out=result[start : start + height])
    return result


def restored(block: NDArray[Any], mean: Floats, axes: Floats) -> NDArray[Any]:
    """Return `block @ axes + mean`."""
    result: NDArray[Any] = block @ axes.astype(block.dtype)
    result += mean
    return result
