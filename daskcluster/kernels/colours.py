"""Colours as codes, 0xRRGGBB, and the distinct ones among many, without sorting or hashing.

`present` has a bit for every possible code, and `before` the number of set bits below each word of
it. A code's position among the distinct codes is then one population count away.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from daskcluster.kernels.bits import count_bits, lowest_bit, without_lowest_bit
from daskcluster.kernels.jit import inlined, kernel

type Codes = NDArray[np.uint32]
type Words = NDArray[np.uint64]

NO_COLOUR = 1 << 24  # The 64 codes from here stand for pixels without a colour.
MISSING, OUT_OF_RANGE, TRANSPARENT = range(NO_COLOUR, NO_COLOUR + 3)
WORDS = NO_COLOUR // 64 + 1


@kernel
def pack_bytes(red: NDArray[Any], green: NDArray[Any], blue: NDArray[Any], codes: Codes) -> None:
    """Write the codes of 8-bit channels."""
    for at in range(len(codes)):
        codes[at] = np.uint32(red[at]) << 16 | np.uint32(green[at]) << 8 | np.uint32(blue[at])


@kernel
def pack_floats(
    red: NDArray[Any], green: NDArray[Any], blue: NDArray[Any], full: float, codes: Codes
) -> None:
    """Write the codes of channels that run from 0 to `full`, rounded to 8 bits."""
    scale = 255 / full
    for at in range(len(codes)):
        r, g, b = red[at] * scale + 0.5, green[at] * scale + 0.5, blue[at] * scale + 0.5
        inside = (r >= 0) & (r < 256) & (g >= 0) & (g < 256) & (b >= 0) & (b < 256)
        missing = (r != r) | (g != g) | (b != b)
        code = np.int32(r) << 16 | np.int32(g) << 8 | np.int32(b)
        codes[at] = code if inside else MISSING if missing else OUT_OF_RANGE


@kernel
def unpack(codes: Codes, rgb: NDArray[np.float32]) -> None:
    """Write each code's three channels."""
    for at, code in enumerate(codes):
        rgb[at, 0], rgb[at, 1], rgb[at, 2] = code >> 16, code >> 8 & 255, code & 255


@kernel
def mark_present(codes: Codes, present: Words, before: Codes, distinct: Codes) -> int:
    """Fill in `present`, which starts at zero, `before` and `distinct`. Return how many differ."""
    for code in codes:
        present[code >> np.uint64(6)] |= np.uint64(1) << (code & np.uint64(63))
    count = np.uint64(0)
    for at in range(len(present)):
        word = present[at]
        if word:
            before[at] = count
        while word:
            distinct[count] = 64 * at + np.int64(lowest_bit(word))
            count += np.uint64(1)
            word = without_lowest_bit(word)
    return int(count)


@inlined
def _position(code: Any, present: Words, before: Codes) -> Any:
    at, below = code >> np.uint64(6), (np.uint64(1) << (code & np.uint64(63))) - np.uint64(1)
    return before[at] + count_bits(present[at] & below)


@kernel
def add_counts(codes: Codes, present: Words, before: Codes, counts: NDArray[np.int64]) -> None:
    """Count each code at its position."""
    for code in codes:
        counts[_position(code, present, before)] += 1


@kernel
def fill_positions(codes: Codes, present: Words, before: Codes, positions: Codes) -> None:
    """Write each code's position."""
    for at in range(len(codes)):
        positions[at] = _position(codes[at], present, before)


@kernel
def gather(values: NDArray[Any], positions: Codes, out: NDArray[Any]) -> None:
    """Write `values[positions]`. NumPy would first widen the positions to 64 bits."""
    for at in range(len(positions)):
        out[at] = values[positions[at]]


@kernel
def pool_cells(
    codes: Codes,
    bits: int,
    points: NDArray[np.float32],
    weights: NDArray[np.float64],
    slots: NDArray[np.int32],
    sums: NDArray[np.float64],
) -> int:
    """Add up the colours that share the first `bits` of each channel. Return how many cells do.

    `slots` has an entry for every cell, and starts at -1. `sums` gets a row for each cell in use:
    its weighted sum of points, then its weight.
    """
    count, drop, mask = 0, 8 - bits, (1 << bits) - 1
    for at in range(len(codes)):
        code = np.int64(codes[at]) >> drop
        cell = np.uint64((code >> 16) << 2 * bits | (code >> 8 & mask) << bits | code & mask)
        if slots[cell] < 0:
            slots[cell], count = count, count + 1
        slot = np.uint64(slots[cell])
        for axis in range(3):
            sums[slot, axis] += weights[at] * points[at, axis]
        sums[slot, 3] += weights[at]
    return count
