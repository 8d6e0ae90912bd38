"""Where K-Means starts on sparse rows: clusters found in a small LSA space of a sample."""

from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from daskcluster.cluster.block_kernel import Centres, Metric, Weights
from daskcluster.cluster.coreset import Plan, draw_coreset, likely_floor
from daskcluster.cluster.fit import fit_matrix
from daskcluster.cluster.sparse_centres import dense_vectors, inverse_roots, scaled
from daskcluster.cluster.topics import as_documents, relabelled
from daskcluster.decomposition.svd import project, randomized_svd
from daskcluster.engine.rows import Matrix, Rows
from daskcluster.engine.sampling import Sample, derive_seed, sample_rows
from daskcluster.kernels.sparse_products import Floats
from daskcluster.kernels.sparse_rows import group_sums, row_squares
from daskcluster.metrics.distances import unit_rows

_SAMPLE_ENTRIES = 2_000_000
_SAMPLE_ROWS = (5_000, 50_000)
_SAMPLE_ROWS_PER_CLUSTER = 40
_RANKS = (64, 128)  # Even a few clusters gain from 64; rank 3k is used up to the upper limit.
_ROWS_PER_RANK = 50  # In a small corpus, further singular vectors describe single documents.
_POWER_ITERATIONS = 5
_FAMILY_SIZE = 32


def sparse_start(rows: Rows, k: int, metric: Metric, seed: int) -> Centres:
    """Return `k` centres, or fewer if the sample has fewer distinct rows."""
    size = _sample_size(rows, k)
    sample = sample_rows(rows, size, seed)
    matrix, weights = sample.matrix, sample.weights
    rank = int(np.clip(32 * round(3 * k / 32), *_RANKS))
    if weights is None and (topical := as_documents(matrix, metric)) is not None:
        rank = min(rank, k + 1 + matrix.shape[0] // _ROWS_PER_RANK)
        points = lsa_embedding(topical, rank, seed)
        labels = _ordered_labels(points, k, "cosine", seed, None)
        return centres_from_labels(matrix, relabelled(topical, labels), metric)
    if size < rows.count:
        matrix, weights = _with_far_rows(rows, sample, metric, seed)
    points = lsa_embedding(unit_rows(matrix) if metric == "cosine" else matrix, rank, seed)
    labels = _ordered_labels(points, k, metric, seed, weights)
    return centres_from_labels(matrix, labels, metric, weights)


def _sample_size(rows: Rows, k: int) -> int:
    """Short rows say less each, so more of them are drawn."""
    entries = sum(rows.blocks.map(attrgetter("nnz")).gather())
    affordable = np.clip(_SAMPLE_ENTRIES * rows.count // max(entries, 1), *_SAMPLE_ROWS)
    return max(int(affordable), _SAMPLE_ROWS_PER_CLUSTER * k)


def _ordered_labels(
    points: Floats, k: int, metric: Metric, seed: int, weights: Weights
) -> NDArray[np.int32]:
    """Cluster the points. Like clusters get near numbers, so a pass can skip more panels."""
    # With few clusters, one that is misplaced matters much, and a longer search costs little.
    effort = 2.0 if k <= _FAMILY_SIZE and len(points) > _SAMPLE_ROWS_PER_CLUSTER * k else 1.0
    centres, labels, _ = fit_matrix(
        points, k, weights=weights, metric=metric, seed=seed, effort=effort
    )
    if len(centres) < 2 * _FAMILY_SIZE:
        return labels
    families = fit_matrix(centres, len(centres) // _FAMILY_SIZE, seed=seed, effort=0)[1]
    return families.argsort(kind="stable").argsort().astype(np.int32)[labels]


def _with_far_rows(rows: Rows, sample: Sample, metric: Metric, seed: int) -> tuple[Matrix, Weights]:
    """Draw a weighted sample of the same size that favours rows far from the mean."""
    size = len(sample.positions)
    mean = centres_from_labels(sample.matrix, np.zeros(size, np.int32), metric, sample.weights)
    floor, third = likely_floor(sample, rows.count, mean, metric), size / 3
    plan = Plan(third / rows.count, by_weight=third, by_error=third, by_cluster=0, floor=floor)
    return draw_coreset(rows, mean, metric, plan, derive_seed(seed, "far-rows")).share(1.0)


def lsa_embedding(matrix: Matrix, rank: int, seed: int) -> Floats:
    """Return the rows' coordinates on at most `rank` singular vectors, the largest first."""
    used = np.flatnonzero(matrix.getnnz(axis=0))
    if 0 < len(used) < matrix.shape[1]:
        matrix = matrix[:, used]
    spare = -rank % 32  # Products are made 32 columns at a time, so these cost little.
    _, components = randomized_svd(
        Rows.of(matrix), rank, seed, n_iter=_POWER_ITERATIONS, n_oversamples=spare
    )
    return project(matrix, components)


def centres_from_labels(
    matrix: Matrix, labels: NDArray[np.int32], metric: Metric, weights: Weights = None
) -> Centres:
    """Return the centre of each label's CSR rows, for labels from 0 to the largest."""
    shape = int(labels.max()) + 1, matrix.shape[1]
    weights = np.ones(len(labels)) if weights is None else weights
    cosine = metric == "cosine"
    scales = weights * inverse_roots(row_squares(matrix)) if cosine else weights
    sums = group_sums(matrix, np.arange(len(labels)), labels, scales, shape)
    squares = row_squares(sums) if cosine else np.square(np.bincount(labels, weights), dtype=float)
    return dense_vectors(scaled(sums, inverse_roots(squares), matrix.dtype), shape[1], matrix.dtype)
