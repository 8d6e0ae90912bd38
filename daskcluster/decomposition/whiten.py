"""SciPy's `whiten`, for any input."""

import warnings
from typing import Any

import numpy as np
from dask.base import is_dask_collection

from daskcluster.decomposition.linear import scaled
from daskcluster.decomposition.moments import column_moments
from daskcluster.engine.inputs import as_dask_array, as_rows, map_like_input, plain_array


def whiten(obs: Any, check_finite: bool | None = None) -> Any:
    """Divide each column by its standard deviation, as `scipy.cluster.vq.whiten` does.

    A one-dimensional input is one column. NaN and infinity are found at no cost, so they are
    refused whatever `check_finite` says.
    """
    obs = as_dask_array(obs) if is_dask_collection(obs) else plain_array(obs)
    if np.ndim(obs) == 1:
        column = obs if is_dask_collection(obs) else np.asarray(obs)
        return whiten(column[:, None])[:, 0]
    moments = column_moments(as_rows(obs, hold=False, check=False))
    if moments.constant.any():
        message = "Some columns have standard deviation zero, and are left as they are."
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return map_like_input(obs, scaled, np.zeros_like(moments.mean), 1 / moments.scale)
