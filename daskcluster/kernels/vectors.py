"""Writes LLVM vector code for the innermost loops of dense K-Means.

LLVM does not keep a tile of sums in registers by itself, and BLAS cannot fuse the argmin.

A *panel* holds one vector's worth of points, column by column: `panels[p, column, lane]`. A *batch*
is `BATCH` ordinary rows.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils

from daskcluster.kernels.jit import CPU_FEATURES

BATCH = 8  # Enough independent sums to hide the latency of two multiply-add units.
STRIP = 4  # Columns that are transposed at once.

VECTOR_BYTES = 64 if "+avx512f" in CPU_FEATURES else 32

INDEX = ir.IntType(64)
_CACHE_LINE = 64


class Contenders(NamedTuple):
    """In each lane: the least distance so far, the number of its point, and the next least."""

    best: Any
    where: Any
    second: Any


class Vectors:
    """Emits operations on vectors of the first argument's float type.

    Distances are compared as signed integers, which keeps their order and is quicker.
    """

    def __init__(
        self, context: Any, builder: Any, signature: Any, arguments: Any, registers: int = 1
    ) -> None:
        self.builder = builder
        self.arguments = [
            context.make_array(kind)(context, builder, value)
            if isinstance(kind, types.Array)
            else value
            if isinstance(kind, types.Float)
            else context.cast(builder, value, kind, types.int64)
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        dtype = signature.args[0].dtype
        self.lanes = registers * VECTOR_BYTES * 8 // dtype.bitwidth
        self.floats = ir.VectorType(context.get_value_type(dtype), self.lanes)
        self.bits = ir.VectorType(ir.IntType(dtype.bitwidth), self.lanes)
        infinity = ir.Constant(self.floats, [math.inf] * self.lanes)
        self.highest = builder.bitcast(infinity, self.bits)

    def extent(self, array: Any, axis: int) -> Any:
        return self.builder.extract_value(array.shape, axis)

    def row(self, array: Any, index: Any) -> Any:
        """Point to `array[index]`."""
        offset = self.builder.mul(index, self.builder.extract_value(array.strides, 0))
        return cgutils.pointer_add(self.builder, array.data, offset)

    def _at(self, pointer: Any, vector: Any, kind: Any) -> Any:
        return self.builder.gep(self.builder.bitcast(pointer, kind.as_pointer()), [vector])

    def load(self, pointer: Any, vector: Any, kind: Any) -> Any:
        return self.builder.load(self._at(pointer, vector, kind), align=1)

    def store(self, value: Any, pointer: Any, vector: Any) -> None:
        self.builder.store(value, self._at(pointer, vector, value.type), align=1)

    def prefetch(self, rows: Any, row: Any, count: Any) -> None:
        """Start bringing `count` rows into the second-level cache."""
        build, word = self.builder, ir.IntType(32)
        start = build.bitcast(self.row(rows, row), cgutils.voidptr_t)
        size = build.mul(build.extract_value(rows.strides, 0), count)
        stop = build.add(size, INDEX(_CACHE_LINE - 1))
        kind = ir.FunctionType(ir.VoidType(), [start.type, word, word, word])
        prefetch = cgutils.get_or_insert_function(build.module, kind, "llvm.prefetch.p0")
        with cgutils.for_range_slice(build, INDEX(0), stop, INDEX(_CACHE_LINE)) as (offset, _):
            build.call(prefetch, [build.gep(start, [offset]), word(0), word(2), word(1)])

    def variable(self, value: Any) -> Any:
        return cgutils.alloca_once_value(self.builder, value)

    def splat(self, value: Any) -> Any:
        empty = ir.Constant(ir.VectorType(value.type, self.lanes), None)
        first = self.builder.insert_element(empty, value, INDEX(0))
        return self.pick(first, empty, [0] * self.lanes)

    def splat_index(self, index: Any) -> Any:
        return self.splat(self.builder.trunc(index, self.bits.element))

    def batch(self, rows: Any, chosen: Any, at: Any) -> list[Any]:
        """Point to each row of `rows[chosen[at : at + BATCH]]`."""
        places = [self.row(chosen, self.builder.add(at, INDEX(i))) for i in range(BATCH)]
        return [self.row(rows, self.builder.load(place)) for place in places]

    def specialise(self, value: Any, usual: Iterable[int], emit: Callable[[Any], None]) -> None:
        """Call `emit(value)`, with a constant for each `usual` value, so that LLVM unrolls it."""
        build = self.builder
        other, end = build.append_basic_block(), build.append_basic_block()
        switch, cases = build.switch(value, other), [(value, other)]
        for number in usual:
            cases.append((INDEX(number), build.append_basic_block()))
            switch.add_case(*cases[-1])
        for known, block in cases:
            build.position_at_end(block)
            emit(known)
            build.branch(end)
        build.position_at_end(end)

    def run(self, start: Any, length: int, stop: Any) -> list[Any]:
        """Return `length` indices from `start`. Those that would reach `stop` repeat the last."""
        build, last = self.builder, self.builder.sub(stop, INDEX(1))
        return [start, *(self.smaller(build.add(start, INDEX(i)), last) for i in range(1, length))]

    def transpose(self, source: Any, target: Any, columns: Any) -> None:
        """Copy a vector's worth of rows at `source` into the panel at `target`.

        `columns` is a constant, or at least `STRIP`.
        """
        build = self.builder

        def spread(rows: Any, first: Any) -> None:
            size = rows.type.count
            for column in range(size // self.lanes):
                values = self.pick(rows, rows, range(column, size, size // self.lanes))
                self.store(values, target, build.add(first, INDEX(column)))

        if isinstance(columns, ir.Constant):
            whole = ir.VectorType(self.floats.element, columns.constant * self.lanes)
            spread(self.load(source, INDEX(0), whole), INDEX(0))
            return
        strip = ir.VectorType(self.floats.element, STRIP)
        with cgutils.for_range_slice(build, INDEX(0), columns, INDEX(STRIP)) as (start, _):
            first = self.smaller(start, build.sub(columns, INDEX(STRIP)))  # The last may overlap.
            places = (build.add(build.mul(columns, INDEX(i)), first) for i in range(self.lanes))
            parts = [self.load(build.gep(source, [place]), INDEX(0), strip) for place in places]
            while len(parts) > 1:
                joined = range(2 * parts[0].type.count)
                pairs = zip(parts[::2], parts[1::2], strict=True)
                parts = [self.pick(one, other, joined) for one, other in pairs]
            spread(parts[0], first)

    def pick(self, one: Any, other: Any, lanes: Sequence[int]) -> Any:
        """Return some `lanes` of two vectors put end to end."""
        mask = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
        return self.builder.shuffle_vector(one, other, mask)

    def for_gaps(
        self, rows: Any, row: Any, scale: Any, points: Any, point: Any, use: Callable[..., None]
    ) -> None:
        """Call `use(gaps, number)` for each vector of `rows[row] * scale - points[point]`."""
        build, lanes, columns = self.builder, INDEX(self.lanes), self.extent(rows, 1)
        pointers, scales = (self.row(rows, row), self.row(points, point)), self.splat(scale)
        whole, rest = build.udiv(columns, lanes), build.urem(columns, lanes)
        with cgutils.for_range(build, whole) as loop:
            values, others = (self.load(at, loop.index, self.floats) for at in pointers)
            use(build.fsub(build.fmul(values, scales), others), loop.index)
        with build.if_then(build.icmp_signed(">", rest, INDEX(0))):
            values, others = (self._load_part(at, whole, rest) for at in pointers)
            use(build.fsub(build.fmul(values, scales), others), whole)

    def _load_part(self, pointer: Any, vector: Any, count: Any) -> Any:
        """Load only the first `count` lanes, and make the rest zero."""
        numbers = ir.Constant(self.bits, list(range(self.lanes)))
        mask = self.builder.icmp_signed("<", numbers, self.splat_index(count))
        place, zeros = self._at(pointer, vector, self.floats), ir.Constant(self.floats, None)
        return self._intrinsic("masked.load", zeros, [place, ir.IntType(32)(1), mask, zeros], ".p0")

    def total(self, vector: Any) -> Any:
        """Add up the lanes."""
        while (half := vector.type.count // 2) > 0:
            halves = (self.pick(vector, vector, range(at, at + half)) for at in (0, half))
            vector = self.builder.fadd(*halves)
        return self.builder.extract_element(vector, INDEX(0))

    def call(self, name: str, *operands: Any) -> Any:
        """Apply one of LLVM's functions of floats."""
        return self._intrinsic(name, operands[0], operands)

    def _intrinsic(self, name: str, like: Any, operands: Any, suffix: str = "") -> Any:
        vector = like.type
        kind = ir.FunctionType(vector, [operand.type for operand in operands])
        full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}{suffix}"
        function = cgutils.get_or_insert_function(self.builder.module, kind, full_name)
        return self.builder.call(function, operands)

    def smaller(self, one: Any, other: Any) -> Any:
        return self.builder.select(self.builder.icmp_signed("<", one, other), one, other)

    def larger(self, one: Any, other: Any) -> Any:
        return self.builder.select(self.builder.icmp_signed(">", one, other), one, other)

    def knock_out(self, rows: list[Contenders]) -> Contenders:
        """Play off the lanes of each row, all rows at once, until one lane is left for each."""
        build, compare = self.builder, self.builder.icmp_signed

        def shuffled(pair: list[Contenders], start: int, step: int) -> Contenders:
            lanes = range(start, len(pair) * pair[0].best.type.count, step)
            fields = zip(pair[0], pair[-1], strict=True)
            return Contenders(*(self.pick(one, other, lanes) for one, other in fields))

        def play(pair: list[Contenders]) -> Contenders:
            even, odd = shuffled(pair, 0, 2), shuffled(pair, 1, 2)
            tied = build.and_(
                compare("==", odd.best, even.best), compare("<", odd.where, even.where)
            )
            odd_wins = build.or_(compare("<", odd.best, even.best), tied)
            second = self.smaller(even.second, odd.second)
            return Contenders(
                self.smaller(even.best, odd.best),
                build.select(odd_wins, odd.where, even.where),
                self.smaller(second, self.larger(even.best, odd.best)),
            )

        for _ in range(self.lanes.bit_length() - 1):
            rows = [play(rows[start : start + 2]) for start in range(0, len(rows), 2)]
        return shuffled(rows, 0, 1)

    def keep_nearer(self, best: Any, where: Any, distances: Any, index: Any) -> None:
        """In each lane where `distances` beats the variable `best`, note it and its `index`."""
        build, before = self.builder, self.builder.load(best)
        nearer = build.icmp_signed("<", distances, before)
        build.store(build.select(nearer, index, build.load(where)), where)
        build.store(self.smaller(distances, before), best)

    def contend(self, leaders: Contenders, distances: Any, index: Any) -> None:
        """As `keep_nearer`, for variables that also keep the next least distance."""
        loser = self.larger(distances, self.builder.load(leaders.best))
        self.builder.store(self.smaller(loser, self.builder.load(leaders.second)), leaders.second)
        self.keep_nearer(leaders.best, leaders.where, distances, index)

    def no_leaders(self) -> Contenders:
        """Return variables for `contend`."""
        zeros = ir.Constant(self.bits, None)
        return Contenders(*map(self.variable, (self.highest, zeros, self.highest)))

    def squared_gaps(self, rows: list[Any], panels: list[Any], columns: Any) -> list[Any]:
        """Return the squared distances from each row to the points of each panel, as bits."""
        build = self.builder
        sums = [self.variable(ir.Constant(self.floats, None)) for _ in product(rows, panels)]
        with cgutils.for_range(build, columns) as loop:
            points = [self.load(panel, loop.index, self.floats) for panel in panels]
            values = (self.splat(build.load(build.gep(row, [loop.index]))) for row in rows)
            pairs = ((value, point) for value in values for point in points)
            for (value, point), total in zip(pairs, sums, strict=True):
                gap = build.fsub(point, value)
                build.store(self.call("fmuladd", gap, gap, build.load(total)), total)
        return [build.bitcast(build.load(total), self.bits) for total in sums]
