"""A value of up to 128 bytes of floats that kernels keep in vector registers.

LLVM vectorises a loop over a short row poorly, and keeps its running sum in memory. With these
operations the sum stays in registers; LLVM splits them to suit the CPU. None checks bounds.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANE_BYTES = 128


class _Lanes(types.Type):
    def __init__(self, dtype: Any, count: int = 0) -> None:
        self.dtype, self.count = dtype, count or 8 * LANE_BYTES // dtype.bitwidth
        super().__init__(f"Lanes({dtype}, {self.count})")


class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        item = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(item, lanes.count))


register_model(_Lanes)(_LanesModel)


def _row_pointer(context: Any, builder: Any, signature: Any, arguments: Any, vector: Any) -> Any:
    """Point at the row of a panel: the first two arguments are the panel and the row."""
    panel_type, row_type = signature.args[:2]
    panel = context.make_array(panel_type)(context, builder, arguments[0])
    rows = builder.bitcast(panel.data, vector.as_pointer())
    return builder.gep(rows, [context.cast(builder, arguments[1], row_type, types.intp)])


def _zero_lanes(_: Any, panel: Any) -> Any:
    """Return zeros of the panel's type."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return _Lanes(panel.dtype)(panel), emit


def _emit_load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    vector = context.get_value_type(signature.return_type)
    return builder.load(_row_pointer(context, builder, signature, arguments, vector), align=1)


def _load_lanes(_: Any, panel: Any, row: Any) -> Any:
    """Return `panel[row]`. Rows take `LANE_BYTES`, and count on through a stack of panels."""
    return _Lanes(panel.dtype)(panel, row), _emit_load


def _load_some_lanes(_: Any, panel: Any, row: Any, lanes: Any) -> Any:
    """As `load_lanes`, for rows as long as the tuple `lanes`, which is part of its type."""
    return _Lanes(panel.dtype, len(lanes))(panel, row, lanes), _emit_load


def _store_lanes(_: Any, panel: Any, row: Any, lanes: Any) -> Any:
    """Set `panel[row]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _row_pointer(context, builder, signature, arguments, arguments[2].type)
        builder.store(arguments[2], pointer, align=1)
        return context.get_dummy_value()

    return types.none(panel, row, _Lanes(panel.dtype)), emit


def _add_scaled(_: Any, total: Any, scale: Any, lanes: Any) -> Any:
    """Return `total + scale * lanes`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0].type
        first = builder.insert_element(vector(None), arguments[1], cgutils.int32_t(0))
        all_first = ir.VectorType(cgutils.int32_t, vector.count)(None)
        scales = builder.shuffle_vector(first, first, all_first)
        product = builder.fmul(scales, arguments[2], flags=["contract"])
        return builder.fadd(arguments[0], product, flags=["contract"])

    return total(total, total.dtype, total), emit


def _largest_lane(_: Any, lanes: Any) -> Any:
    """Return the largest value and the first lane that holds it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = best = arguments[0]
        count = values.type.count
        for level in range(count.bit_length() - 1):
            order = ir.VectorType(cgutils.int32_t, count)([i ^ (1 << level) for i in range(count)])
            swapped = builder.shuffle_vector(best, best, order)
            best = builder.select(builder.fcmp_ordered(">", best, swapped), best, swapped)
        holders = builder.bitcast(builder.fcmp_ordered("==", values, best), ir.IntType(count))
        lane = builder.zext(builder.cttz(holders, cgutils.false_bit), cgutils.intp_t)
        value = builder.extract_element(best, cgutils.int32_t(0))
        return context.make_tuple(builder, signature.return_type, [value, lane])

    return types.Tuple([lanes.dtype, types.intp])(lanes), emit


zero_lanes = intrinsic(_zero_lanes)
load_lanes = intrinsic(_load_lanes)
load_some_lanes = intrinsic(_load_some_lanes)
store_lanes = intrinsic(_store_lanes)
add_scaled = intrinsic(_add_scaled)
largest_lane = intrinsic(_largest_lane)
