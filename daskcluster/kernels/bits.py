"""Machine operations that numba lacks, as portable LLVM instructions for use inside kernels."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

PADDING = 128  # Spare bytes that a buffer needs after its content, for the wide reads below.

_BYTE, _WORD = ir.IntType(8), ir.IntType(64)


def _intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Register a definition, which takes numba's typing context before the caller's arguments."""
    operation: Callable[..., Any] = extending.intrinsic(definition)
    return operation


def _address(context: Any, builder: Any, signature: Any, values: Any, width: int) -> Any:
    """Point at `values[0][values[1]]`, checking all `width` bytes under NUMBA_BOUNDSCHECK."""
    array = context.make_array(signature.args[0])(context, builder, values[0])
    if context.enable_boundscheck:
        for byte in (values[1], builder.add(values[1], _WORD(width - 1))):
            cgutils.do_boundscheck(context, builder, byte, array.nitems)
    return builder.gep(array.data, [values[1]])


@_intrinsic
def load_word(_: Any, data: Any, position: Any) -> Any:
    """Return eight bytes of `data` as one little-endian number."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, 8)
        return builder.load(builder.bitcast(address, _WORD.as_pointer()), align=1)

    return types.uint64(data, types.int64), generate


@_intrinsic
def store_word(_: Any, data: Any, position: Any, word: Any) -> Any:
    """Write `word` over eight bytes of `data`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, 8)
        builder.store(values[2], builder.bitcast(address, _WORD.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.none(data, types.int64, types.uint64), generate


@_intrinsic
def match_mask(_: Any, data: Any, position: Any, byte: Any) -> Any:
    """Return a bit for each of 64 bytes of `data`, set where it equals `byte`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.VectorType(_BYTE, 64)
        address = _address(context, builder, signature, values, 64)
        found = builder.load(builder.bitcast(address, vector.as_pointer()), align=1)
        first = builder.insert_element(vector(None), values[2], _WORD(0))
        wanted = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), 64)(None))
        return builder.bitcast(builder.icmp_unsigned("==", found, wanted), _WORD)

    return types.uint64(data, types.int64, types.uint8), generate


@_intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """Return the position of the lowest set bit."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return types.int64(types.uint64), generate


@_intrinsic
def count_bits(_: Any, word: Any) -> Any:
    """Return the number of set bits."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ctpop(values[0])

    return types.uint64(types.uint64), generate


@_intrinsic
def without_lowest_bit(_: Any, word: Any) -> Any:
    """Return `word` with its lowest set bit cleared."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.and_(values[0], builder.sub(values[0], _WORD(1)))

    return types.uint64(types.uint64), generate


@_intrinsic
def load_prefix(_: Any, data: Any, position: Any, length: Any) -> Any:
    """Return `load_word` with all but the first `length` bytes zeroed, without branching."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, 8)
        word = builder.load(builder.bitcast(address, _WORD.as_pointer()), align=1)
        length = values[2]
        length = builder.select(builder.icmp_signed("<", length, _WORD(0)), _WORD(0), length)
        length = builder.select(builder.icmp_signed(">", length, _WORD(8)), _WORD(8), length)
        half = builder.shl(length, _WORD(2))  # One shift by all 64 bits would be undefined.
        return builder.and_(word, builder.not_(builder.shl(builder.shl(_WORD(-1), half), half)))

    return types.uint64(data, types.int64, types.int64), generate


@_intrinsic
def folded_product(_: Any, left: Any, right: Any) -> Any:
    """Return the two halves of the 128-bit product, XORed: the mixing step of a hash."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(builder.zext(values[0], wide), builder.zext(values[1], wide))
        return builder.trunc(builder.xor(product, builder.lshr(product, wide(64))), _WORD)

    return types.uint64(types.uint64, types.uint64), generate


@_intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start bringing `array[index]` into the cache. The index may be out of bounds."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), _BYTE.as_pointer())
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, flag(0), flag(3), flag(1)])  # Read, keep close, data.
        return context.get_dummy_value()

    return types.none(array, types.int64), generate
