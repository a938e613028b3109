"""Two float32 numbers in the room of one float64, so that an instruction does twice the work.

Lanes of pairs are loaded and stored as other lanes are. A lone pair is held as an int64.
"""

from typing import Any

from llvmlite import ir
from numba import types

from dataworth.compute.simd.lanes import LANES, as_vectors, intrinsic

_HALVES = ir.VectorType(ir.FloatType(), LANES)
_PAIRS = ir.VectorType(ir.FloatType(), 2 * LANES)


def _places(places: Any) -> Any:
    return ir.Constant(ir.VectorType(ir.IntType(32), len(places)), list(places))


@intrinsic
def pair(_: Any, first: Any, second: Any) -> Any:
    """Round two vectors of lanes into one of pairs."""
    side_by_side = [lane + half * LANES for lane in range(LANES) for half in (0, 1)]

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        halves = (builder.fptrunc(value, _HALVES) for value in values)
        pairs = builder.shuffle_vector(*halves, _places(side_by_side))
        return builder.bitcast(pairs, values[0].type)

    return first(first, second), emit


def _half(offset: int) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = builder.bitcast(values[0], _PAIRS)
        half = builder.shuffle_vector(pairs, pairs, _places(range(offset, 2 * LANES, 2)))
        return builder.fpext(half, values[0].type)

    return intrinsic(lambda _, pairs: (pairs(pairs), emit))


first_of, second_of = _half(0), _half(1)


@intrinsic
def add_product(_: Any, total: Any, cell: Any, lanes: Any) -> Any:
    """`total + cell * lanes`. If the cell is a pair, so are the others, and the halves go apart."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        number = builder.bitcast(values[1], ir.DoubleType())
        (cells,) = as_vectors(context, builder, [types.float64], [number])
        kind = _PAIRS if cell == types.int64 else cells.type
        a, b, c = (builder.bitcast(vector, kind) for vector in (values[0], cells, values[2]))
        result = builder.fadd(a, builder.fmul(b, c, flags=["contract"]), flags=["contract"])
        return builder.bitcast(result, cells.type)

    return total(total, cell, lanes), emit
