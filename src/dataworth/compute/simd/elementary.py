"""The exponential and the logarithm of lanes, for which LLVM has no vector instruction."""

import numpy as np

from dataworth.compute.simd.compiling import inline
from dataworth.compute.simd.lanes import (
    Lanes,
    bits_and,
    bits_or,
    maximum,
    shift_left,
    shift_right,
    spread,
    where,
)

_LOG_2_HIGH, _LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_TWO_TO_52, _TWO_TO_52_BITS, _ONE_BITS = 2.0**52, 0x433 << 52, 0x3FF << 52
_EXP_SERIES = tuple(1 / np.prod(np.arange(1.0, power + 1)) for power in range(12, -1, -1))
_SHORT_EXP_SERIES = _EXP_SERIES[-8:]
_ATANH_SERIES = tuple(2 / power for power in range(21, 0, -2))


@inline
def exp(x: Lanes) -> Lanes:
    """For x up to 700, to rounding; below -700 it gives exp(-700)."""
    return _exp(x, _EXP_SERIES)


@inline
def rough_exp(x: Lanes) -> Lanes:
    """The same, to the rounding of float32."""
    return _exp(x, _SHORT_EXP_SERIES)


@inline
def _exp(x: Lanes, terms: tuple[float, ...]) -> Lanes:
    x = maximum(-700.0, x)
    # Adding 2**52 rounds to a whole number, which then sits in the low bits as an exponent.
    shifted = x * (1 / np.log(2)) + (_TWO_TO_52 + 1023)
    power = shifted - (_TWO_TO_52 + 1023)
    rest = x - power * _LOG_2_HIGH - power * _LOG_2_LOW
    series = spread(terms[0])
    for term in terms[1:]:
        series = series * rest + term
    return series * shift_left(shifted, 52)


@inline
def log(x: Lanes) -> Lanes:
    """For positive, normal x, to rounding."""
    power = bits_or(shift_right(x, 52), _TWO_TO_52_BITS) - (_TWO_TO_52 + 1023)
    mantissa = bits_or(bits_and(x, (1 << 52) - 1), _ONE_BITS)
    large = mantissa > np.sqrt(2)
    mantissa = where(large, mantissa * 0.5, mantissa)
    ratio = (mantissa - 1) / (mantissa + 1)
    series = spread(_ATANH_SERIES[0])
    for term in _ATANH_SERIES[1:]:
        series = series * (ratio * ratio) + term
    return series * ratio + (power + large) * np.log(2)
