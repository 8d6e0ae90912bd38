"""Lloyd's passes over row blocks: the stopping rules, checkpoints and empty clusters."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from daskcluster.cluster import dense_kernel
from daskcluster.cluster.block_kernel import (
    Assignment,
    Centres,
    Labelled,
    Metric,
    Model,
    State,
    Tally,
    Weights,
    kernel_for,
)
from daskcluster.cluster.points import (
    as_centres,
    masses_and_inertia,
    require_direction,
)
from daskcluster.engine.blocks import Blocks, add_up
from daskcluster.engine.rows import Matrix, Rows, stack
from daskcluster.errors import InputError
from daskcluster.metrics.distances import squared_norms

# Every so many passes, one needs only the centres. A lost worker replays no more than this.
CHAIN_LENGTH = 16
_MOMENTUM = 0.8  # The share of its last step that a centre in a hurry repeats.
_SMALL_CENTRES = 2**16  # Numbers. Such centres are kept for each pass, and sums for each block.


class Checkpoint(NamedTuple):
    """All that the rest of a fit depends on."""

    centres: Centres
    passes: int
    inertia_history: NDArray[np.float64]
    tol: float  # As it applies to this input: 0 for one that runs to a fixed point.


class KMeansFit(NamedTuple):
    """The histories have one entry for each pass, taken after the centres moved."""

    centres: Centres
    assignment: Blocks[Assignment]
    inertia: float
    passes: int
    converged: bool
    inertia_history: NDArray[np.float64]
    centre_history: list[Centres]  # Empty for large centres; starts anew after a resume.
    masses: NDArray[np.float64]  # The weight of each cluster.


class Lloyd:
    """Alternates between assigning rows and moving centres.

    `hurry` takes dense centres past their means between passes, and with momentum, so that they
    cross the long, gentle slopes of data without clear clusters.
    """

    def __init__(self, rows: Rows, metric: Metric, start: Checkpoint, hurry: bool = False) -> None:
        self._hurry = hurry and start.tol > 0 and not rows.sparse
        self._rows, self._metric, self._tol = rows, metric, start.tol
        self._kernel = kernel_for(rows.sparse)
        self._weights = rows.weights_or_none
        self._no_states: Blocks[State] = Blocks.of([None] * len(rows.sizes))
        self._states = self._no_states
        self._model = self._kernel.prepare(start.centres, metric)
        self._passes = start.passes
        self._inertias = list(start.inertia_history)
        self._small_centres = start.centres.size <= _SMALL_CENTRES
        self._centre_history: list[Centres] = []
        self._converged = False

    @property
    def centres(self) -> Centres:
        return self._kernel.centres_of(self._model)

    def run(
        self,
        max_iter: int,
        on_checkpoint: Callable[[Checkpoint], None] | None = None,
        max_shift: float = 0.0,
    ) -> None:
        """Make passes until a stopping rule holds. The first is always one that cuts the chain.

        With a `tol` of 0, stop once the centres' total squared shift is at most `max_shift`.
        """
        totals, shift_limit, push, retreat = None, 0.0, None, None
        while self._passes < max_iter and not self._converged:
            if totals is None or self._passes % CHAIN_LENGTH == 0:
                centres = self.centres
                if on_checkpoint:
                    history = np.array(self._inertias)
                    on_checkpoint(Checkpoint(centres, self._passes, history, self._tol))
                totals, settled = self._fresh_pass(centres), False
                shift_limit = (
                    self._tol * _mean_variance(centres, totals) if self._tol else max_shift
                )
            else:
                change = self._pass()
                totals, settled = self._kernel.merge([totals, change]), change.moved == 0
            refilled = not totals.counts.all()
            if refilled:
                totals = self._refill(totals)
            move = self._kernel.recentre(self._model, totals)
            inertia = max(float(move.totals.inertia), 0.0)
            gain = self._inertias[-1] - inertia if self._inertias else np.inf
            if retreat is not None and (refilled or gain < 0):  # Momentum overshot: go without.
                self._model, totals, push, retreat = retreat, None, None, None
                continue
            self._passes += 1
            slow = self._tol > 0 and gain < self._tol * inertia
            self._converged = not refilled and bool(settled or slow or move.shift <= shift_limit)
            self._inertias.append(inertia)
            if self._small_centres:
                self._centre_history.append(self._kernel.centres_of(move.model))
            if self._hurry and not self._converged and self._passes < max_iter:
                cut = self._passes % CHAIN_LENGTH == 0  # A checkpoint holds no momentum.
                push = None if cut or refilled else push
                retreat = None if push is None else move.model
                move = dense_kernel.recentre(self._model, totals, dense_kernel.LONG_STRIDE, push)
                push = None if cut else _MOMENTUM * (move.model.centres - self.centres)
            self._model, totals = move.model, move.totals

    def finish(self, distances: bool = True) -> KMeansFit:
        """Label the rows against the final centres, none of which is left empty."""
        while True:
            k = len(self.centres)
            assignment, (masses, inertia) = (
                self._rows.blocks.map(self._kernel.label, self._states, self._model)
                .map(_with_totals, self._weights, k, self._metric, distances)
                .hold_and_reduce(add_up)
            )
            self._require_in_range(inertia / masses.sum())
            if masses.all():
                break
            self._refill(self._fresh_pass(self.centres))
            self._states = self._no_states
        history = np.array(self._inertias)
        return KMeansFit(
            self.centres,
            assignment,
            inertia,
            self._passes,
            self._converged,
            history,
            self._centre_history,
            masses,
        )

    def _pass(self) -> Tally:
        rows = self._rows
        pure = rows.sparse or rows.blocks.client or self._weights.client
        assign = self._kernel.assign if pure else dense_kernel.assign_in_place
        blocks = rows.blocks.map(assign, self._weights, self._states, self._model)
        self._states, tally = blocks.hold_and_reduce(self._kernel.merge, whole=self._small_centres)
        return tally

    def _fresh_pass(self, centres: Centres) -> Tally:
        self._model, self._states = self._kernel.prepare(centres, self._metric), self._no_states
        totals = self._pass()
        require_direction(totals.counts.any())
        self._require_in_range(totals.inertia / totals.weights.sum())
        return totals

    def _require_in_range(self, mean_error: float) -> None:
        limits = np.finfo(self._rows.dtype)
        if not mean_error <= float(limits.max) or 0 < mean_error < float(limits.tiny):
            raise InputError(
                f"Squared distances between these rows overflow or underflow {limits.dtype}. "
                "Scale the features to a size nearer 1."
            )

    def _refill(self, totals: Tally) -> Tally:
        """Put empty centres on the farthest rows, or drop them once every row has its own."""
        while not totals.counts.all():
            centres, empty = self.centres.copy(), np.flatnonzero(totals.counts == 0)
            far = self._farthest_rows(self._kernel.prepare(centres, self._metric), len(empty))
            centres[empty[: len(far)]] = far
            inertia, totals = totals.inertia, self._fresh_pass(centres)
            if not totals.counts.all() and (not len(far) or totals.inertia >= inertia):
                totals = self._fresh_pass(centres[totals.counts > 0])
        return totals

    def _farthest_rows(self, model: Model, count: int) -> Centres:
        blocks = self._rows.blocks
        assignment = blocks.map(self._kernel.label, self._no_states, model)
        far = blocks.map(_far_rows, assignment, self._weights, count, self._metric)
        return as_centres(far.reduce(_merge_far_rows).matrix, self._metric)


def _mean_variance(centres: Centres, totals: Tally) -> float:
    """Return the columns' mean variance: that within clusters plus that between them."""
    shares = totals.weights / totals.weights.sum()
    mean = shares.astype(centres.dtype) @ centres
    step = max(1, 2**20 // centres.shape[1])  # Wide centres are never copied whole.
    between = sum(
        shares[start : start + step] @ np.square(centres[start : start + step] - mean).sum(axis=1)
        for start in range(0, len(centres), step)
    )
    return float(totals.inertia / totals.weights.sum() + between) / int(centres.shape[1])


def _with_totals(
    labelled: Labelled, weights: Weights, k: int, metric: Metric, keep_distances: bool
) -> tuple[tuple[Any, Any], tuple[NDArray[np.float64], float]]:
    labels, distances = labelled
    totals = masses_and_inertia(labelled, weights, k, metric)
    if keep_distances:
        return (labels, distances.astype(np.float32, copy=False)), totals
    return (labels.astype(np.min_scalar_type(k - 1)), None), totals


class _FarRows(NamedTuple):
    matrix: Matrix
    distances: NDArray[np.float32]
    wanted: int


def _far_rows(
    block: Matrix, assignment: Assignment, weights: Weights, wanted: int, metric: Metric
) -> _FarRows:
    distances = assignment[1] if weights is None else assignment[1] * (weights > 0)
    if metric == "cosine":  # A row of zeros has no direction to give a centre.
        distances = distances * (squared_norms(block) > 0)
    return _merge_far_rows([_FarRows(block, distances, wanted)])


def _merge_far_rows(parts: list[_FarRows]) -> _FarRows:
    """Keep the farthest rows, one for each distance, so that no two are copies."""
    wanted = parts[0].wanted
    distances, firsts = np.unique(stack([part.distances for part in parts]), return_index=True)
    kept = np.flatnonzero(distances > 0)[::-1][:wanted]
    return _FarRows(stack([part.matrix for part in parts])[firsts[kept]], distances[kept], wanted)
