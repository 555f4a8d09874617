"""Counter-based random numbers: each is a function of its stream, call site, step and element.

Nothing is carried from one draw to the next, so neither the order of the work nor the splitting
of a run can change a result. A key seeds SplitMix64 (Steele, Lea & Flood 2014), and elements
index its output.
"""

import functools
import math
from collections.abc import Callable

from neurosim.primitives import MAX_POISSON_MEAN
from neurosim.primitives.lanes import FLOAT, INT, Value, elementwise, on_gpu, where
from neurosim.primitives.maths import exp, log, polynomial
from neurosim.primitives.memory import any_lane

_GOLDEN_GAMMA = 0x9E3779B97F4A7C15 - 2**64
_SINE_SERIES = [(-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(11)]
_POISSON_PART = 256.0  # larger means are drawn as sums, because exp(-mean) would underflow


def _scrambled(key: Value, counter: Value) -> Value:
    bits = key + (counter + 1) * _GOLDEN_GAMMA
    bits = (bits ^ (bits >> 30)) * (0xBF58476D1CE4E5B9 - 2**64)
    bits = (bits ^ (bits >> 27)) * (0x94D049BB133111EB - 2**64)
    return bits ^ (bits >> 31)


@elementwise(INT, INT, INT, result=INT)
def random_key(stream: Value, site: Value, step: Value) -> Value:
    return _scrambled(_scrambled(stream, site), step)


@elementwise(INT, INT)
def rand(key: Value, element: Value) -> Value:
    """Uniform, and never exactly 0 or 1."""
    return ((_scrambled(key, element) >> 12) | 0x3FF0000000000000).bits() - (1 - 2.0**-53)


@elementwise(INT, INT)
def randn(key: Value, element: Value) -> Value:
    """Standard normal, by Box and Muller. Half a turn of the sine covers all its values."""
    radius = (-2 * log.emit(rand.emit(key, element * 2))).call("sqrt")
    turn = rand.emit(key, element * 2 + 1) - 0.5
    return radius * turn * polynomial(turn * turn, _SINE_SERIES)


@elementwise(INT, INT, FLOAT)
def poisson(key: Value, element: Value, mean: Value) -> Value:
    """A Poisson count. NaN for a mean that is negative or past the limit."""
    valid = (mean >= 0) & (mean <= MAX_POISSON_MEAN)

    def add_part(left: Value, key: Value, count: Value) -> list[Value]:
        part = where(left > _POISSON_PART, _POISSON_PART, left)
        return [left - part, _scrambled(key, key.like(-1)), count + _inverted(rand.emit(key, element), part)]

    first = add_part(where(valid, mean, 0), key, mean.like(0))
    return where(valid, _while_any(lambda left, *_: left > 0, add_part, first)[2], math.nan)


def _inverted(uniform: Value, mean: Value) -> Value:
    """The count at which the cumulative Poisson distribution passes `uniform`."""

    def add_terms(n: Value, term: Value, cumulative: Value, count: Value, terms: int = 8) -> list[Value]:
        for _ in range(terms):  # several for each test, because its outcome cannot be predicted
            count = where(uniform > cumulative, count + 1, count)
            n += 1
            term *= mean * (1 / n)  # the first divisions are done when compiling
            cumulative += term
        return [n, term, cumulative, count]

    def unfinished(n: Value, term: Value, cumulative: Value, _: Value) -> Value:
        # Rounding can keep the sum below `uniform` for ever, so stop once the tail has no weight.
        return (uniform > cumulative) & ((n < mean) | (term > 1e-18))

    # The first terms stand before the loop, where LLVM can hoist them if all elements share the mean.
    none = exp.emit(-mean)
    further = functools.partial(add_terms, terms=1) if on_gpu(mean.builder) else add_terms  # a GPU predicts nothing
    return _while_any(unfinished, further, add_terms(mean.like(0), none, none, mean.like(0)))[3]


def _while_any(condition: Callable[..., Value], body: Callable[..., list[Value]], first: list[Value]) -> list[Value]:
    """Emit a loop that replaces the values by `body(*values)` while the condition holds in any lane."""
    builder = first[0].builder
    before = builder.block
    test, inside, after = (builder.append_basic_block(name) for name in ("test", "inside", "after"))
    builder.branch(test)
    builder.position_at_end(test)
    values = [Value(builder, builder.phi(each.ir.type)) for each in first]
    builder.cbranch(any_lane(condition(*values)), inside, after)
    builder.position_at_end(inside)
    for value, initial, following in zip(values, first, body(*values), strict=True):
        value.ir.add_incoming(initial.ir, before)
        value.ir.add_incoming(following.ir, builder.block)
    builder.branch(test)
    builder.position_at_end(after)
    return values
