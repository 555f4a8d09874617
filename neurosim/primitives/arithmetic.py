"""The language's operators, under the names that expressions give them."""

import operator

from neurosim.primitives.lanes import BOOL, FLOAT, INT, Value, elementwise, on_gpu, where

_unary = elementwise(FLOAT)
_binary = elementwise(FLOAT, FLOAT)
_comparison = elementwise(FLOAT, FLOAT, result=BOOL)
_logic = elementwise(BOOL, BOOL, result=BOOL)

add, subtract = _binary(operator.add), _binary(operator.sub)
multiply, divide = _binary(operator.mul), _binary(operator.truediv)
negate, absolute = _unary(operator.neg), _unary(operator.abs)
fma = elementwise(FLOAT, FLOAT, FLOAT)(Value.fma)
less, less_equal = _comparison(operator.lt), _comparison(operator.le)
greater, greater_equal = _comparison(operator.gt), _comparison(operator.ge)
equal, not_equal = _comparison(operator.eq), _comparison(operator.ne)
logical_and, logical_or = _logic(operator.and_), _logic(operator.or_)
logical_not = elementwise(BOOL, result=BOOL)(operator.invert)
truth = elementwise(BOOL, result=BOOL)(lambda x: x)
select = elementwise(BOOL, FLOAT, FLOAT)(where)
sqrt = _unary(lambda x: x.call("sqrt"))
floor = _unary(lambda x: x.call("floor"))
ceil = _unary(lambda x: x.call("ceil"))
truncate = _unary(lambda x: x.call("trunc"))
floor_divide = _binary(lambda x, y: (x / y).call("floor"))
timestep = _binary(lambda time, dt: ((time + 1e-3 * dt) / dt).call("trunc"))

integer = elementwise(INT, result=INT)(lambda x: x)
index_or = elementwise(BOOL, INT, INT, result=INT)(where)
quotient = elementwise(INT, INT, result=INT)(lambda x, y: Value(x.builder, x.builder.udiv(x.ir, y.ir)))
below = elementwise(INT, INT, result=BOOL)(operator.lt)


@_binary
def remainder(x: Value, y: Value) -> Value:
    """Python's `%`, which has the sign of the divisor."""
    rest = x.call("fmod", y) if on_gpu(x.builder) else Value(x.builder, x.builder.frem(x.ir, y.ir))
    return where((rest != 0) & ((rest < 0) ^ (y < 0)), rest + y, rest)


@_unary
def sign(x: Value) -> Value:
    return where(x > 0, 1, where(x < 0, -1, x))


@elementwise(FLOAT, FLOAT, FLOAT)
def clip(x: Value, low: Value, high: Value) -> Value:
    """NaN passes through, so that it is seen."""
    x = where(low > x, low, x)
    return where(high < x, high, x)


@elementwise(FLOAT, result=BOOL)
def not_finite(x: Value) -> Value:
    return x - x != 0


@_binary
def tainted(health: Value, x: Value) -> Value:
    """`health`, which is zero or NaN, turned NaN if `x` is not finite."""
    if health.vector:
        return x.fma(0, health)
    return (health.bits() | (x - x).bits()).bits()  # a scalar loop is too short to hide the latency of fma


@elementwise(INT, INT, INT, INT, INT, result=INT)
def ring_position(step: Value, wait: Value, mask: Value, stride: Value, index: Value) -> Value:
    """Where an element's input goes in a ring of rows, one for each step to come."""
    return ((step + wait) & mask) * stride + index
