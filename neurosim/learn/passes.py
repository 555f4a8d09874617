"""The arithmetic of a network's two passes, for kernels."""

from typing import TYPE_CHECKING, Any

from neurosim.learn.layers import RELU, SIGMOID, TANH
from neurosim.primitives import LANES

if TYPE_CHECKING:
    from neurosim.primitives.arithmetic import (
        add,
        divide,
        equal,
        fma,
        greater,
        less,
        multiply,
        negate,
        select,
        subtract,
    )
    from neurosim.primitives.maths import exp, tanh
    from neurosim.primitives.memory import advanced, load, span, spread, store

TILE = 4  # rows of a product that stay in registers


def product(
    out: Any,
    out_stride: int,
    adding: bool,
    left: Any,
    rows: Any,
    row_count: int,
    terms: Any,
    term_count: int,
    right: Any,
    right_stride: int,
    columns: int,
) -> None:
    """out[i, j] is, or gains, the sum over k of left[rows[i] + terms[k]] × right[k, j]; in whole tiles and vectors."""
    for block in range(0, columns, LANES):
        for row in range(0, row_count, TILE):
            a, b = advanced(left, rows[row]), advanced(left, rows[row + 1])
            c, d = advanced(left, rows[row + 2]), advanced(left, rows[row + 3])
            at = row * out_stride + block
            at_a, at_b, at_c, at_d = (
                span(at),
                span(at + out_stride),
                span(at + 2 * out_stride),
                span(at + 3 * out_stride),
            )
            sum_a = sum_b = sum_c = sum_d = spread(0.0)
            if adding:
                sum_a, sum_b, sum_c, sum_d = load(out, at_a), load(out, at_b), load(out, at_c), load(out, at_d)
            for k in range(term_count):
                term, lanes = terms[k], load(right, span(k * right_stride + block))
                sum_a, sum_b = fma(a[term], lanes, sum_a), fma(b[term], lanes, sum_b)
                sum_c, sum_d = fma(c[term], lanes, sum_c), fma(d[term], lanes, sum_d)
            store(out, at_a, sum_a)
            store(out, at_b, sum_b)
            store(out, at_c, sum_c)
            store(out, at_d, sum_d)


def activation(kind: int, drive: Any) -> Any:
    if kind == RELU:
        return select(less(drive, 0.0), 0.0, drive)
    if kind == TANH:
        return tanh(drive)
    if kind == SIGMOID:
        return divide(1.0, add(1.0, exp(negate(drive))))
    return drive


def through_activation(kind: int, value: Any, slope: Any) -> Any:
    if kind == RELU:
        return select(greater(value, 0.0), slope, 0.0)
    if kind == TANH:
        return multiply(slope, subtract(1.0, multiply(value, value)))
    if kind == SIGMOID:
        return multiply(slope, multiply(value, subtract(1.0, value)))
    return slope


def softmax(scores: Any, count: int, out: Any) -> None:
    best, total = scores[0], 0.0
    for unit in range(1, count):
        best = max(best, scores[unit])
    for unit in range(count):
        out[unit] = exp(scores[unit] - best)
        total += out[unit]
    for unit in range(count):
        out[unit] /= total


def probabilities(scores: Any, count: int, out: Any) -> None:
    """Of a classifier, whose one output is the log odds of the second of two classes."""
    if count == 1:
        out[0] = 1 / (1 + exp(-scores[0]))
    else:
        softmax(scores, count, out)


def largest(cells: Any, sources: Any, count: int) -> Any:
    best = load(cells, span(sources[0]))
    for read in range(1, count):
        other = load(cells, span(sources[read]))
        best = select(greater(other, best), other, best)
    return best


def credit_largest(cells: Any, slopes: Any, sources: Any, count: int, best: Any, slope: Any) -> None:
    """Of several that are largest, the first gets it all."""
    for read in range(count):
        at = span(sources[read])
        share = select(equal(load(cells, at), best), slope, 0.0)
        store(slopes, at, add(load(slopes, at), share))
        slope = subtract(slope, share)
