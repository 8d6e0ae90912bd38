"""An exact hash table of byte strings. String `i` of `data` is `data[starts[i]:ends[i]]`.

Every byte buffer ends in `PADDING` spare bytes. Unsigned subscripts spare numba's test for
negative ones, here and in the other text kernels.
"""

import numpy as np
from numpy.typing import NDArray

from daskcluster.kernels.bits import (
    PADDING,
    folded_product,
    load_prefix,
    load_word,
    prefetch,
    store_word,
)
from daskcluster.kernels.jit import inlined, kernel

_ODD = np.uint64(0x9E3779B97F4A7C15)
_ONE = np.uint64(1)
_AHEAD = 24  # Strings between asking for a slot and reading it.
_BYTES_IN_SLOT = 11
_MASKS = (np.tri(17, 16, -1, np.uint8) * 255).view(np.uint64)  # Row n keeps the first n bytes.


@inlined
def _opening(data: NDArray[np.uint8], start: int, length: int) -> tuple[np.uint64, np.uint64]:
    """Return a string's first sixteen bytes, filled up with zeros."""
    kept = np.uint64(min(length, 16))
    return load_word(data, start) & _MASKS[kept, 0], load_word(data, start + 8) & _MASKS[kept, 1]


@kernel
def hash_strings(
    data: NDArray[np.uint8],
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    seed: int,
    hashes: NDArray[np.uint32],
) -> None:
    """Write a hash of each string to `hashes`."""
    head_key = np.uint64(seed)
    tail_key = head_key * _ODD
    for index in range(len(hashes)):
        start = starts[index]
        length = ends[index] - start
        head, tail = _opening(data, start, length)
        mixed = folded_product(head ^ head_key, tail ^ tail_key)
        done = 16
        while done < length:
            mixed = folded_product(mixed ^ load_prefix(data, start + done, length - done), _ODD)
            done += 8
        hashes[index] = folded_product(mixed ^ np.uint64(length), _ODD)


@kernel
def number_strings(
    data: NDArray[np.uint8],
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    hashes: NDArray[np.uint32],
    ids: NDArray[np.int32],
    slots: NDArray[np.uint64],
    pool: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    count: int,
    add: bool,
) -> tuple[int, int]:
    """Write each string's id to `ids`. A new one is added if `add`, and otherwise gets -1.

    The table holds `count` strings in `pool` and `offsets`. `slots` is a power of two of pairs,
    zero if free: eight bytes of a string, then three more, its length up to 255, and its id plus
    one. Most words fit there whole. Returns the strings done, too few if the table filled up,
    and the new count.
    """
    last_slot = np.uint64(len(slots) - 2)
    for position in range(len(ids)):
        ahead = np.uint64(min(position + _AHEAD, len(ids) - 1))
        prefetch(slots, np.int64(hashes[ahead] & last_slot))
        index = np.uint64(position)
        start = starts[index]
        length = ends[index] - start
        head, tail = _opening(data, start, length)
        tag = tail << np.uint64(40) | np.uint64(min(length, 255)) << np.uint64(32)
        slot = hashes[index] & last_slot
        while True:
            entry = slots[slot + _ONE]
            found = np.int64(np.uint32(entry)) - 1
            if not (slots[slot] ^ head | (entry ^ tag) >> np.uint64(32)):
                if length <= _BYTES_IN_SLOT:
                    break
                stored, done = offsets[np.uint64(found)], 8
                differs = np.uint64(offsets[np.uint64(found + 1)] - stored - length)
                while done < length and not differs:
                    differs = load_prefix(data, start + done, length - done)
                    differs ^= load_prefix(pool, stored + done, length - done)
                    done += 8
                if not differs:
                    break
            if found < 0:
                break
            slot = (slot + np.uint64(2)) & last_slot
        if found < 0 and add:
            stored = offsets[count]
            if count + 1 == len(offsets) or stored + length + PADDING > len(pool):
                return position, count
            for done in range(0, length, 8):
                store_word(pool, stored + done, load_word(data, start + done))
            found = np.int64(count)
            count += 1
            slots[slot], slots[slot + _ONE] = head, tag | np.uint64(count)
            offsets[count] = stored + length
        ids[index] = found
    return len(ids), count
