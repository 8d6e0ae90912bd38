"""Arrays of strings, and a table that numbers them exactly.

Arrow's own conversions from Python and NumPy import pandas, so these go through buffers.
"""

import secrets
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from daskcluster.kernels.bits import PADDING
from daskcluster.kernels.strings import hash_strings, number_strings

type Strings = Any  # An Arrow large_string array with no nulls.

_SLOTS_PER_STRING = 2
_COMMON_SEED = 0x2545F4914F6CDD1D


def strings_of(values: Iterable[str]) -> Strings:
    """Return Python strings as Arrow's."""
    encoded = [value.encode(errors="replace") for value in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    return _from_buffers(b"".join(encoded), offsets)


def _from_buffers(data: Any, offsets: NDArray[np.int64]) -> Strings:
    buffers = pa.py_buffer(offsets), pa.py_buffer(data)
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, *buffers)


def buffers_of(strings: Any) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Return views of the bytes and the offsets of a large_string or large_binary array."""
    if not len(strings):
        return np.empty(0, np.uint8), np.zeros(1, np.int64)
    _, offsets, data = strings.buffers()
    return (
        np.frombuffer(data or b"", np.uint8),
        np.frombuffer(offsets, np.int64, len(strings) + 1, strings.offset * 8),
    )


def padded(
    data: NDArray[np.uint8], offsets: NDArray[np.int64]
) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Return a copy of the bytes that `offsets` span, as kernels need it, and offsets into it."""
    first, last = offsets[0], offsets[-1]
    return np.concatenate([data[first:last], np.zeros(PADDING, np.uint8)]), offsets - first


def numbers_of(array: Any) -> NDArray[Any]:
    """Return Arrow numbers or booleans without nulls as NumPy's."""
    if pa.types.is_boolean(array.type):
        return np.from_dlpack(array.cast(pa.uint8())).view(np.bool_)
    return np.from_dlpack(array)


def taken(strings: Strings, indices: NDArray[np.integer]) -> Strings:
    """Return the strings at `indices`."""
    buffer = pa.py_buffer(np.ascontiguousarray(indices, np.int64))
    return strings.take(pa.Array.from_buffers(pa.int64(), len(indices), [None, buffer]))


def hashes_of(strings: Strings) -> NDArray[np.uint32]:
    """Return a hash of each string that every process agrees on."""
    hashes = np.empty(len(strings), np.uint32)
    data, offsets = padded(*buffers_of(strings))
    hash_strings(data, offsets[:-1], offsets[1:], _COMMON_SEED, hashes)
    return hashes


class StringTable:
    """Numbers distinct byte strings from 0 in order of first sight, comparing all their bytes."""

    def __init__(self, capacity: int = 1024) -> None:
        self.count = 0
        self._seed = secrets.randbits(63)  # So that no text can be written to collide.
        self._allocate(capacity, 16 * capacity)

    @staticmethod
    def of(strings: Strings) -> StringTable:
        """Return a table in which distinct `strings` are numbered by their positions."""
        table = StringTable(len(strings))
        table.add(strings)
        return table

    def add(self, strings: Strings) -> NDArray[np.int32]:
        """Return the strings' ids, numbering the new ones."""
        data, offsets = padded(*buffers_of(strings))
        return self.number(data, offsets[:-1], offsets[1:])

    def find(self, strings: Strings) -> NDArray[np.int32]:
        """Return the strings' ids, or -1. Threads may do this at the same time."""
        data, offsets = padded(*buffers_of(strings))
        return self.number(data, offsets[:-1], offsets[1:], add=False)

    def number(
        self,
        data: NDArray[np.uint8],
        starts: NDArray[np.int64],
        ends: NDArray[np.int64],
        add: bool = True,
    ) -> NDArray[np.int32]:
        """Return the id of each `data[start:end]`. `data` ends in `PADDING` spare bytes."""
        ids, hashes = np.empty(len(starts), np.int32), np.empty(len(starts), np.uint32)
        hash_strings(data, starts, ends, self._seed, hashes)
        done = 0
        while True:
            table = self._slots, self._pool, self._offsets, self.count
            more, self.count = number_strings(
                data, starts[done:], ends[done:], hashes[done:], ids[done:], *table, add
            )
            done += more
            if done == len(ids):
                return ids
            self._grow(int(ends[done] - starts[done]))

    def contents(self) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
        """Return copies of the bytes and the offsets of the strings, in order of id."""
        offsets = self._offsets[: self.count + 1].copy()
        return self._pool[: offsets[-1]].copy(), offsets

    def strings(self) -> Strings:
        """Return the strings, which must be UTF-8, in order of id."""
        return _from_buffers(*self.contents())

    def _allocate(self, capacity: int, size: int) -> None:
        capacity = 1 << capacity.bit_length()
        self._slots = np.zeros(2 * _SLOTS_PER_STRING * capacity, np.uint64)
        self._offsets = np.zeros(capacity + 1, np.int64)
        self._pool = np.empty(size + PADDING, np.uint8)

    def _grow(self, next_length: int) -> None:
        pool, offsets = self._pool, self._offsets[: self.count + 1]
        self._allocate(3 * self.count, 5 * (int(offsets[-1]) + next_length))
        self.count = 0
        self.number(pool, offsets[:-1], offsets[1:])
