"""Keeps BLAS on one thread while our own threads run."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_users = 0
_limits: dict[bool, Any] = {}


@cache
def _libraries(scipy_loaded: bool) -> Any:
    """Finding the libraries takes milliseconds; SciPy's BLAS is a second one, loaded later."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS until the last thread leaves. Also a decorator.

    Its threads would fight Dask's, and their number would change the rounding of results.
    """
    global _users
    scipy_loaded = "scipy.linalg" in sys.modules
    with _lock:
        _users += 1
        if scipy_loaded not in _limits:
            _limits[scipy_loaded] = _libraries(scipy_loaded).limit(limits=1)
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            while not _users and _limits:
                _limits.popitem()[1].restore_original_limits()
