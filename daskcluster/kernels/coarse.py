"""Lower bounds on distances from 16-bit copies of the points, for numba to inline.

A core multiplies 16-bit integers at twice the rate of float32, and the product form needs no
subtraction. A *coarse* point is its offset from an origin, in whole steps of 1 / `LENGTH` of its
length. Its two *measures* are its step and its squared length. See `vectors` for the other terms.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from daskcluster.kernels.vectors import INDEX, Vectors

LENGTH = 32_000  # A product of two coarse points then fits 31 bits.
SHORTEST = 1e-15  # Between these lengths, float32 holds every term.
LONGEST = 1e15
REGISTERS = 2  # Vectors of rows that meet a batch of `CENTRES` at once.
CENTRES = 4


@intrinsic  # type: ignore[untyped-decorator]
def fill_coarse(
    _: Any, rows: Any, row: Any, scale: Any, origin: Any, zoom: Any, tile: Any, slot: Any
) -> Any:
    """Round `(rows[row] * scale - origin[0]) * zoom` into `tile[slot]`, as 16-bit integers.

    The last vector is written whole, so it may spill into the next row.
    """

    def emit(*call: Any) -> None:
        vectors = Vectors(*call)
        build, (rows, row, scale, origin, zoom, tile, slot) = vectors.builder, vectors.arguments
        target, zooms = vectors.row(tile, slot), vectors.splat(zoom)
        # Adding this leaves the nearest integer in the lowest bits.
        shift = 1.5 * 2.0 ** (23 if vectors.bits.element.width == 32 else 52)
        shifts = ir.Constant(vectors.floats, [shift] * vectors.lanes)

        def write(gaps: Any, number: Any) -> None:
            bits = build.bitcast(vectors.call("fmuladd", gaps, zooms, shifts), vectors.bits)
            shorts = build.trunc(bits, ir.VectorType(ir.IntType(16), vectors.lanes))
            vectors.store(shorts, target, number)

        vectors.for_gaps(rows, row, scale, origin, INDEX(0), write)

    return types.void(rows, row, rows.dtype, origin, rows.dtype, tile, slot), emit


def _products(vectors: Vectors, panel: Any, batch: Any, pairs: Any, start: Any) -> list[Any]:
    """Return `start` plus the products of a coarse panel's points with each of a coarse batch."""
    build, lanes, word = vectors.builder, vectors.lanes, ir.IntType(32)
    shorts, words = (ir.VectorType(kind, 2 * lanes) for kind in (ir.IntType(16), word))
    sums = [vectors.variable(start) for _ in range(CENTRES)]
    with cgutils.for_range(build, pairs) as loop:
        points = build.sext(vectors.load(panel, loop.index, shorts), words)
        values = build.gep(batch, [build.mul(loop.index, INDEX(CENTRES))])
        for centre, total in enumerate(sums):
            pair = build.bitcast(vectors.splat(vectors.load(values, INDEX(centre), word)), shorts)
            terms = build.mul(points, build.sext(pair, words))
            # LLVM knows this pattern as one instruction, pmaddwd.
            both = build.add(
                *(vectors.pick(terms, terms, range(at, 2 * lanes, 2)) for at in (0, 1))
            )
            build.store(build.add(both, build.load(total)), total)
    return [build.load(total) for total in sums]


@intrinsic  # type: ignore[untyped-decorator]
def bound_tile(
    _: Any,
    tile: Any,
    panel: Any,
    own: Any,
    batches: Any,
    measures: Any,
    slack: Any,
    span: Any,
    out: Any,
    rows: Any,
    upcoming: Any,
) -> Any:
    """Bound from below the distances from a `tile` of coarse rows to `batches` of coarse centres.

    `panel` is room for the tile's transpose. `own` and `measures` are the two sides' measures.
    `slack` is the most that a product is short. A group is `span` batches. The rows of `out` get
    the centre of least bound, that bound, the next least, and then each group's least for any
    other centre. Meanwhile `rows[upcoming]` are fetched from memory, a few for each batch.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vectors = Vectors(context, builder, signature, arguments, REGISTERS)
        tile, panel, own, batches, measures, slack, span, out, rows, upcoming = vectors.arguments
        build, zeros = vectors.builder, ir.Constant(vectors.bits, None)
        count, pairs = vectors.extent(batches, 0), vectors.extent(batches, 1)
        vectors.transpose(tile.data, panel.data, pairs)

        waiting = vectors.extent(upcoming, 0)
        share = build.udiv(build.add(waiting, build.sub(count, INDEX(1))), count)

        def fetch_share(batch: Any) -> None:
            first = build.mul(batch, share)
            stop = vectors.smaller(build.add(first, share), waiting)
            with cgutils.for_range(build, stop, start=first) as loop:
                vectors.prefetch(rows, build.load(vectors.row(upcoming, loop.index)), INDEX(1))

        def bounds_to(batch: Any) -> Iterator[Any]:
            values, theirs = vectors.row(batches, batch), vectors.row(measures, batch)
            products = _products(vectors, panel.data, values, pairs, vectors.splat_index(slack))
            steps, squares = (vectors.load(own.data, INDEX(at), vectors.floats) for at in (0, 1))
            steps = build.fneg(build.fadd(steps, steps))
            for at, product in enumerate(products):
                step, square = (
                    vectors.splat(build.load(build.gep(theirs, [INDEX(place)])))
                    for place in (at, CENTRES + at)
                )
                scaled = build.fmul(build.sitofp(product, vectors.floats), step)
                bound = vectors.call("fmuladd", scaled, steps, build.fadd(squares, square))
                # Negative bounds are out of order among themselves, but all end as zero.
                yield build.bitcast(bound, vectors.bits)

        def root(bits: Any) -> Any:
            return vectors.call("sqrt", build.bitcast(vectors.larger(bits, zeros), vectors.floats))

        def write(values: Any, row: Any) -> None:
            vectors.store(values, vectors.row(out, row), INDEX(0))

        leaders, runner_up = vectors.no_leaders(), vectors.variable(vectors.highest)
        with cgutils.for_range_slice(build, INDEX(0), count, span) as (first, group):
            in_group, stop = vectors.no_leaders(), vectors.smaller(build.add(first, span), count)
            with cgutils.for_range(build, stop, start=first) as loop:
                fetch_share(loop.index)
                index = vectors.splat_index(build.mul(loop.index, INDEX(CENTRES)))
                for bounds in bounds_to(loop.index):
                    vectors.contend(in_group, bounds, index)
                    index = build.add(index, ir.Constant(vectors.bits, [1] * vectors.lanes))
            best, where, second = map(build.load, in_group)
            write(root(best), build.add(group, INDEX(3)))
            leads = build.icmp_signed("<", best, build.load(leaders.best))
            build.store(build.select(leads, second, build.load(runner_up)), runner_up)
            vectors.contend(leaders, best, where)
        best, where, second = map(build.load, leaders)
        runner_up = build.load(runner_up)
        vectors.store(build.sitofp(where, vectors.floats), out.data, INDEX(0))
        write(root(best), INDEX(1))
        write(root(vectors.smaller(runner_up, second)), INDEX(2))
        size, at_home = build.mul(span, INDEX(CENTRES)), root(runner_up)
        with cgutils.for_range_slice(build, INDEX(0), count, span) as (_, group):
            place = build.sub(where, vectors.splat_index(build.mul(group, size)))
            is_home = build.icmp_unsigned("<", place, vectors.splat_index(size))
            row = build.add(group, INDEX(3))
            least = vectors.load(vectors.row(out, row), INDEX(0), vectors.floats)
            write(build.select(is_home, at_home, least), row)

    return types.void(tile, panel, own, batches, measures, slack, span, out, rows, upcoming), emit
