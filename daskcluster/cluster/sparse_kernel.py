"""The K-Means kernel for CSR blocks. Centres and sums stay sparse between passes.

No distance bounds are carried from pass to pass: in this many dimensions they rule out little.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from daskcluster.cluster.block_kernel import Centres, Labelled, Metric, Move, Tally, Weights
from daskcluster.cluster.sparse_centres import (
    SparseCentres,
    dense_vectors,
    inverse_roots,
    lay_out,
    nearest,
    scaled,
)
from daskcluster.engine.blocks import add_up
from daskcluster.engine.rows import Matrix
from daskcluster.kernels.sparse_rows import (
    Doubles,
    Vectors,
    group_sums,
    paired_dots,
    row_squares,
)

_ROUNDING = 1e-13  # A squared distance below this share of the squared lengths is zero.


class Sums(NamedTuple):
    vectors: Vectors
    columns: int


type State = tuple[NDArray[np.int32], Doubles]  # Each row's label and squared length.


def prepare(centres: Centres, metric: Metric) -> SparseCentres:
    """Lay out dense centres for tasks."""
    held = [np.flatnonzero(centre != 0) for centre in centres]
    vectors = Vectors(
        np.cumsum([0, *map(len, held)]),
        np.concatenate(held, dtype=np.int32),
        np.concatenate([c[at] for c, at in zip(centres, held, strict=True)], dtype=np.float64),
    )
    return lay_out(vectors, centres.shape[1], centres.dtype, metric)


def centres_of(model: SparseCentres) -> Centres:
    """Return the centres as a dense array."""
    return dense_vectors(model.vectors, model.columns, model.dtype)


def assign(
    block: Matrix, weights: Weights, state: State | None, model: SparseCentres
) -> tuple[State, Tally]:
    """Give each row its nearest centre, and tally all rows or, with a `state`, the change."""
    labels, k = nearest(block, model), len(model.squares)
    if state is None:
        squares = row_squares(block)
        rows, groups, signs = np.arange(len(labels)), labels, np.ones(len(labels))
        moved = len(labels)
    else:
        before, squares = state
        movers = np.flatnonzero(labels != before)
        moved = len(movers)
        rows, groups = np.tile(movers, 2), np.append(labels[movers], before[movers])
        signs = np.repeat([1.0, -1.0], moved)
    signed = signs if weights is None else signs * weights[rows]
    cosine = model.metric == "cosine"
    scales = signed * inverse_roots(squares[rows]) if cosine else signed
    sums = group_sums(block, rows, groups, scales, (k, model.columns))
    masses = np.bincount(groups, signed, k).astype(np.float64)
    counts = np.bincount(groups, np.sign(signed), k).astype(np.int64)
    dots = paired_dots(model.vectors, np.arange(k), sums, model.columns)
    if cosine:
        inertia = masses.sum() - dots @ inverse_roots(model.squares)
    else:
        inertia = signed @ squares[rows] - 2 * dots.sum() + masses @ model.squares
    tally = Tally(Sums(sums, model.columns), masses, counts, float(inertia), moved)
    return (labels, squares), tally


def merge(tallies: list[Tally]) -> Tally:
    """Add up the tallies of blocks, or running totals and their change."""
    if len(tallies) == 1:
        return tallies[0]
    parts, columns = [tally.sums.vectors for tally in tallies], tallies[0].sums.columns
    stacked = Vectors(
        np.append(0, np.concatenate([np.diff(part.indptr) for part in parts]).cumsum()),
        np.concatenate([part.indices for part in parts]),
        np.concatenate([part.data for part in parts]),
    )
    k = len(tallies[0].counts)
    rows = np.arange(k * len(parts))
    sums = group_sums(stacked, rows, rows % k, np.ones(len(rows)), (k, columns))
    return Tally(Sums(sums, columns), *add_up([tally[1:] for tally in tallies]))


def recentre(model: SparseCentres, totals: Tally) -> Move:
    """Move each centre to the mean of its rows."""
    sums = totals.sums.vectors
    squares = row_squares(sums)
    dots = paired_dots(model.vectors, np.arange(len(squares)), sums, model.columns)
    cosine = model.metric == "cosine"
    scales = inverse_roots(squares) if cosine else 1 / totals.weights
    shifts = (scales**2 * squares - 2 * scales * dots + model.squares).clip(0)
    if cosine:
        gain = (np.sqrt(squares) - dots * inverse_roots(model.squares)).sum()
    else:
        gain = totals.weights @ shifts
    moved = lay_out(scaled(sums, scales, model.dtype), model.columns, model.dtype, model.metric)
    return Move(moved, totals._replace(inertia=totals.inertia - gain), float(shifts.sum()))


def label(block: Matrix, state: State | None, model: SparseCentres) -> Labelled:
    """Return labels, and distances worked out in float64."""
    labels = nearest(block, model)
    squares = row_squares(block) if state is None else state[1]
    dots = paired_dots(block, labels, model.vectors, model.columns)
    if model.metric == "cosine":
        gaps = 1 - dots * inverse_roots(squares * model.squares[labels])
        return labels, np.where(gaps > _ROUNDING, gaps, 0)
    lengths = squares + model.squares[labels]
    gaps = lengths - 2 * dots
    return labels, np.sqrt(np.where(gaps > _ROUNDING * lengths, gaps, 0))
