"""Gives arrays aligned memory again after Dask has moved or spilled them.

Dask leaves an array wherever it lay in the bytes that it read. NumPy multiplies and adds up an
unaligned array by another route, which rounds differently.
"""

import copy
import pickle
from typing import Any

import numpy as np
import scipy.sparse as sp


def realigned(value: Any) -> Any:
    """Return an array, a CSR matrix or a tuple of them, with copies of the unaligned ones."""
    if isinstance(value, np.ndarray):
        return value if value.flags.aligned else value.copy("K")
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(realigned, value))
    if isinstance(value, sp.csr_matrix) and not value.data.flags.aligned:
        value = copy.copy(value)
        value.data = value.data.copy()
    return value


class StaysAligned(tuple[Any, ...]):
    """Values of any type that travel as one pickle, from which each array gets its own memory."""

    def __reduce__(self) -> tuple[Any, ...]:
        from distributed.protocol.pickle import dumps

        return from_pickle, (dumps(tuple(self)),)


def from_pickle(pickled: bytes) -> StaysAligned:
    """Return a pickled tuple in a form that may travel on."""
    return StaysAligned(pickle.loads(pickled))
