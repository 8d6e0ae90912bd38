"""From UTF-8 to words: fold each character, put spaces between words, then find their edges."""

import numpy as np
from numpy.typing import NDArray

from daskcluster.kernels.bits import lowest_bit, match_mask, store_word, without_lowest_bit
from daskcluster.kernels.jit import inlined, kernel

# An alphabet has an entry for each code point: its kind in the top byte, then the length of its
# folded spelling, then up to six bytes of that spelling. Zero stands for "not looked up yet".
SEPARATOR, LETTER, MARK, UNSPACED = 1, 2, 3, 4
KIND_SHIFT, LENGTH_SHIFT, LONGEST_SPELLING = 56, 48, 6
MOST_GROWTH = 7  # Bytes written for each byte read: bigrams repeat a spelling and add a space.

_SPACE = 32
_REPLACEMENT_CHARACTER = np.int64(0xFFFD)


@inlined
def _decode(data: NDArray[np.uint8], position: int, end: int) -> tuple[np.int64, int]:
    """Return the code point at `position` and its width; a bad byte is one U+FFFD."""
    lead = np.int64(data[np.uint64(position)])
    if lead < 0x80:
        return lead, 1
    second = np.int64(data[np.uint64(position + 1)]) ^ 0x80
    if lead < 0xE0:
        if lead >= 0xC2 and second < 64 and position + 2 <= end:
            return (lead & 31) << 6 | second, 2
        return _REPLACEMENT_CHARACTER, 1
    third = np.int64(data[np.uint64(position + 2)]) ^ 0x80
    if lead < 0xF0:
        point = (lead & 15) << 12 | second << 6 | third
        if second | third < 64 and point >= 0x800 and position + 3 <= end:
            return point, 3
        return _REPLACEMENT_CHARACTER, 1
    fourth = np.int64(data[np.uint64(position + 3)]) ^ 0x80
    point = (lead & 15) << 18 | second << 12 | third << 6 | fourth
    if second | third | fourth < 64 and 0x10000 <= point < 0x110000 and position + 4 <= end:
        return point, 4
    return _REPLACEMENT_CHARACTER, 1


@kernel
def fold_text(
    data: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    alphabet: NDArray[np.int64],
    lowercase: bool,
    folded: NDArray[np.uint8],
    folded_offsets: NDArray[np.int64],
    missing: NDArray[np.int32],
) -> int:
    """Write each document to `folded` as words and spaces, with bigrams for unspaced scripts.

    Returns how many code points it put in `missing` because `alphabet` lacks them. Unless that is
    none, the output is void.
    """
    written = unknown = 0
    to_lower = 32 if lowercase else 0
    for row in range(len(offsets) - 1):
        folded_offsets[row] = written
        position, end = offsets[row], offsets[row + 1]
        highest = np.uint8(0)
        for step in range(end - position):  # Nearly free, as it vectorises; it serves if ASCII.
            byte = data[np.uint64(position + step)]
            highest = max(highest, byte)
            letter = np.uint8((byte | 32) - 97) < 26
            kept = np.uint8(byte) if (np.uint8(byte - 48) < 10) | (byte == 95) else np.uint8(_SPACE)
            folded[np.uint64(written + step)] = np.uint8(byte | to_lower) if letter else kept
        if highest < 0x80:
            written += end - position
            position = end
        previous, character_start, paired = SEPARATOR, 0, False
        while position < end:
            point, width = _decode(data, position, end)
            position += width
            entry = alphabet[np.uint64(point)]
            kind = entry >> KIND_SHIFT
            if kind == UNSPACED:
                if previous != UNSPACED or paired:
                    folded[written] = _SPACE
                    written += 1
                if previous == UNSPACED and paired:
                    for source in range(character_start, written - 1):
                        folded[np.uint64(written)] = folded[np.uint64(source)]
                        written += 1
                paired, character_start = previous == UNSPACED, written
            elif kind == MARK:
                if previous == SEPARATOR:
                    continue
                kind = previous
            elif kind == 0:
                missing[unknown] = point
                unknown += 1
            elif previous == UNSPACED:
                folded[written] = _SPACE
                written += 1
            store_word(folded, written, entry)
            written += entry >> LENGTH_SHIFT & 7
            previous = kind
        folded[written] = _SPACE
        written += 1
    folded_offsets[len(offsets) - 1] = written
    return unknown


@kernel
def find_words(folded: NDArray[np.uint8], size: int, edges: NDArray[np.int64]) -> int:
    """Write the words' starts to `edges[0]` and ends to `edges[1]`, and return their number.

    `folded` has a space as the last of its `size` bytes, and spaces as padding.
    """
    found = 0
    space_before = np.uint64(1)
    for base in range(0, size, 64):
        spaces = match_mask(folded, base, _SPACE)
        changes = spaces ^ (spaces << np.uint64(1) | space_before)
        space_before = spaces >> np.uint64(63)
        while changes:
            edges[np.uint64(found & 1), np.uint64(found >> 1)] = base + lowest_bit(changes)
            found += 1
            changes = without_lowest_bit(changes)
    return found >> 1
