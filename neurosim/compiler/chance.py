"""Kernels that draw in the time loop: Poisson sources, and the replay of a stream. Read as text, like `fixed`."""

from neurosim.primitives import LANES, PARITY, POISSON_BLOCK, THREAD, THREADS, Output, Pointer, State
from neurosim.primitives.arithmetic import (
    add,
    clip,
    divide,
    floor,
    integer,
    less_equal,
    multiply,
    select,
    subtract,
)
from neurosim.primitives.maths import log, log1p
from neurosim.primitives.memory import advanced, claim, load, span, store
from neurosim.primitives.random import poisson, rand, randn, random_key


def poisson_spikes(
    step: int, stream: int, size: int, period: int, log_silence: float, state: State, spikes: Output, count: Output
) -> int:
    """Skip from spike to spike by geometric gaps, through a block's sources of `period` steps in turn.

    The gaps start afresh in each period, so a block's `state` is only a shortcut: the step at which the
    period began, the position of the next spike in it, the number of gaps drawn, and the gaps drawn ahead.
    """
    count[(step + 1) & PARITY] = 0
    for block in range(THREAD, (size + POISSON_BLOCK - 1) // POISSON_BLOCK, THREADS):
        own, width = advanced(state, block * (3 + LANES)), min(POISSON_BLOCK, size - block * POISSON_BLOCK)
        began, position, drawn = own[0], own[1], own[2]
        if step - began >= period:
            began, position, drawn = step - step % period, -1, 0
        first = (step - began) * width
        while position < first + width:
            if position >= first:
                store(spikes, claim(count, step & PARITY, 1), block * POISSON_BLOCK + position - first)
            if drawn & (LANES - 1) == 0:
                uniform = rand(random_key(stream, block, began), span(drawn))
                store(own, span(3), integer(clip(divide(log(uniform), log_silence), 0, period * width)))
            position += 1 + own[3 + (drawn & (LANES - 1))]
            drawn += 1
        own[0], own[1], own[2] = began, position, drawn
    return 0


def poisson_signal_spikes(
    step: int,
    stream: int,
    size: int,
    dt: float,
    rates: Pointer,
    columns: int,
    row_steps: int,
    last_row: int,
    period: int,
    ends: State,
    state: State,
    points: State,
    spikes: Output,
    count: Output,
) -> int:
    """Like `poisson_spikes`, for rates that differ, and that change every `row_steps`.

    A block's sources lie end to end on a line, step after step, each as long as its hazard -log(1 - rate*dt).
    Points fall on the line at exponential gaps, and a source fires if any hits it. The line starts afresh with
    each row and period, so what is carried is only a shortcut. `ends` tells where in a step each source ends.
    `state` has the line's first step and the one after its last, the position of the next spike, the number of
    points drawn, and the positions drawn ahead; `points` has the sum of the hazards, and the latest points.
    """
    count[(step + 1) & PARITY] = 0
    for block in range(THREAD, (size + POISSON_BLOCK - 1) // POISSON_BLOCK, THREADS):
        own, latest = advanced(state, block * (4 + LANES)), advanced(points, block * (1 + LANES))
        offset, width = block * POISSON_BLOCK, min(POISSON_BLOCK, size - block * POISSON_BLOCK)
        if step >= own[1]:
            row, total = step // row_steps, 0.0
            for n in range(offset, offset + width):
                rate = rates[min(row, last_row) * columns + n * (columns > 1)]
                if rate > 0:
                    total -= log1p(-min(rate * dt, 1 - 2.0**-53))
                ends[n] = total
            latest[0], latest[LANES] = max(total, 1e-300), 0.0
            for n in range(offset, offset + width):
                ends[n] /= latest[0]
            own[0] = step - step % row_steps % period
            own[1], own[2], own[3] = min(own[0] + period, (row + 1) * row_steps), -1, 0
        began, position, drawn = own[0], own[2], own[3]
        first = (step - began) * width
        while position < first + width:
            if drawn & (LANES - 1) == 0:
                point = latest[LANES]
                store(latest, span(1), divide(log(rand(random_key(stream, block, began), span(drawn))), latest[0]))
                for n in range(1, 1 + LANES):
                    point = min(point - latest[n], period)
                    latest[n] = point
                steps = floor(load(latest, span(1)))
                within, hit, left = subtract(load(latest, span(1)), steps), multiply(steps, 0), width
                while left > 1:  # a bisection in all lanes at once
                    passed = less_equal(load(ends, integer(add(hit, offset + (left >> 1) - 1))), within)
                    hit, left = select(passed, add(hit, left >> 1), hit), left - (left >> 1)
                store(own, span(4), integer(add(multiply(steps, width), hit)))
            following = own[4 + (drawn & (LANES - 1))]
            if first <= position < following:
                store(spikes, claim(count, step & PARITY, 1), offset + position - first)
            position, drawn = following, drawn + 1
        own[2], own[3] = position, drawn
    return 0


def draw(
    step: int, stream: int, site: int, function: int, size: int, elements: Pointer, means: Pointer, out: Output
) -> int:
    """The very numbers that `rand` (0), `randn` (1) or `poisson` (2) give in a kernel, for a replay."""
    key = random_key(stream, site, step)
    for n in range(size):
        if function == 2:
            out[n] = poisson(key, elements[n], means[n])
        else:
            out[n] = randn(key, elements[n]) if function else rand(key, elements[n])
    return 0
