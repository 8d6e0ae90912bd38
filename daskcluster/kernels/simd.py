"""The exact innermost loops of dense K-Means, for numba to inline. See `vectors` for the terms.

A distance to a panel is the sum of (x - c)^2 in column order, so it has the same bits wherever its
row lies, and loses nothing to an offset as |x|^2 - 2 x.c + |c|^2 would.
"""

from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from daskcluster.kernels.vectors import BATCH, INDEX, STRIP, Contenders, Vectors

MARKS = 64

_NARROW = (2, 3, 4)  # Columns so few that a loop over them would cost more than its work.


@intrinsic  # type: ignore[untyped-decorator]
def batch_distances(
    _: Any, rows: Any, chosen: Any, at: Any, panels: Any, first: Any, stop: Any, out: Any
) -> Any:
    """Fill `out[i]` with squared distances, `rows[chosen[at + i]]` to `panels[first:stop]`."""

    def emit(*call: Any) -> None:
        vectors = Vectors(*call)
        build, (rows, chosen, at, panels, first, stop, out) = vectors.builder, vectors.arguments
        batch = vectors.batch(rows, chosen, at)
        with cgutils.for_range(build, build.sub(stop, first)) as loop:
            panel = vectors.row(panels, build.add(first, loop.index))
            squares = vectors.squared_gaps(batch, [panel], vectors.extent(panels, 1))
            for i, found in enumerate(squares):
                vectors.store(found, vectors.row(out, INDEX(i)), loop.index)

    return types.void(rows, chosen, at, panels, first, stop, out), emit


@intrinsic  # type: ignore[untyped-decorator]
def batch_nearest(_: Any, rows: Any, chosen: Any, panels: Any, out: Any) -> Any:
    """Find the nearest point of `panels` for each of a batch of `rows[chosen]`.

    `out[:, i]` gets its number, its distance and that of the next nearest. Of equally near points
    the first wins.
    """

    def emit(*call: Any) -> None:
        vectors = Vectors(*call)
        build, (rows, chosen, panels, out) = vectors.builder, vectors.arguments
        batch, columns = vectors.batch(rows, chosen, INDEX(0)), vectors.extent(panels, 1)
        leaders = [vectors.no_leaders() for _ in batch]
        with cgutils.for_range(build, vectors.extent(panels, 0)) as loop:
            start = vectors.splat_index(build.mul(loop.index, INDEX(vectors.lanes)))
            numbers = build.add(start, ir.Constant(vectors.bits, list(range(vectors.lanes))))
            squares = vectors.squared_gaps(batch, [vectors.row(panels, loop.index)], columns)
            for own, found in zip(leaders, squares, strict=True):
                vectors.contend(own, found, numbers)
        best, where, second = vectors.knock_out(
            [Contenders(*map(build.load, one)) for one in leaders]
        )
        floats = ir.VectorType(vectors.floats.element, BATCH)
        roots = [vectors.call("sqrt", build.bitcast(bits, floats)) for bits in (best, second)]
        for field, value in enumerate([build.sitofp(where, floats), *roots]):
            vectors.store(value, vectors.row(out, INDEX(field)), INDEX(0))

    return types.void(rows, chosen, panels, out), emit


@intrinsic  # type: ignore[untyped-decorator]
def label_panels(_: Any, centres: Any, panels: Any, labels: Any) -> Any:
    """Write to `labels` the first nearest of `centres` for each lane of `panels`."""

    def emit(*call: Any) -> None:
        vectors = Vectors(*call)
        build, (centres, panels, labels) = vectors.builder, vectors.arguments
        count, int32s = vectors.extent(panels, 0), ir.VectorType(ir.IntType(32), vectors.lanes)

        def label_all(columns: Any) -> None:
            # Narrow points stay in registers; wider ones need eight sums under way at once.
            across, down = (2, 1) if isinstance(columns, ir.Constant) else (4, 2)
            k = vectors.extent(centres, 0)
            with cgutils.for_range_slice(build, INDEX(0), count, INDEX(across)) as (first, _):
                places = vectors.run(first, across, count)
                points = [vectors.row(panels, place) for place in places]
                leaders = [vectors.no_leaders() for _ in places]
                with cgutils.for_range_slice(build, INDEX(0), k, INDEX(down)) as (start, _):
                    tried = vectors.run(start, down, k)
                    rows = [build.gep(centres.data, [build.mul(one, columns)]) for one in tried]
                    squares = iter(vectors.squared_gaps(rows, points, columns))
                    for index in map(vectors.splat_index, tried):
                        for best, where, _ in leaders:
                            vectors.keep_nearer(best, where, next(squares), index)
                for place, (_, where, _) in zip(places, leaders, strict=True):
                    vectors.store(build.trunc(build.load(where), int32s), labels.data, place)

        vectors.specialise(vectors.extent(panels, 1), _NARROW, label_all)

    return types.void(centres, panels, labels), emit


@intrinsic  # type: ignore[untyped-decorator]
def fill_panel(_: Any, rows: Any, start: Any, panels: Any, panel: Any) -> Any:
    """Copy a panel's worth of `rows`, from `start` on, into `panels[panel]`."""

    def emit(*call: Any) -> None:
        vectors = Vectors(*call)
        rows, start, panels, panel = vectors.arguments
        copy = partial(vectors.transpose, vectors.row(rows, start), vectors.row(panels, panel))
        vectors.specialise(vectors.extent(rows, 1), range(1, STRIP + 1), copy)

    return types.void(rows, start, panels, panel), emit


@intrinsic  # type: ignore[untyped-decorator]
def squared_gap(_: Any, rows: Any, row: Any, scale: Any, points: Any, point: Any) -> Any:
    """Return the squared distance from `rows[row] * scale` to `points[point]`, in any order."""

    def emit(*call: Any) -> Any:
        vectors = Vectors(*call)
        build = vectors.builder
        totals = [vectors.variable(ir.Constant(vectors.floats, None)) for _ in range(2)]

        def add(gaps: Any, _: Any) -> None:  # The sums take turns, so neither waits.
            one, other = map(build.load, totals)
            build.store(other, totals[0])
            build.store(vectors.call("fmuladd", gaps, gaps, one), totals[1])

        rows, row, scale, points, point = vectors.arguments
        vectors.for_gaps(rows, row, scale, points, point, add)
        return vectors.total(build.fadd(*map(build.load, totals)))

    return rows.dtype(rows, row, rows.dtype, points, point), emit


@intrinsic  # type: ignore[untyped-decorator]
def differing(_: Any, one: Any, other: Any, start: Any) -> Any:
    """Return a bit for each of `MARKS` integers from `start`, set where the two arrays differ."""

    def emit(context: Any, build: Any, signature: Any, arguments: Any) -> Any:
        run = ir.VectorType(context.get_value_type(one.dtype), MARKS).as_pointer()
        runs = []
        for kind, value in zip((one, other), arguments, strict=False):
            first = build.gep(context.make_array(kind)(context, build, value).data, [arguments[2]])
            runs.append(build.load(build.bitcast(first, run), align=1))
        return build.bitcast(build.icmp_signed("!=", *runs), ir.IntType(MARKS))

    return types.uint64(one, other, types.int64), emit


@intrinsic  # type: ignore[untyped-decorator]
def prefetch_rows(_: Any, rows: Any, row: Any, count: Any) -> Any:
    """Start bringing `count` rows into the second-level cache. They may lie past the end."""

    def emit(*call: Any) -> None:
        vectors = Vectors(*call)
        vectors.prefetch(*vectors.arguments)

    return types.void(rows, row, count), emit
