"""A sample's rows as points of few coordinates, in which trial clusterings are cheap."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from daskcluster.cluster.block_kernel import Metric
from daskcluster.decomposition.svd import project, randomized_svd
from daskcluster.engine.rows import Matrix, Rows
from daskcluster.kernels.sparse_products import Floats, Integers
from daskcluster.metrics.distances import dense, unit_rows

_EMBEDDING_COLUMNS = 65


class Space(NamedTuple):
    """Points to cluster by Euclidean distance."""

    points: Floats
    topical: bool  # Directions on singular vectors, of which k clusters need only the first few.

    def for_clusters(self, k: int) -> Floats:
        """Return the points in which to look for `k` clusters."""
        return unit_rows(self.points[:, : k + 1]) if self.topical else self.points

    def part(self, rows: slice) -> Space:
        return Space(self.points[rows], self.topical)


def distinct_ids(points: Floats) -> Integers:
    """Number the distinct rows: rows that differ all but surely differ in a random mix."""
    mix = np.random.default_rng(0).normal(size=points.shape[1])
    return np.unique((points * mix).sum(axis=1), return_inverse=True)[1]


def documents_of(matrix: Matrix, metric: Metric) -> Matrix | None:
    """Return sparse rows with their common terms damped, or None if they are not documents."""
    if not sp.issparse(matrix):
        return None
    from daskcluster.cluster.topics import as_documents

    return as_documents(matrix, metric)


def are_embeddings(matrix: Matrix, metric: Metric) -> bool:
    return metric == "cosine" and bool(matrix.shape[1] >= _EMBEDDING_COLUMNS)


def space_of(matrix: Matrix, metric: Metric, rank: int, seed: int) -> Space:
    """Place documents and embeddings by topic, and other rows as they lie."""
    if (documents := documents_of(matrix, metric)) is not None:
        return topic_space(documents, rank, seed)
    if are_embeddings(matrix, metric):
        return topic_space(unit_rows(matrix), rank, seed)
    return table_space(matrix, metric, rank, seed)


def topic_space(directions: Matrix, rank: int, seed: int) -> Space:
    """Return unit rows on at most `rank` singular vectors, the largest first."""
    return Space(unit_rows(_on_leading_axes(directions, rank, seed)), True)


def table_space(matrix: Matrix, metric: Metric, rank: int, seed: int) -> Space:
    """Return centred rows of order 1, on `rank` principal axes if they have more columns."""
    rows = unit_rows(matrix) if metric == "cosine" else matrix
    if sp.issparse(rows):
        rows = dense(rows) if rows.shape[1] <= rank else _on_leading_axes(rows, rank, seed)
    points = rows - rows[0]  # Exact for nearby numbers, so an offset leaves no trace.
    points /= max(points.max(), -points.min()) or 1
    points -= points.mean(axis=0, dtype=np.float64)
    return Space(points if points.shape[1] <= rank else _on_leading_axes(points, rank, seed), False)


def _on_leading_axes(rows: Matrix, rank: int, seed: int) -> Floats:
    return project(rows, randomized_svd(Rows.of(rows), rank, seed, n_iter=3, n_oversamples=0)[1])
