"""A uniform draw for each row that depends on nothing but the seed and the row's position."""

import numpy as np
from numpy.typing import NDArray

from daskcluster.kernels.jit import inlined, kernel


@inlined
def splitmix64(state: np.uint64) -> np.uint64:
    mixed = (state + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


@kernel
def fill_draws(seed: int, start: int, draws: NDArray[np.float64]) -> None:
    """Write a number in [0, 1) to `draws` for each row from global position `start`."""
    origin = splitmix64(np.uint64(seed)) + np.uint64(start)
    for row in range(len(draws)):
        draws[row] = (splitmix64(origin + np.uint64(row)) >> np.uint64(11)) * 2.0**-53
