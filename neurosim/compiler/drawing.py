"""Kernels that draw random connections, one neuron's row at a time. Read as text, like `fixed`.

A row's numbers are keyed by its index, so a GPU's threads draw what a CPU does. `itself` is the partner that a
row must leave out, or -1. Each thread has room for one vector in `scratch`.
"""

from neurosim.primitives import LANES, THREAD, THREADS, Output, Pointer, State
from neurosim.primitives.arithmetic import add, clip, divide, floor, greater_equal, integer, multiply, subtract
from neurosim.primitives.maths import expm1, log
from neurosim.primitives.memory import advanced, load, span, store
from neurosim.primitives.random import rand, random_key


def draw_by_chance(
    step: int,
    stream: int,
    rows: int,
    columns: int,
    log_miss: float,
    itself: Pointer,
    scratch: Output,
    counts: State,
    starts: Pointer,
    filling: int,
    partners: Output,
) -> int:
    """Skip from partner to partner by geometric gaps. A first call counts them, and a second is `filling`."""
    gaps = advanced(scratch, THREAD * LANES)
    for row in range(THREAD, rows, THREADS):
        key, partner, drawn, found = random_key(stream, 0, row), -1, 0, 0
        while partner < columns:
            store(gaps, span(0), clip(divide(log(rand(key, span(drawn))), log_miss), 0, columns))
            drawn += LANES
            for lane in range(LANES):
                partner += 1 + integer(gaps[lane])
                if partner < columns and partner != itself[row]:
                    if filling:
                        store(partners, starts[row] + found, partner)
                    found += 1
        counts[row] = found
    return 0


def draw_with_repeats(
    step: int,
    stream: int,
    rows: int,
    columns: int,
    itself: Pointer,
    scratch: Output,
    counts: Pointer,
    starts: Pointer,
    partners: Output,
) -> int:
    """Uniform partners, in order without sorting: above the least of n uniform numbers lies a part u**(1/n)."""
    logs = advanced(scratch, THREAD * LANES)
    for row in range(THREAD, rows, THREADS):
        key, count, above = random_key(stream, 0, row), counts[row], 0.0
        options, gap = (columns - 1, itself[row]) if itself[row] >= 0 else (columns, columns)
        for first in range(0, count, LANES):
            store(logs, span(0), divide(log(rand(key, span(first))), clip(subtract(count, span(first)), 1, count)))
            for lane in range(LANES):
                above = logs[lane] = add(above, logs[lane])
            partner = clip(floor(multiply(expm1(load(logs, span(0))), -options)), 0, options - 1)
            # Lanes past the end land in the rows to come, or in the padding.
            store(partners, span(starts[row] + first), add(partner, greater_equal(partner, gap)))
    return 0
