"""Exponentials and logarithms as inline polynomials, good to a few units in the last place.

A call to the C library would handle one lane at a time. Overflow gives infinity and NaN stays NaN.
"""

import math
from collections.abc import Sequence
from typing import Any

from llvmlite import ir

from neurosim.primitives import LANES
from neurosim.primitives.lanes import FLOAT, INT, Value, call, elementwise, on_gpu, where

_unary = elementwise(FLOAT)

# ln 2 in two parts. The first ends in zeros, so that its product with any exponent is exact.
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_ROUNDER = 1.5 * 2**52  # adding it leaves the nearest integer in the low bits
_EXPREL_SERIES = [1 / math.factorial(power + 1) for power in range(13)]
_ATANH_SERIES = [2 / (2 * power + 1) for power in range(1, 11)]


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Lowest power first. Odd and even powers form two chains, which halves the latency."""
    square = x * x

    def chain(terms: Sequence[float]) -> Value:
        total = x.like(terms[-1])
        for coefficient in reversed(terms[:-1]):
            total = total.fma(square, coefficient)
        return total

    return chain(coefficients[2::2]).fma(x, chain(coefficients[1::2])).fma(x, coefficients[0])


def _reduce(x: Value) -> tuple[Value, Value]:
    """Write exp(x) as 2 * half * (1 + small), with `half` a power of two; return `half` and `small`.

    The factor of two is kept apart so that the largest floats are reached. Below about -708,
    where results would be subnormal, `half` is zero.
    """
    x = where(x > 710, 710, x)
    x = where(x < -708.4, -708.4, x)
    shifted = x.fma(1 / math.log(2), _ROUNDER + 1022)
    exponent = shifted - (_ROUNDER + 1022)
    rest = exponent.fma(-_LN2_LOW, exponent.fma(-_LN2_HIGH, x))
    return (shifted.bits() << 52).bits(), rest * polynomial(rest, _EXPREL_SERIES)


@_unary
def exp(x: Value) -> Value:
    half, small = _reduce(x)
    return small.fma(2, 2) * half


@_unary
def expm1(x: Value) -> Value:
    half, small = _reduce(x)
    return half.fma(small, half - 0.5) * 2


@_unary
def exprel(x: Value) -> Value:
    """(exp(x) - 1)/x, which is 1 at 0."""
    return where(abs(x) < 1e-17, 1, expm1.emit(x) / where(x > 710, 710, x))


@_unary
def log(x: Value) -> Value:
    subnormal = x < 2.0**-1022
    bits = where(subnormal, x * 2.0**54, x).bits()
    # Split x into a power of two and a mantissa between 1/sqrt(2) and sqrt(2).
    biased = (bits + (0x3FF0000000000000 - 0x3FE6A09E667F3BCD)) >> 52
    excess = (bits - ((biased - 1023) << 52)).bits() - 1
    exponent = (biased | 0x4330000000000000).bits() - where(subnormal, x.like(2.0**52 + 1077), 2.0**52 + 1023)
    ratio = excess / (excess + 2)
    square = ratio * ratio
    of_mantissa = ratio.fma(square.fma(polynomial(square, _ATANH_SERIES), -excess), excess)
    result = exponent.fma(_LN2_HIGH, exponent.fma(_LN2_LOW, of_mantissa))
    special = where(x == 0, -math.inf, where(x < 0, math.nan, x))
    return where((x > 0) & (x < math.inf), result, special)


@_unary
def log1p(x: Value) -> Value:
    rounded = 1 + x
    correction = (x - (rounded - 1)) / rounded
    return log.emit(rounded) + where(abs(correction) < 1, correction, 0)


@_unary
def log10(x: Value) -> Value:
    """From the C library, which gives whole numbers for powers of ten."""
    return x.call("log10")


@_unary
def tanh(x: Value) -> Value:
    decay = expm1.emit(-2 * abs(x))
    return (decay / (decay + 2)).call("copysign", x)


@elementwise(FLOAT, FLOAT)
def power(base: Value, exponent: Value) -> Value:
    """The relative error grows with the logarithm of the result: about 1e-15 at 1e±5."""
    size = where((exponent == 0) | (abs(base) == 1), 1, exp.emit(exponent * log.emit(abs(base))))
    whole = exponent.call("floor") == exponent
    # Whole powers of whole numbers are exact in NumPy, and users compare them with ==.
    size = where(whole & (exponent > 0) & (base.call("floor") == base), size.call("rint"), size)
    odd = (exponent * 0.5).call("floor") != exponent * 0.5
    return where(base < 0, where(whole, where(odd, -size, size), math.nan), size)


def _from_c_library(name: str) -> Any:
    """A function that is rare in models: one call for each lane, while the rest stays vectorised."""

    def function(x: Value) -> Value:
        builder = x.builder
        if not x.vector:
            return Value(builder, call(builder, "__nv_" * on_gpu(builder) + name, FLOAT, x.ir))
        result = x.ir.type(ir.Undefined)
        for lane in map(INT, range(LANES)):
            value = call(builder, name, FLOAT, builder.extract_element(x.ir, lane))
            result = builder.insert_element(result, value, lane)
        return Value(builder, result)

    return _unary(function)


sin, cos, tan, sinh, cosh, arcsin, arccos, arctan = map(
    _from_c_library, ["sin", "cos", "tan", "sinh", "cosh", "asin", "acos", "atan"]
)
