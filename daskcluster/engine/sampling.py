"""Samples that depend on the seed and the rows' positions, never on how rows are cut."""

import hashlib
import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from daskcluster.engine.rows import Matrix, Rows, stack
from daskcluster.kernels.sampling import fill_draws

type Stream = Literal[
    "examples",
    "far-rows",
    "fit-sample",
    "profiles",
    "restarts",
    "scaling",
    "silhouette",
    "silhouette-references",
    "verdict",
]


class Sample(NamedTuple):
    """Rows in random order, so that any prefix is a smaller sample with the same seed."""

    matrix: Matrix
    positions: NDArray[np.int64]
    weights: NDArray[np.float64] | None


def derive_seed(seed: int, stream: Stream) -> int:
    """Return the seed of a named random stream, independent of `seed` and of every other stream.

    Samples drawn with one seed are nested, so two purposes must not share one. Only the fit,
    which includes the choice of k and the initialisation, uses the user's `seed` directly.
    """
    return int.from_bytes(hashlib.sha256(f"{stream}:{seed}".encode()).digest()[:7])


def row_draws(seed: int, start: int, count: int) -> NDArray[np.float64]:
    """Return the draws in [0, 1) of `count` rows from global position `start`."""
    draws = np.empty(count)
    fill_draws(seed % 2**63, start, draws)
    return draws


def sample_rows(rows: Rows, size: int, seed: int) -> Sample:
    """Bring the `size` rows with the lowest draws to this process, or all if there are fewer."""
    # Eight deviations of slack: too few rows pass less than once in 1e15 samples.
    share = (size + 8 * math.sqrt(size) + 64) / max(rows.count, 1)
    parts = rows.blocks.map(_rows_drawn, rows.starts, rows.weights_or_none, seed, share).gather()
    matrices, positions, weights, draws = map(list, zip(*parts, strict=True))
    order = np.argsort(np.concatenate(draws), kind="stable")[:size]
    return Sample(
        stack(matrices)[order],
        np.concatenate(positions)[order],
        None if rows.weights is None else np.concatenate(weights)[order],
    )


def _rows_drawn(
    block: Matrix, start: int, weights: NDArray[np.float64] | None, seed: int, share: float
) -> tuple[Matrix, NDArray[np.int64], NDArray[np.float64] | None, NDArray[np.float64]]:
    draws = row_draws(seed, start, block.shape[0])
    taken = np.flatnonzero(draws < share)
    return block[taken], start + taken, None if weights is None else weights[taken], draws[taken]
