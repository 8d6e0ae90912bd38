"""The one place that sets numba's options."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from llvmlite import binding

# Lets sums vectorise while NaN and infinity keep their meaning, which fastmath=True would not.
_REORDERED_SUMS = {"reassoc", "contract", "nsz"}

_CONFIGURED_FEATURES = numba.config.CPU_FEATURES  # "" for a generic CPU; None if unset.
CPU_FEATURES: str = (
    binding.get_host_cpu_features().flatten()
    if _CONFIGURED_FEATURES is None
    else _CONFIGURED_FEATURES
)

_SOURCES = b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))
# numba updates a cache index without a lock. If hosts with different CPUs shared one index on a
# network file system, an entry could point to machine code for the other SIMD width.
_EDITION = hashlib.sha256(_SOURCES + CPU_FEATURES.encode()).hexdigest()[:8]


def _compile[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    # numba names its cache files after the function and checks only that function's own file. An
    # upgrade that changed a helper in another file would go on running the old code.
    function.__qualname__ += f"_{_EDITION}"
    options = {"nogil": True, "error_model": "numpy", "fastmath": _REORDERED_SUMS, **options}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Nowhere to write the cache: compile once per process.
        return cast(Function, numba.njit(**options)(function))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a serial kernel that releases the GIL, cached on disk.

    Hand Dask a plain function that calls the kernel: a pickled kernel loses its cache.
    """
    return _compile(function, no_cfunc_wrapper=True)


def bare_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """As `kernel`, for code that allocates nothing: its slices and calls count no references."""
    return _compile(function, no_cfunc_wrapper=True, _nrt=False)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a small helper of kernels, to be compiled into each caller."""
    return _compile(function, inline="always")
