"""Agglomeration of weighted leaves, from their distances or straight from narrow points.

Each kernel writes `merges` (leaves - 1 x 3): a leaf of either side, and the height. It works in
`room` (3 x leaves, zeros) and `books` (4 x leaves: two lines of 0, 1, 2..., then two of zeros).

Every cluster remembers a neighbour and a lower bound on the distance to its nearest one. The lowest
bound is merged if it still holds, and measured again if not. Unlike a chain of nearest neighbours,
this also serves the centroid and median linkages, whose heights can fall.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from daskcluster.kernels.jit import inlined, kernel

type Floats = NDArray[np.float64]
type Integers = NDArray[np.int64]

METHODS = ("single", "complete", "average", "weighted", "centroid", "median", "ward")
SINGLE, COMPLETE, AVERAGE, WEIGHTED, CENTROID, MEDIAN, WARD = range(7)
_RUN = 128
_AHEAD = 64


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_: Any, values: Any, index: Any) -> Any:
    """Start to load one value's cache line. The CPU cannot foresee a walk down a column."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        data = context.make_array(values)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        read, keep, is_data = map(cgutils.int32_t, (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, read, keep, is_data])

    return types.void(values, index), emit


@kernel
def _first_least(values: Floats) -> int:
    """Values are not negative, so their bits order as integers, whose minimum vectorises."""
    bits = values.view(np.int64)
    best, place = bits[0], 0
    for start in range(0, len(bits), _RUN):
        run, least = bits[start : start + _RUN], best
        for index in range(len(run)):
            least = run[index] if run[index] < least else least
        if least < best:
            best, place = least, start
    while bits[place] != best:
        place += 1
    return place


@inlined
def _joined(
    method: int, to_a: float, to_b: float, apart: float, a: float, b: float, own: float
) -> float:
    """Lance and Williams' update, for weights `a`, `b` and `own`. From CENTROID on, of squares."""
    if method == SINGLE:
        return to_a if to_a < to_b else to_b
    if method == COMPLETE:
        return to_a if to_a > to_b else to_b
    if method == WARD:
        joined = ((a + own) * to_a + (b + own) * to_b - own * apart) / (a + b + own)
    else:
        share = a / (a + b) if method in (AVERAGE, CENTROID) else 0.5
        joined = to_b + share * (to_a - to_b)
        if method >= CENTROID:
            joined -= share * (1 - share) * apart
    return abs(joined)


@kernel
def link_distances(
    method: int,
    distances: Floats,
    origins: Integers,
    weights: Floats,
    books: Integers,
    room: Floats,
    merges: Floats,
) -> None:
    """Link by condensed `distances`, where that of i < j lies at `origins[i] + j`.

    A cluster looks only at later ones, which lie side by side. All but `origins` is overwritten.
    """
    count, live, neighbours = len(weights), books[0], books[1]
    bounds, gone, scratch = room[0], room[1], room[2]
    bounds[count - 1] = np.inf
    for step in range(count - 1):
        while True:
            a = _first_least(bounds)
            b = neighbours[a]
            if b != a and distances[origins[a] + b] + gone[b] == bounds[a]:
                break
            row, absent = distances[origins[a] + a + 1 : origins[a] + count], gone[a + 1 :]
            for other in range(len(row)):
                scratch[other] = row[other] + absent[other]
            b = _first_least(scratch[: len(row)])
            neighbours[a], bounds[a] = a + 1 + b, scratch[b]
        apart, kept = bounds[a], 0
        merges[step, 0], merges[step, 1], merges[step, 2] = a, b, apart
        bounds[a] = gone[a] = np.inf
        for place in range(count - step):
            other = live[place]
            live[kept] = other
            kept += other != a
        weight_a, weight_b = weights[a], weights[b]
        for place in range(kept):
            other, at = live[place], np.uint64(live[place])
            coming = live[place + _AHEAD] if place + _AHEAD < kept else b
            if coming < b:
                _prefetch(distances, origins[coming] + b)
                _prefetch(distances, origins[coming] + (a if coming < a else b))
            if other != b:
                from_a = np.uint64(origins[at] + a if other < a else origins[a] + other)
                from_b = np.uint64(origins[at] + b if other < b else origins[b] + other)
                to_a, to_b = distances[from_a], distances[from_b]
                joined = _joined(method, to_a, to_b, apart, weight_a, weight_b, weights[at])
                distances[from_b] = joined
                if other < b and joined <= bounds[at]:
                    neighbours[at], bounds[at] = b, joined
        neighbours[b] = b  # To be measured next, unless it is the last cluster.
        bounds[b] = 0 if b < count - 1 else np.inf
        weights[b] += weights[a]


@kernel
def _fill_squares(points: Floats, point: int, squares: Floats) -> None:
    """Write the squared distances from one of `points` (columns x points) to the first ones."""
    for other in range(len(squares)):
        squares[other] = 0
    for column in range(len(points)):
        values, own = points[column], points[column, point]
        for other in range(len(squares)):
            squares[other] += (values[other] - own) * (values[other] - own)


@kernel
def link_centres(
    method: int, points: Floats, weights: Floats, books: Integers, room: Floats, merges: Floats
) -> None:
    """Link `points` (columns x leaves) by Ward, centroid or median, with squared heights.

    Live clusters are kept at the front. All arguments are overwritten.
    """
    leaf_at, place_of, neighbours, measured_at = books[0], books[1], books[2], books[3]
    bounds, changed_at = room[0], room[1]
    count = len(weights)
    for step in range(count - 1):
        live = count - step
        squares = room[2, :live]
        while True:
            a = _first_least(bounds[:live])
            if measured_at[a] > changed_at[neighbours[a]]:
                break
            _fill_squares(points, a, squares)
            if method == WARD:
                own = weights[a]
                for other in range(live):
                    squares[other] *= 2 * own * weights[other] / (own + weights[other])
            squares[a] = np.inf
            b = _first_least(squares)
            bounds[a], neighbours[a], measured_at[a] = squares[b], leaf_at[b], step + 1
        b = place_of[neighbours[a]]
        merges[step, 0], merges[step, 1], merges[step, 2] = leaf_at[a], leaf_at[b], bounds[a]
        changed_at[leaf_at[a]], changed_at[leaf_at[b]] = np.inf, step + 1
        share = 0.5 if method == MEDIAN else weights[a] / (weights[a] + weights[b])
        weights[b] += weights[a]
        bounds[b], measured_at[b] = 0, 0  # The new cluster answers for all of its own pairs.
        last = live - 1
        for column in range(len(points)):
            points[column, b] += share * (points[column, a] - points[column, b])
            points[column, a] = points[column, last]
        weights[a], bounds[a], leaf_at[a] = weights[last], bounds[last], leaf_at[last]
        neighbours[a], measured_at[a] = neighbours[last], measured_at[last]
        place_of[leaf_at[a]] = a


@kernel
def span_points(points: Floats, books: Integers, room: Floats, merges: Floats) -> None:
    """Write the edges of the minimum spanning tree, by Prim's method, with squared lengths."""
    leaf_at, neighbours, bounds = books[0], books[2], room[0]
    count = len(leaf_at)
    for other in range(count):
        bounds[other] = np.inf
    newest = 0
    for step in range(count - 1):
        last, leaf = count - step - 1, leaf_at[newest]
        squares = room[2, : last + 1]
        _fill_squares(points, newest, squares)
        for other in range(last + 1):
            neighbours[other] = leaf if squares[other] < bounds[other] else neighbours[other]
            bounds[other] = squares[other] if squares[other] < bounds[other] else bounds[other]
        for column in range(len(points)):
            points[column, newest] = points[column, last]
        bounds[newest], neighbours[newest] = bounds[last], neighbours[last]
        leaf_at[newest] = leaf_at[last]
        newest = _first_least(bounds[:last])
        merges[step, 0], merges[step, 1] = leaf_at[newest], neighbours[newest]
        merges[step, 2] = bounds[newest]


@kernel
def number_merges(merges: Floats, parents: Integers, linkage: Floats) -> None:
    """Write SciPy's form, where merge i makes node leaves + i. `parents` starts as 0, 1, 2..."""
    count = len(merges) + 1
    for step in range(len(merges)):
        size = 0.0
        for side in range(2):
            node = np.int64(merges[step, side])
            while parents[node] != node:
                parents[node] = parents[parents[node]]
                node = parents[node]
            parents[node] = count + step
            linkage[step, side] = node
            size += 1.0 if node < count else linkage[node - count, 3]
        if linkage[step, 0] > linkage[step, 1]:
            linkage[step, 0], linkage[step, 1] = linkage[step, 1], linkage[step, 0]
        linkage[step, 2], linkage[step, 3] = merges[step, 2], size
