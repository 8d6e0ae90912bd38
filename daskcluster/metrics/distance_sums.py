"""The summed distance from query rows to each group of a fixed set of reference rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from daskcluster.engine.rows import Matrix, row_slice
from daskcluster.kernels.silhouette import add_distances
from daskcluster.metrics.dispersion import block_sums, membership
from daskcluster.metrics.distances import (
    ROUNDING,
    Floats,
    dense,
    inverse_norms,
    metric_options,
    pairwise,
    product,
    squared_norms,
)
from daskcluster.metrics.labels import Labels

_TILE_ROWS = 512
_TILE_SUMS = 2**19
_FLOAT32_FROM_ROWS = 2_000  # Fewer take milliseconds in float64.
# A squared distance under this share of the query's squared length has lost too many digits.
_TRUSTED_SHARE = {np.dtype(np.float32): 1e-3, np.dtype(np.float64): 1e-6}


class References(Protocol):
    def sums(self, queries: Matrix) -> Floats:
        """Return groups x queries: the weighted sums of distances."""


def query_tiles(count: int, groups: int) -> Iterator[slice]:
    """Cut `count` queries so that a tile's sums stay small for any number of groups."""
    step = int(np.clip(_TILE_SUMS // groups, 16, _TILE_ROWS))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def references_of(
    matrix: Matrix, groups: Labels, weights: Floats, count: int, metric: str, options: Any
) -> References:
    """Prepare rows that each belong to one of `count` groups."""
    if metric == "cosine":
        return CosineReferences.of(*block_sums(matrix, groups, weights, count, True))
    if metric == "euclidean" and not sp.issparse(matrix):
        return _EuclideanReferences.of(matrix, groups, weights, count)
    members = membership(groups, weights, count).tocsc()
    return _AnyReferences(matrix, members, metric, metric_options(matrix, metric) | options)


class CosineReferences(NamedTuple):
    """Cosine distance is linear in the unit rows, so their sum stands for a whole group."""

    directions: Matrix  # columns x groups
    weights: Floats

    @staticmethod
    def of(unit_sums: Matrix, weights: Floats) -> CosineReferences:
        by_column = unit_sums.T.tocsr() if sp.issparse(unit_sums) else unit_sums.T.copy()
        return CosineReferences(by_column, weights)

    def sums(self, queries: Matrix) -> Floats:
        factors, weights = inverse_norms(queries), self.weights[:, None]
        sums: Floats = weights - product(queries, self.directions).T * factors
        # A row of zeros is as far from one group as from any other, so it scores 0.
        sums[(sums < ROUNDING * weights) | (factors == 0)] = 0
        return sums


class PrecomputedReferences(NamedTuple):
    """For queries that are already rows of distances."""

    members: Matrix

    def sums(self, queries: Matrix) -> Floats:
        return dense(self.members @ queries.T)


class _EuclideanReferences(NamedTuple):
    """One matrix product gives squared distances: (r, r², 1) . (-2q, 1, q²)."""

    matrix: Matrix
    extended: NDArray[Any]
    origin: Floats
    scale: float
    groups: Labels
    weights: Floats
    group_count: int

    @staticmethod
    def of(matrix: Matrix, groups: Labels, weights: Floats, count: int) -> _EuclideanReferences:
        # Centring spares digits, and scaling keeps squares inside float32's range.
        origin = np.median(matrix[:: len(matrix) // 64 + 1], axis=0).astype(np.float64)
        scale = float(max((matrix.max(axis=0) - origin).max(), (origin - matrix.min(axis=0)).max()))
        scale = 2.0 ** np.frexp(scale)[1]
        dtype = np.dtype(np.float32 if len(matrix) >= _FLOAT32_FROM_ROWS else np.float64)
        extended = np.empty((len(matrix), matrix.shape[1] + 2), dtype)
        for tile in query_tiles(len(matrix), 1):
            extended[tile, :-2] = (matrix[tile] - origin) / scale
        extended[:, -2], extended[:, -1] = squared_norms(extended[:, :-2]), 1
        return _EuclideanReferences(matrix, extended, origin, scale, groups, weights, count)

    def sums(self, queries: Matrix) -> Floats:
        dtype = self.extended.dtype
        extended = np.empty((self.extended.shape[1], len(queries)), dtype)
        with np.errstate(over="ignore", invalid="ignore"):  # The kernel measures those again.
            centred = (queries - self.origin) / self.scale
            extended[:-2], extended[-2], extended[-1] = -2 * centred.T, 1, squared_norms(centred)
            floors = extended[-1] * _TRUSTED_SHARE[dtype] + 1e-30
            sums = np.zeros((self.group_count, len(queries)))
            buffer = np.empty((_TILE_ROWS, len(queries)), dtype)
            for tile in query_tiles(len(self.matrix), 1):
                squares = buffer[: tile.stop - tile.start]
                np.matmul(self.extended[tile], extended, out=squares)
                references = self.matrix[tile], self.groups[tile], self.weights[tile]
                add_distances(squares, floors, self.scale, queries, *references, sums)
        return sums


class _AnyReferences(NamedTuple):
    matrix: Matrix
    members: Matrix  # groups x rows, CSC
    metric: str
    options: dict[str, Any]

    def sums(self, queries: Matrix) -> Floats:
        count, step = self.matrix.shape[0], 4 * _TILE_ROWS
        sums = np.zeros((self.members.shape[0], queries.shape[0]))
        for start in range(0, count, step):
            tile = row_slice(self.matrix, start, min(start + step, count))
            distances = pairwise(tile, queries, self.metric, self.options)
            sums += self.members[:, start : start + step] @ distances
        return sums
