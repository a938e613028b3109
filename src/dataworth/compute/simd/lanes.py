"""Eight float64 numbers as one Numba value, so that kernels work on eight models at once.

LLVM maps the vector to the processor's SIMD registers, whichever it has. Arithmetic mixes lanes
and scalars, and a comparison gives 1.0 or 0.0 in each lane. `load` and `store` see a contiguous
array as a run of such vectors, whatever its shape, and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from dataworth.compute.simd.compiling import inline, kernel

LANES = 8
Lanes = Any

_FLOATS = ir.VectorType(ir.DoubleType(), LANES)
_BITS = ir.VectorType(ir.IntType(64), LANES)
_Emit = Callable[..., Any]
# Callers do not pass an intrinsic's first parameter, which Numba's annotations overlook.
intrinsic: Any = extending.intrinsic


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def as_vectors(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """The arguments as vectors, with each scalar copied to every lane."""
    zeros = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
    vectors = []
    for kind, value in zip(kinds, values, strict=True):
        if kind != _lanes:
            scalar = context.cast(builder, value, kind, types.float64)
            one = builder.insert_element(_FLOATS(ir.Undefined), scalar, ir.IntType(32)(0))
            value = builder.shuffle_vector(one, one, zeros)
        vectors.append(value)
    return vectors


def _lowered(emit: _Emit) -> _Emit:
    return lambda context, builder, signature, values: emit(
        builder, *as_vectors(context, builder, signature.args, values)
    )


def _define_operator(operation: Any, emit: _Emit) -> None:
    type_callable(operation)(lambda _: lambda a, b: _lanes if _lanes in (a, b) else None)
    for kinds in [(_lanes, _lanes), (_lanes, types.Number), (types.Number, _lanes)]:
        lower_builtin(operation, *kinds)(_lowered(emit))


def _arithmetic(name: str) -> _Emit:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _comparison(symbol: str) -> _Emit:
    return lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(symbol, a, b), _FLOATS)


for _name, _instruction in [("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")]:
    _define_operator(getattr(operator, _name), _arithmetic(_instruction))
    _define_operator(getattr(operator, "i" + _name), _arithmetic(_instruction))
for _name, _symbol in [("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">="), ("eq", "==")]:
    _define_operator(getattr(operator, _name), _comparison(_symbol))


def _pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(builder.bitcast(data, _FLOATS.as_pointer()), [values[1]])


def _holds_lanes(array: Any) -> bool:
    holds = (types.float64, types.int64)
    return isinstance(array, types.Array) and array.dtype in holds and array.layout == "C"


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, values), align=8)

    return (_lanes(array, types.intp), emit) if _holds_lanes(array) else None


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        (vector,) = as_vectors(context, builder, signature.args[2:], values[2:])
        builder.store(vector, _pointer(context, builder, signature, values), align=8)

    return (types.void(array, types.intp, value), emit) if _holds_lanes(array) else None


@intrinsic
def lane(_: Any, vector: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(*values)

    return types.float64(vector, types.intp), emit


@intrinsic
def spread(_: Any, scalar: Any) -> Any:
    return _lanes(scalar), _lowered(lambda builder, vector: vector)


@intrinsic
def from_bits(_: Any, byte: Any) -> Any:
    """1.0 in each lane whose bit is set, counting from the lowest."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.uitofp(
            builder.bitcast(values[0], ir.VectorType(ir.IntType(1), LANES)), _FLOATS
        )

    return _lanes(types.uint8), emit


@intrinsic
def where(_: Any, condition: Any, a: Any, b: Any) -> Any:
    def emit(builder: Any, condition: Any, a: Any, b: Any) -> Any:
        return builder.select(builder.fcmp_unordered("!=", condition, _FLOATS(None)), a, b)

    return _lanes(condition, a, b), _lowered(emit)


def _choice(symbol: str) -> _Emit:
    return _lowered(lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), a, b))


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    return _lanes(a, b), _choice("<")


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    return _lanes(a, b), _choice(">")


@intrinsic
def absolute(_: Any, vector: Any) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fabs.v{LANES}f64")
        return builder.call(function, [vector])

    return _lanes(vector), _lowered(emit)


def _on_bits(instruction: str) -> Any:
    """An integer instruction on each lane's bit pattern, with one integer as its other operand."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operand = builder.bitcast(values[1], ir.DoubleType())
        (operands,) = as_vectors(context, builder, [types.float64], [operand])
        bits = (builder.bitcast(vector, _BITS) for vector in (values[0], operands))
        return builder.bitcast(getattr(builder, instruction)(*bits), _FLOATS)

    return intrinsic(lambda _, vector, operand: (_lanes(vector, types.int64), emit))


bits_and, bits_or, shift_left, shift_right = map(_on_bits, ["and_", "or_", "shl", "lshr"])


@inline
def largest(vector: Lanes) -> float:
    found = lane(vector, 0)
    for at in range(1, LANES):
        found = max(found, lane(vector, at))
    return found


@inline
def sum_lanes(vector: Lanes) -> float:
    total = 0.0
    for at in range(LANES):
        total += lane(vector, at)
    return total


@inline
def padded(count: int) -> int:
    """The next multiple of the number of lanes."""
    return (count + LANES - 1) // LANES * LANES


@kernel
def empty_lanes(count: int) -> np.ndarray:
    """Room for `count` vectors, flat, aligned so that none straddles two cache lines."""
    room = np.empty((count + 1) * LANES)
    skip = LANES - np.intp(room.ctypes.data) // 8 % LANES
    return room[skip : skip + count * LANES]
