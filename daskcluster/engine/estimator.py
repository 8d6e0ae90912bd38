"""What scikit-learn expects of an estimator's input, for Dask collections too."""

from typing import Any

import numpy as np
from dask.base import is_dask_collection
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from daskcluster.engine.inputs import plain_array


def validated(estimator: Any, data: Any, *, reset: bool, sparse: bool = True) -> Any:
    """Record (`reset`) or compare the number and names of features, and return the input.

    Finiteness is left to `as_rows` and `map_like_input`, which check it on all cores.
    """
    if not reset:
        check_is_fitted(estimator)
    if not is_dask_collection(data):
        return validate_data(
            estimator,
            plain_array(data),
            reset=reset,
            accept_sparse="csr" if sparse else False,
            dtype=[np.float64, np.float32],
            ensure_all_finite=False,
        )
    layout = data._meta if hasattr(data, "columns") else np.empty((0, *data.shape[1:]))
    validate_data(estimator, layout, reset=reset, skip_check_array=True)
    return data


def seed_from(random_state: Any) -> int:
    """Return the integer seed that a scikit-learn `random_state` stands for."""
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))
