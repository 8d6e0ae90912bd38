"""Gives clusters their ids, continuing an earlier run's where there is one.

The earlier model labels today's rows in its own feature space. Those rows then link the two
spaces, whatever has changed in the vocabulary, the scaling or k.
"""

from hashlib import sha256
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from daskcluster.cluster.block_kernel import Assignment, Centres, Weights
from daskcluster.cluster.distances import centres_of
from daskcluster.cluster.matching import continued_start, match_clusters
from daskcluster.engine.blocks import Blocks, add_up
from daskcluster.io.tables import Piece
from daskcluster.pipeline.clustering import Clustering
from daskcluster.pipeline.drift import Succession, drift_between
from daskcluster.pipeline.kind import Features, Json, Reasons
from daskcluster.pipeline.model import Identities, Model
from daskcluster.pipeline.tallies import Tallies, tally

_VANISHED = 0.05  # A cluster with less than this part of its earlier share gets no start.


def fresh_identities(centres: Centres, sizes: NDArray[np.int64]) -> Identities:
    """Start a line of runs: ids from 0, the largest cluster first."""
    line = sha256(centres[0].tobytes() + sizes.tobytes()).hexdigest()[:16]
    return Identities(_ranks(sizes), len(sizes), line)


def _ranks(sizes: NDArray[np.int64]) -> NDArray[np.int32]:
    return np.argsort(np.argsort(-sizes, kind="stable")).astype(np.int32)


class Lineage:
    """An earlier model's view of today's rows."""

    def __init__(
        self, earlier: Model, pieces: Blocks[Piece], features: Features, seed: int
    ) -> None:
        self._earlier, self._new, self._seed = earlier, features, seed
        self._old = earlier.encoder.features(pieces)
        self._old_assignment = earlier.partition.label(self._old.rows)
        self._old_k = len(earlier.partition.centres)

    def start_for(self, k: int) -> Centres:
        """Return `k` starting centres in today's space, from the earlier clusters."""
        rows, metric = self._new.rows, self._new.encoder.metric
        labels = _carried(self._old_assignment, self._old, self._new)
        centres, weights = centres_of(rows, labels, self._old_k, metric)
        before = self._earlier.training.sizes / self._earlier.training.sizes.sum()
        present = weights > _VANISHED * before * weights.sum()
        return continued_start(rows, centres[present], k, metric, self._seed)

    def succeed(self, clustering: Clustering, now: Tallies) -> tuple[Identities, Json]:
        """Return the ids of today's clusters, and how they differ from the earlier ones."""
        earlier, k = self._earlier, clustering.k
        labels = _carried(clustering.assignment, self._new, self._old)
        later, weights = centres_of(self._old.rows, labels, k, earlier.partition.metric)
        seen = np.flatnonzero(weights > 0)
        form = sp.csr_matrix if self._old.rows.sparse else np.asarray
        continues, moved = np.full(k, -1), np.full(k, np.nan)
        continues[seen], moved[seen] = match_clusters(
            form(earlier.partition.centres), form(later[seen]), earlier.partition.metric
        )
        ids, new = earlier.ids_of(continues), continues < 0
        ids[new] = earlier.identities.next_id + _ranks(now.sizes[new])
        next_id = earlier.identities.next_id + int(new.sum())
        overlap, old_distances = self._old_assignment.map(
            _overlap, labels, self._old.rows.weights_or_none, k, self._old_k
        ).reduce(add_up)
        old_view = tally(self._old, self._old_assignment, self._old_k)
        succession = Succession(ids, continues, moved, overlap, old_distances, now.sizes)
        drift = drift_between(earlier, old_view, self._old.details, succession)
        if self._old.reasons is not None:  # `add_unassigned_drift` subtracts the usual share.
            row_count = self._old.reasons.map(len).reduce(sum)
            drift["unassigned"] = 1 - int(old_view.rows.sum()) / row_count
        return Identities(ids, next_id, earlier.identities.line), drift


def _carried(
    assignment: Blocks[Assignment], source: Features, target: Features
) -> Blocks[NDArray[np.int32]]:
    """Return labels of one encoder's usable rows for the other's, -1 where it has none."""
    return assignment.map(_carry, source.reasons_or_none, target.reasons_or_none)


def _carry(
    assignment: Assignment, source: Reasons | None, target: Reasons | None
) -> NDArray[np.int32]:
    if source is None or target is None:
        return assignment[0]
    labels = np.full(len(source), -1, np.int32)
    labels[source == 0] = assignment[0]
    return np.asarray(labels[target == 0])


def _overlap(
    old: Assignment, labels: NDArray[np.int32], weights: Weights, k: int, old_k: int
) -> tuple[Any, NDArray[Any]]:
    """Return weights by new and old centre, and each new cluster's sum of old distances."""
    placed = labels >= 0
    weights = (np.ones(len(labels)) if weights is None else weights)[placed]
    cells = sp.csr_array((weights, (labels[placed], old[0][placed])), shape=(k, old_k))
    return cells, np.bincount(labels[placed], weights * old[1][placed], k)
