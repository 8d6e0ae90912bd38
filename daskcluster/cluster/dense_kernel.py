"""The K-Means kernel for dense blocks. `BlockKernel` describes its functions."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from daskcluster.cluster.block_kernel import Centres, Labelled, Metric, Move, Tally, Weights
from daskcluster.cluster.panels import aligned_empty, lanes_of, to_panels
from daskcluster.cluster.points import for_kernels
from daskcluster.cluster.screening import CoarseCentres, coarse_centres
from daskcluster.engine.rows import read_only
from daskcluster.kernels.assign import (
    MARGIN,
    Floats,
    Labels,
    assign_exactly,
    loosen_bounds,
)
from daskcluster.kernels.coarse import CENTRES
from daskcluster.kernels.direct import assign_directly, label_directly
from daskcluster.kernels.screen import screen_rows
from daskcluster.kernels.tally import fill_distances, move_centres, tally_moves
from daskcluster.kernels.vectors import BATCH

LONG_STRIDE = 1.8  # Of the way to the mean. Any stride under 2 lowers the inertia.

_RUN_ROWS = 1024
_TILE_PANELS = 4  # So few that the next rows arrive from memory while these are labelled.
_NO_LABELS = np.empty(0, np.int32)
_NO_ROWS = np.empty(0, np.int64)


class Model(NamedTuple):
    """The centres, with layouts that are valid only for this process's SIMD width."""

    centres: Centres
    panels: Floats | None  # None where trying every centre is quicker than keeping bounds.
    coarse: CoarseCentres | None
    drift: Floats
    unit: bool

    def __reduce__(self) -> tuple[Any, ...]:
        """Serialise the plain centres; the receiving process rebuilds `panels` and `coarse`."""
        return _model, (self.centres, self.drift, self.unit)


class State(NamedTuple):
    labels: NDArray[Any]  # In the smallest type that holds them.
    bounds: Floats | None


def cheaper_than_bounds(k: int, columns: int) -> bool:
    """Say whether trying every centre costs a row less than keeping its bounds would."""
    return k * (columns + 3) <= 1800


def prepare(centres: Centres, metric: Metric) -> Model:
    return _model(
        np.array(centres, order="C"), np.zeros(len(centres), centres.dtype), metric == "cosine"
    )


def _model(centres: Centres, drift: Floats, unit: bool) -> Model:
    k, columns = centres.shape
    if columns <= 12 and k <= 256 and cheaper_than_bounds(k, columns):
        return Model(centres, None, None, drift, unit)
    return Model(centres, to_panels(centres), coarse_centres(centres), drift, unit)


def centres_of(model: Model) -> Centres:
    return model.centres


def assign(
    block: Floats, weights: Weights, state: State | None, model: Model
) -> tuple[State, Tally]:
    return assign_in_place(block, weights, _copied(state), model)


def assign_in_place(
    block: Floats, weights: Weights, state: State | None, model: Model
) -> tuple[State, Tally]:
    """As `assign`, but reuse the bounds of `state`. Not for a cluster, which may repeat a task."""
    rows, k = read_only(block), len(model.centres)
    previous = None if state is None else state.labels
    if model.panels is not None:
        labels, bounds = _relabel(rows, state, model)
        tally = tally_labels(rows, weights, previous, labels, model)
        return State(labels.astype(np.uint8) if k <= 256 else labels, bounds), tally
    given, totals = (rows, model.unit, for_kernels(weights), model.centres), _zero_totals(model)
    known = read_only(np.empty(0, np.uint8) if previous is None else previous)
    state = State(np.empty(len(rows), np.uint8), None)
    old, new = np.empty((2, _RUN_ROWS), np.int32)
    room = _tile(rows), old, new, np.empty(_RUN_ROWS, np.int64)
    inertia, moves = assign_directly(*given, known, state.labels, totals, room)
    return state, Tally(*totals, inertia / 2 if model.unit else inertia, moves)


def tally_labels(
    rows: Floats, weights: Weights, previous: NDArray[Any] | None, labels: Labels, model: Model
) -> Tally:
    """Return the totals of `labels` or, given the `previous` labels, the change in the totals."""
    before = _NO_LABELS if previous is None else previous.astype(np.int32)
    moved = _NO_ROWS if previous is None else (before != labels).nonzero()[0]
    given, totals = (rows, model.unit, for_kernels(weights), model.centres), _zero_totals(model)
    inertia = tally_moves(*given, before, labels, moved, *totals)
    return Tally(*totals, inertia / 2 if model.unit else inertia, len(moved))


def _zero_totals(model: Model) -> tuple[Floats, Floats, NDArray[np.int64]]:
    k = len(model.centres)
    return np.zeros(model.centres.shape), np.zeros(k), np.zeros(k, np.int64)


def merge(tallies: list[Tally]) -> Tally:
    sums, weights, counts, inertia, moved = tallies[0]
    for other in tallies[1:]:
        sums, weights, counts = sums + other.sums, weights + other.weights, counts + other.counts
        inertia, moved = inertia + other.inertia, moved + other.moved
    return Tally(sums, weights, counts, inertia, moved)


def recentre(model: Model, totals: Tally, stride: float = 1.0, push: Floats | None = None) -> Move:
    centres, sums, drift = model.centres.copy(), totals.sums.copy(), np.empty_like(model.drift)
    push = centres[:0] if push is None else push
    gain, shift = move_centres(
        model.unit, stride, push, totals.weights, totals.counts, sums, centres, drift
    )
    inertia = totals.inertia - (gain / 2 if model.unit else gain)
    return Move(
        _model(centres, drift, model.unit),
        Tally(sums, totals.weights, totals.counts, inertia, totals.moved),
        shift,
    )


def nearest(block: Floats, model: Model) -> Labels:
    return _relabel(read_only(block), None, model, keep_bounds=False)[0]


def label(block: Floats, state: State | None, model: Model) -> Labelled:
    rows = read_only(block)
    labels = _relabel(rows, _copied(state), model, keep_bounds=state is not None)[0]
    return labels, own_distances(rows, labels, model.centres, model.unit)


def own_distances(rows: Floats, labels: Labels, centres: Centres, cosine: bool) -> Floats:
    """Return each row's Euclidean distance, or 1 - cosine, to the centre of its label."""
    distances = np.empty(len(rows), rows.dtype)
    fill_distances(read_only(rows), cosine, centres, labels, distances)
    return distances


def _copied(state: State | None) -> State | None:
    if state is None or state.bounds is None:
        return state
    return State(state.labels, state.bounds.copy())


def _relabel(
    rows: Floats, state: State | None, model: Model, keep_bounds: bool = True
) -> tuple[Labels, Floats | None]:
    (count, columns), dtype = rows.shape, rows.dtype
    if model.panels is None:
        labels = np.empty(count + lanes_of(dtype), np.int32)
        label_directly(rows, model.unit, model.centres, labels, _tile(rows))
        return labels[:count], None

    group_starts = _group_starts(model, keep_bounds)
    shape = 1 + len(group_starts), count
    if state is None or state.bounds is None or state.bounds.shape != shape:
        labels, bounds, active = np.zeros(count, np.int32), np.zeros(shape, dtype), np.arange(count)
    else:
        labels, bounds = state.labels.astype(np.int32), state.bounds
        drift, active = model.drift * MARGIN, np.empty(count, np.int64)
        group_drift = np.maximum.reduceat(drift, group_starts)
        active = active[: loosen_bounds(labels, drift, group_drift, bounds, active)]
    if coarse := model.coarse:
        centres = len(model.centres), coarse[:]  # numba takes a plain tuple faster.
        doubts = screen_rows(
            rows, model.unit, active, *centres, labels, bounds, coarse.room(len(group_starts))
        )
        active = active[:doubts]
    room = np.empty((BATCH, columns), dtype), np.empty(BATCH, np.int64), np.empty((3, BATCH), dtype)
    assign_exactly(rows, model.unit, active, model.panels, labels, bounds, *room)
    return labels, bounds


def _tile(rows: Floats) -> Floats:
    return aligned_empty((_TILE_PANELS, rows.shape[1], lanes_of(rows.dtype)), rows.dtype)


def _group_starts(model: Model, keep_bounds: bool) -> NDArray[np.int64]:
    """Return the first centre of each group that shares a bound."""
    if model.coarse is None or not keep_bounds:
        return np.zeros(1, np.int64)
    batches, (k, columns) = len(model.coarse.batches), model.centres.shape
    # A bound for each eight columns keeps two passes' bounds well under the size of the rows.
    groups = -(-batches // -(-batches // (columns // 8)))
    return np.arange(0, k, -(-batches // groups) * CENTRES)
