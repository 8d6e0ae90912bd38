"""Counts and weights of terms. Document `r` is the tokens `ids[offsets[r]:offsets[r + 1]]`."""

import math

import numpy as np
from numpy.typing import NDArray

from daskcluster.kernels.bits import lowest_bit, without_lowest_bit
from daskcluster.kernels.jit import kernel

_ONE = np.uint64(1)


@kernel
def relabel_tokens(
    ids: NDArray[np.int32],
    offsets: NDArray[np.int64],
    new_id_of: NDArray[np.int32],
    new_ids: NDArray[np.int32],
    new_offsets: NDArray[np.int64],
) -> None:
    """Write `new_id_of[id]` for each token, leaving out those for which it is negative."""
    kept = 0
    for row in range(len(offsets) - 1):
        new_offsets[row] = kept
        for token in range(offsets[row], offsets[row + 1]):
            new_id = new_id_of[np.uint32(ids[np.uint64(token)])]
            new_ids[np.uint64(kept)] = new_id
            kept += new_id >= 0
    new_offsets[len(offsets) - 1] = kept


@kernel
def count_terms(
    ids: NDArray[np.int32], offsets: NDArray[np.int64], counts: NDArray[np.int64]
) -> None:
    """Fill `counts` (terms, 3), given as zeros: documents, occurrences, last document plus one."""
    for row in range(1, len(offsets)):
        for token in range(offsets[row - 1], offsets[row]):
            term = np.uint32(ids[np.uint64(token)])
            counts[term, 0] += counts[term, 2] != row
            counts[term, 1] += 1
            counts[term, 2] = row


@kernel
def weigh_rows(
    ids: NDArray[np.int32],
    offsets: NDArray[np.int64],
    idf: NDArray[np.float64],
    binary: bool,
    sublinear: bool,
    norm: int,
    counts: NDArray[np.int32],
    bits: NDArray[np.uint64],
    weights: NDArray[np.float64],
    data: NDArray[np.floating],
    indptr: NDArray[np.int64],
) -> None:
    """Write TF-IDF rows, with sorted columns, to `data` and `indptr`, and over `ids`.

    `norm` is 1, 2 or 0 for none. Scratch: `counts` (columns) and `bits` (3, columns / 64 + 1) are
    zeros, and `weights` is as long as the longest row. `bits` is a tree in which each bit stands
    for a word of the level below, so walking it yields a row's columns in order without a sort.
    """
    stored = 0
    for row in range(len(offsets) - 1):
        indptr[row] = first = stored
        for token in range(offsets[row], offsets[row + 1]):
            column = np.uint32(ids[np.uint64(token)])
            counts[column] += 1
            bits[0, np.uint64(column >> 6)] |= _ONE << np.uint64(column & 63)
            bits[1, np.uint64(column >> 12)] |= _ONE << np.uint64(column >> 6 & 63)
            bits[2, np.uint64(column >> 18)] |= _ONE << np.uint64(column >> 12 & 63)
        for top in range((len(idf) >> 18) + 1):
            branches, bits[2, top] = bits[2, top], 0
            while branches:
                branch = top << 6 | lowest_bit(branches)
                branches = without_lowest_bit(branches)
                twigs, bits[1, np.uint64(branch)] = bits[1, np.uint64(branch)], 0
                while twigs:
                    twig = branch << 6 | lowest_bit(twigs)
                    twigs = without_lowest_bit(twigs)
                    leaves, bits[0, np.uint64(twig)] = bits[0, np.uint64(twig)], 0
                    while leaves:
                        ids[np.uint64(stored)] = twig << 6 | lowest_bit(leaves)
                        leaves = without_lowest_bit(leaves)
                        stored += 1
        total = 0.0
        for entry in range(stored - first):
            column = np.uint32(ids[np.uint64(first + entry)])
            count = 1 if binary else counts[column]
            counts[column] = 0
            frequency = 1.0 + math.log(count) if sublinear and count > 1 else float(count)
            weights[np.uint64(entry)] = weight = frequency * idf[column]
            total += weight * weight if norm == 2 else weight
        length = math.sqrt(total) if norm == 2 else total if norm == 1 else 1.0
        for entry in range(stored - first):
            data[np.uint64(first + entry)] = weights[np.uint64(entry)] / length
    indptr[len(offsets) - 1] = stored
