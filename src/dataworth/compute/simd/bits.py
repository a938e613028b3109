"""Sets of small numbers as the bits of an integer."""

from typing import Any

from llvmlite import ir
from numba import types

from dataworth.compute.simd.lanes import intrinsic

SETS_AT_ONCE = 64


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ctpop(values[0])

    return types.int64(types.int64), emit


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(0))

    return types.int64(types.int64), emit


@intrinsic
def disjoint(_: Any, some: Any, others: Any, start: Any) -> Any:
    """Bit i says whether `some[start + i] & others[start + i]` is 0, for `SETS_AT_ONCE` of them.

    Both are contiguous arrays of one type of integer. No bounds are checked.
    """
    sets = ir.VectorType(ir.IntType(some.dtype.bitwidth), SETS_AT_ONCE)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        loaded = []
        for kind, value in zip(signature.args[:2], values, strict=False):
            first = builder.gep(context.make_array(kind)(context, builder, value).data, values[2:])
            loaded.append(builder.load(builder.bitcast(first, sets.as_pointer()), align=1))
        empty = builder.icmp_unsigned("==", builder.and_(*loaded), sets(None))
        return builder.bitcast(empty, ir.IntType(SETS_AT_ONCE))

    return types.int64(some, others, types.intp), emit
