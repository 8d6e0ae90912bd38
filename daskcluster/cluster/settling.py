"""Takes centres to a local optimum of dense rows in memory, with no more overhead than it must."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from daskcluster.cluster import dense_kernel
from daskcluster.cluster.block_kernel import Centres, Metric, Tally
from daskcluster.cluster.panels import to_panels
from daskcluster.engine.blocks import Blocks
from daskcluster.engine.rows import Rows, read_only
from daskcluster.kernels.assign import Floats
from daskcluster.kernels.hartigan import sweep_rows
from daskcluster.kernels.settle import settle_panels
from daskcluster.kernels.vectors import BATCH


class Solution(NamedTuple):
    """Centres that are the means of their rows. Some may have none."""

    centres: Centres
    labels: NDArray[np.int32]
    totals: Tally

    @property
    def inertia(self) -> float:
        return self.totals.inertia


def run_lloyd(
    assign: Callable[[Any, dense_kernel.Model], tuple[Any, Tally]],
    state: Any,
    model: dense_kernel.Model,
    tol: float,
    max_iter: int,
) -> tuple[Centres, Any, Tally]:
    """Iterate with over-relaxation until the inertia falls by at most the fraction `tol`.

    `assign(state, model)` is as `BlockKernel.assign`. Returns the centres, state and totals.
    """
    state, totals = assign(state, model)
    for iteration in range(1, max_iter):
        before, stride = totals.inertia, dense_kernel.LONG_STRIDE if iteration > 1 else 1.0
        model, totals, _ = dense_kernel.recentre(model, totals, stride)
        state, change = assign(state, model)
        totals = dense_kernel.merge([totals, change])
        if not change.moved or before - totals.inertia <= tol * totals.inertia:
            break
    model, totals, _ = dense_kernel.recentre(model, totals)
    return model.centres, state, totals


class Points:
    """Dense rows of positive weight, at length 1 for cosine."""

    def __init__(self, matrix: Floats, weights: NDArray[np.float64], metric: Metric) -> None:
        self.matrix, self.weights, self.metric = read_only(matrix), read_only(weights), metric

    @cached_property
    def panels(self) -> Floats:
        return to_panels(self.matrix)

    def pass_work(self, k: int) -> int:
        """Estimate the work of trying `k` centres for every row. A core does 10^11 a second."""
        rows, columns = self.matrix.shape
        return int(rows * (columns + 4) * (k + 16))

    def is_costly(self, k: int) -> bool:
        """Say whether a pass is long enough for threads to pay for themselves."""
        return self.pass_work(k) > 2e8

    def settle(self, centres: Centres, tol: float, max_iter: int) -> Solution:
        """Make Lloyd's passes, at a long stride, until one gains at most `tol` of the inertia."""
        threaded = self.is_costly(len(centres))
        if not threaded and dense_kernel.cheaper_than_bounds(*centres.shape):
            return self._settle_in_kernel(centres, tol, max_iter)
        rows = Rows.of(self.matrix, self.weights) if threaded else None

        def assign(state: Any, model: dense_kernel.Model) -> tuple[Any, Tally]:
            if not rows:
                return dense_kernel.assign_in_place(self.matrix, self.weights, state, model)
            passed = rows.blocks.map(dense_kernel.assign_in_place, rows.weights, state, model)
            return passed.hold_and_reduce(dense_kernel.merge)

        model = dense_kernel.prepare(centres, self.metric)
        no_state = Blocks.of([None] * len(rows.sizes)) if rows else None
        centres, state, totals = run_lloyd(assign, no_state, model, tol, max_iter)
        labels = [part.labels for part in (state.gather() if rows else [state])]
        return Solution(centres, np.concatenate(labels, dtype=np.int32), totals)

    def _settle_in_kernel(self, centres: Centres, tol: float, max_iter: int) -> Solution:
        count, k, unit = len(self.matrix), len(centres), self.metric == "cosine"
        centres, panels = np.array(centres, order="C"), self.panels
        totals = np.zeros(centres.shape), np.zeros(k), np.zeros(k, np.int64)
        labels = np.empty((2, panels.shape[0] * panels.shape[2]), np.int32)
        settings = unit, float(tol), max_iter, dense_kernel.LONG_STRIDE
        room = labels, np.empty(count, np.int64), np.empty(k, centres.dtype)
        squares = settle_panels(
            self.matrix, panels, self.weights, *settings, centres, totals, *room
        )
        return Solution(
            centres, labels[0, :count], Tally(*totals, squares / 2 if unit else squares, 0)
        )

    def polish(self, solution: Solution, max_sweeps: int) -> Solution:
        """Make Hartigan's moves until none is left."""
        totals, unit, count = solution.totals, self.metric == "cosine", len(self.matrix)
        masses = np.where(totals.counts > 0, totals.weights, 0.0)
        centres = solution.centres + totals.sums / np.where(masses, masses, np.inf)[:, None]
        if unit:
            masses *= np.linalg.norm(centres, axis=1)
            centres = solution.centres.astype(np.float64)
        panels, order = to_panels(solution.centres), np.arange(count + -count % BATCH) % count
        scratch = np.empty((BATCH, panels[:, 0].size), panels.dtype)
        state = solution.labels.copy(), centres, masses, panels, scratch
        for _ in range(max_sweeps):
            if not sweep_rows(self.matrix, unit, self.weights, order, *state):
                break
        return self.settle(centres.astype(panels.dtype), 0, 1)
