"""The steps of greedy k-means++. `errors` are squared distances to the nearest seed so far."""

import numpy as np
from numpy.typing import NDArray

from daskcluster.kernels.assign import Floats
from daskcluster.kernels.jit import bare_kernel

CHUNK = 128


@bare_kernel
def take_best(distances: Floats, weights: Floats, errors: Floats) -> int:
    """Return the candidate whose `distances` lower `errors` most, and lower them; -1 if none do."""
    zero = errors.dtype.type(0)
    best, most = -1, zero
    for candidate in range(len(distances)):
        gain = zero
        for row in range(len(errors)):
            saved = errors[row] - distances[candidate, row]
            gain += weights[row] * (saved if saved > zero else zero)
        if gain > most:
            best, most = candidate, gain
    if best >= 0:
        for row in range(len(errors)):
            distance = distances[np.uint64(best), row]
            errors[row] = distance if distance < errors[row] else errors[row]
    return best


@bare_kernel
def draw_by_error(
    weights: Floats,
    errors: Floats,
    uniforms: NDArray[np.float64],
    chunk_ends: NDArray[np.float64],
    drawn: NDArray[np.int64],
) -> None:
    """Write to `drawn` a row for each of `uniforms`, with odds of weight times error.

    `chunk_ends` is room for one running total for each `CHUNK` rows.
    """
    total = 0.0
    for chunk in range(len(chunk_ends)):
        some_weights = weights[chunk * CHUNK : (chunk + 1) * CHUNK]
        some_errors, subtotal = errors[chunk * CHUNK :], errors.dtype.type(0)
        for row in range(len(some_weights)):
            subtotal += some_weights[row] * some_errors[row]
        total += subtotal
        chunk_ends[chunk] = total
    for draw in range(len(drawn)):
        left, chunk = uniforms[draw] * total, 0
        for end in chunk_ends[:-1]:
            chunk += end <= left
        left -= chunk_ends[chunk - 1] if chunk else 0.0
        row = chunk * CHUNK
        while row + 1 < len(errors) and left >= weights[row] * errors[row]:
            left -= weights[row] * errors[row]
            row += 1
        drawn[draw] = row
