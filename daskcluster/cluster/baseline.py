"""Compares trial clusters of a sample with those of the same sample without its structure."""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from daskcluster.cluster.block_kernel import Metric
from daskcluster.cluster.borders import crowding
from daskcluster.cluster.ladder import KMeansLadder
from daskcluster.cluster.trial_space import (
    Space,
    distinct_ids,
    documents_of,
    table_space,
    topic_space,
)
from daskcluster.engine.blocks import Blocks
from daskcluster.engine.rows import Matrix
from daskcluster.kernels.sparse_products import Floats, Integers
from daskcluster.metrics.distances import unit_rows

_RANK = 32
_BASELINE_ROWS = 6_000  # In all baselines together: a small sample needs more of them.
_BASELINES = 2, 8
_ROWS_FOR_THREADS = 1_000
_SHUFFLE_NOISE = 3  # The logarithm of inertia varies by about 1 / sqrt(rows).
_LEAST = 1e-12


class Contrast(NamedTuple):
    """A figure of the sample and of its baselines. Lower means more structure."""

    found: float
    baseline: float
    chance: float  # The deviation of its logarithm between samples that have no structure.

    @property
    def ratio(self) -> float:
        return self.found / self.baseline

    def is_below(self, ratio: float, deviations: float) -> bool:
        """Say whether it is at most `ratio` of the baseline, and too low to be chance."""
        return self.ratio <= min(ratio, math.exp(-deviations * self.chance))


class Evidence(NamedTuple):
    crowding: Contrast
    inertia: Contrast


class Baselines:
    """A sample's space, and others made of noise that is like it in every other way."""

    def __init__(self, matrix: Matrix, metric: Metric, k: int, seed: int) -> None:
        self._matrix, self._metric, self._seed = matrix, metric, seed
        self.independent_rows: float = matrix.shape[0]
        if (documents := documents_of(matrix, metric)) is not None:
            spaces = Blocks.of([None, *self._generators()]).map(_topics, documents, seed).gather()
            self.space, *self._noise = spaces
        else:
            self.space = table_space(matrix, metric, _RANK, seed)
            points = self.space.points
            ids = _incidental_repeats(points, k)
            self.independent_rows = len(ids) / np.bincount(ids)[ids].mean()
            self._noise = [Space(_flat_cloud(points, ids, r), False) for r in self._generators()]

    def _generators(self) -> list[np.random.Generator]:
        count = int(np.clip(_BASELINE_ROWS // self.independent_rows, *_BASELINES))
        return np.random.default_rng(self._seed % 2**63).spawn(count)

    def compare(self, ks: list[int]) -> list[Evidence]:
        """Cluster each space in the same way, at each of some falling k."""
        spaces = [self.space, *self._noise]
        if len(self.space.points) >= _ROWS_FOR_THREADS:
            measured = Blocks.of(spaces).map(_measure, ks, self._seed).gather()
        else:
            measured = [_measure(space, ks, self._seed) for space in spaces]
        logs = np.log(np.maximum(measured, _LEAST))
        return [self._evidence(logs[0, at], logs[1:, at]) for at in range(len(ks))]

    def shuffle_fits_as_well(self, k: int) -> bool:
        """Say whether `k` clusters explain as much once each dense column is shuffled alone."""
        if sp.issparse(self._matrix):
            return False
        shuffled = np.random.default_rng(self._seed % 2**63).permuted(self._matrix, axis=0)
        spaces = self.space, table_space(shuffled, self._metric, _RANK, self._seed)
        own, other = (_unexplained(space, k, self._seed) for space in spaces)
        return own >= other * math.exp(-_SHUFFLE_NOISE / math.sqrt(self.independent_rows))

    def _evidence(self, found: Floats, baselines: Floats) -> Evidence:
        typical, chance = np.exp(baselines.mean(axis=0)), baselines.std(axis=0, ddof=1)
        # A few baselines may agree by luck, but a share of rows is never surer than its count.
        near_borders = typical[0] * self.independent_rows
        chance[0] = max(chance[0], math.sqrt(0.5 * (1 - typical[0]) / near_borders))
        figures = np.transpose([np.exp(found), typical, chance]).tolist()
        return Evidence(*map(Contrast._make, figures))


def _measure(space: Space, ks: list[int], seed: int) -> list[tuple[float, float]]:
    ladder = KMeansLadder(space, ks[0], seed)
    solutions = [(space.for_clusters(k), ladder.solution(k)) for k in ks]
    return [(crowding(points, solution), solution.inertia) for points, solution in solutions]


def _unexplained(space: Space, k: int, seed: int) -> float:
    scatter = float(np.square(space.points).sum(dtype=np.float64))
    return KMeansLadder(space, k, seed).solution(k).inertia / max(scatter, _LEAST)


def _incidental_repeats(points: Floats, k: int) -> Integers:
    """Give one number to equal rows, unless they are half a cluster and so a group themselves.

    Weighted or rounded noise is lumpy, and its baseline must be as lumpy.
    """
    ids = distinct_ids(points)
    is_group = np.bincount(ids)[ids] > len(ids) / (2 * k)
    ids[is_group] = len(ids) + np.flatnonzero(is_group)
    return np.unique(ids, return_inverse=True)[1]


def _flat_cloud(points: Floats, ids: Integers, rng: np.random.Generator) -> Floats:
    """Return a uniform box with exactly the spread of centred `points`, and a row for each id.

    Its borders are emptier than a Gaussian's, so it is the harder baseline to beat. Shuffling
    columns would not do: it keeps groups that lie along one column, and loses correlation.
    """
    count = int(ids.max()) + 1
    scatter = np.linalg.eigvalsh((points.T @ points).astype(np.float64))[::-1][: count - 1].clip(0)
    box = rng.random((count, len(scatter)))[ids]
    box -= box.mean(axis=0)
    whitening = np.linalg.inv(np.linalg.cholesky(box.T @ box)).T
    return np.asarray(box @ (whitening * np.sqrt(scatter)), points.dtype)


def _topics(rng: np.random.Generator | None, documents: Matrix, seed: int) -> Space:
    return topic_space(documents if rng is None else _shuffled(documents, rng), _RANK, seed)


def _shuffled(documents: Matrix, rng: np.random.Generator) -> Matrix:
    """Deal the terms out again at random. Documents keep their lengths and terms their counts."""
    lengths = np.diff(documents.indptr)
    # Unit length made the terms of a short document heavy, which must not travel with them.
    weights = np.bincount(documents.indices, documents.data * np.repeat(np.sqrt(lengths), lengths))
    typical = (weights / np.bincount(documents.indices).clip(1)).astype(documents.dtype)
    terms = rng.permutation(documents.indices)
    return unit_rows(sp.csr_matrix((typical[terms], terms, documents.indptr), documents.shape))
