"""Counter-based random numbers: each is a function of its stream, call site, step and element.

Nothing is carried from one draw to the next, so neither the order of the work nor the splitting
of a run can change a result. A key seeds SplitMix64 (Steele, Lea & Flood 2014), and elements
index its output.
"""

import math

from neurosim.primitives import MAX_POISSON_MEAN
from neurosim.primitives.lanes import FLOAT, INT, Value, elementwise, where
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
    """A Poisson count, by inversion. NaN for a mean that is negative or past the limit."""
    valid = (mean >= 0) & (mean <= MAX_POISSON_MEAN)
    parts = _Loop(mean, left=where(valid, mean, 0), key=key, total=mean.like(0))
    part = where(parts["left"] > _POISSON_PART, _POISSON_PART, parts["left"])
    chance = exp.emit(-part)
    terms = _Loop(mean, n=mean.like(0), chance=chance, rest=rand.emit(parts["key"], element) - chance, total=parts["total"])
    n, chance, rest, total = terms["n"], terms["chance"], terms["rest"], terms["total"]
    for _ in range(4):  # several terms for each test, because the exit cannot be predicted
        total = where(rest > 0, total + 1, total)
        n += 1
        chance *= part / n
        rest -= chance
    # Rounding can leave `rest` above zero for ever, so stop once the tail has no weight.
    terms.repeat((rest > 0) & ((n < part) | (chance > 1e-18)), n=n, chance=chance, rest=rest, total=total)
    left = parts["left"] - part
    parts.repeat(left > 0, left=left, key=_scrambled(parts["key"], key.like(-1)), total=total)
    return where(valid, total, math.nan)


class _Loop:
    """A do-while loop in the code that is being emitted, with the values that it carries."""

    def __init__(self, anchor: Value, **first: Value) -> None:
        builder = self._builder = anchor.builder
        before, self._top = builder.block, builder.append_basic_block("loop")
        builder.branch(self._top)
        builder.position_at_end(self._top)
        self._carried = {name: builder.phi(value.ir.type) for name, value in first.items()}
        for name, value in first.items():
            self._carried[name].add_incoming(value.ir, before)

    def __getitem__(self, name: str) -> Value:
        return Value(self._builder, self._carried[name])

    def repeat(self, condition: Value, **following: Value) -> None:
        """Go round again while the condition holds in any lane."""
        builder = self._builder
        for name, value in following.items():
            self._carried[name].add_incoming(value.ir, builder.block)
        after = builder.append_basic_block("after")
        builder.cbranch(any_lane(condition), self._top, after)
        builder.position_at_end(after)
