"""Kernels that are the same for every model: the routing of spikes, and other bookkeeping.

This file is read as text and never imported, so that a warm start does without Numba. Each
function is compiled alone. It takes the step first, and returns a status.

An argument's annotation says whether the kernel changes it. On a GPU, the kernels that mention THREAD
are run by THREADS threads at once, vectors have one lane, and a list keeps its length at `step & PARITY`,
so that the other place can be cleared meanwhile. On a CPU, THREAD and PARITY are 0, and THREADS is 1.
"""

from neurosim.compiler.status import FULL
from neurosim.primitives import LANES, PAGE, PARITY, THREAD, THREADS, Output, Pointer, State
from neurosim.primitives.arithmetic import (
    add,
    multiply,
    timestep,
)
from neurosim.primitives.memory import advanced, claim, load, lowest_bit, packed, prefetch, span, store, store_sequence


def collect_spikes(step: int, begin: int, end: int, masks: Pointer, spikes: Output, count: Output, flip: int) -> int:
    """List the set bits of `masks`. Finding the occupied words first saves a mispredicted branch on each.

    In odd steps, the list lies `flip` words further on, because other threads may still read the last.
    """
    spikes, count = advanced(spikes, (step & 1) * 2 * flip), advanced(count, (step & 1) * flip)
    words = (end + 63) >> 6
    found = 0
    for group in range((begin + 63) >> 6, words, 64):
        occupied = 0
        part = 0
        while part < 64 and group + part < words:
            occupied |= packed(load(masks, span(group + part))) << part
            part += LANES
        if words - group < 64:
            occupied &= (1 << (words - group)) - 1
        while occupied:
            index = group + lowest_bit(occupied)
            occupied &= occupied - 1
            word = masks[index]
            while word:
                neuron = 64 * index + lowest_bit(word)
                word &= word - 1
                store(spikes, found, neuron)
                found += neuron < end
    count[0] = found
    return 0


def start_refractory(
    step: int,
    dt: float,
    begin: int,
    end: int,
    spikes: Pointer,
    count: Pointer,
    lastspike: State,
    free: State,
    queue: State,
    times: State,
    mask: int,
    ends: State,
) -> int:
    """Queue all spikes, and mark the neurons from `begin` to `end`."""
    tail = ends[1]
    for n in range(count[0]):
        neuron = load(spikes, n)
        store(queue, (tail + n) & mask, neuron)
        times[(tail + n) & mask] = step * dt
        if begin <= neuron < end:
            lastspike[neuron] = step * dt
            store(free, neuron, 0)
    ends[1] = tail + count[0]
    return 0


def end_refractory(
    step: int,
    dt: float,
    period: float,
    begin: int,
    end: int,
    free: State,
    queue: Pointer,
    times: Pointer,
    mask: int,
    ends: State,
) -> int:
    """With one period for all, neurons leave in the order in which they came."""
    head = ends[0]
    while head < ends[1] and timestep(step * dt - times[head & mask], dt) >= period:
        neuron = load(queue, head & mask)
        if begin <= neuron < end:
            store(free, neuron, 1)
        head += 1
    ends[0] = head
    return 0


def timetable(step: int, steps: Pointer, items: Pointer, cursor: State, due: Output, due_count: Output) -> int:
    """List the items of this step. `steps` is sorted, and ends with one that never comes.

    Beside the cursor stands the next step in which the list changes.
    """
    first = cursor[0]
    found = 0
    while steps[first + found] <= step:
        store(due, found, load(items, first + found))
        found += 1
    cursor[0], cursor[1] = first + found, step + 1 if found else steps[first]
    due_count[step & PARITY] = found
    return 0


def cycle(step: int, period: int, steps: Pointer, items: Pointer, length: int, due: Output, due_count: Output) -> int:
    """List the items of this step, from a timetable that starts again after `period`. `steps` is sorted."""
    phase, first, stop = step % period, 0, length
    while first < stop:
        middle = (first + stop) // 2
        if steps[middle] < phase:
            first = middle + 1
        else:
            stop = middle
    found = 0
    while first + found < length and steps[first + found] == phase:
        store(due, found, load(items, first + found))
        found += 1
    due_count[step & PARITY] = found
    return 0


def remember_spikes(
    step: int, spikes: Pointer, count: Pointer, ring: State, mask: int, marks: State, last: int, depth: int, limit: int
) -> int:
    """Append this step's spikes to a ring. `marks` is a ring too, and tells where each step begins."""
    tail, fired = marks[step & last], count[step & PARITY]
    for n in range(THREAD, fired, THREADS):
        store(ring, (tail + n) & mask, load(spikes, n))
    marks[(step + 1) & last] = tail + fired
    return FULL if tail + fired - marks[(step - depth) & last] > limit else 0


def recall_spikes(
    step: int,
    delay: int,
    since: int,
    ring: Pointer,
    mask: int,
    marks: Pointer,
    last: int,
    due: Output,
    due_count: Output,
) -> int:
    """List the neurons that fired `delay` steps ago, unless that was before the step `since`."""
    first = marks[(step - delay) & last]
    fired = marks[(step - delay + 1) & last] - first if step - delay >= since else 0
    for n in range(THREAD, fired, THREADS):
        store(due, n, load(ring, (first + n) & mask))
    due_count[step & PARITY] = fired
    return 0


def find_arrivals(
    step: int,
    since: int,
    longest: int,
    spikes: Pointer,
    count: Pointer,
    ring: Pointer,
    mask: int,
    marks: Pointer,
    last: int,
    bounds: Pointer,
    delays: Pointer,
    due: Output,
    due_count: Output,
) -> int:
    """For each recent spike, list its synapses whose delay is its age. Unlike a calendar, threads can share this."""
    due_count[(step + 1) & PARITY] = 0
    oldest, tail = max(step - longest, since), marks[step & last]
    for n in range(marks[oldest & last] + THREAD, tail + count[step & PARITY], THREADS):
        fired, latest = oldest, step
        while fired < latest:
            middle = (fired + latest + 1) >> 1
            fired, latest = (middle, latest) if marks[middle & last] <= n else (fired, middle - 1)
        neuron = load(ring, n & mask) if n < tail else load(spikes, n - tail)
        first, stop = bounds[neuron], bounds[neuron + 1]
        high = stop
        while first < high:
            middle = (first + high) >> 1
            first, high = (middle + 1, high) if load(delays, middle) < step - fired else (first, middle)
        while high < stop and load(delays, high) == step - fired:
            high += 1
        if high > first:
            place = claim(due_count, step & PARITY, high - first)
            for position in range(first, high):
                store(due, place + position - first, position)
    return 0


def sort_list(
    step: int, spikes: Pointer, count: Pointer, delays: Pointer, stride: int, due: Output, due_count: Output
) -> int:
    """Put a GPU's list into the CPU's order: the longest delay first, then by index. Each item finds its rank."""
    listed = due_count[step & PARITY] = count[step & PARITY]
    for n in range(THREAD, listed, THREADS):
        item, rank = load(spikes, n), 0
        key = item - (load(delays, item * stride) << 32)
        for m in range(listed):
            rank += load(spikes, m) - (load(delays, load(spikes, m) * stride) << 32) < key
        store(due, rank, item)
    return 0


def calendar(
    step: int,
    spikes: Pointer,
    count: Pointer,
    bounds: Pointer,
    run_bounds: Pointer,
    runs: Pointer,
    heads: State,
    tails: State,
    mask: int,
    pages: State,
    spare: State,
    spare_count: State,
    reserve: int,
    due: Output,
    due_count: Output,
) -> int:
    """File the synapses of each spike under their steps of arrival, and list those of this step.

    `neurosim.engine.delays.Calendar` describes the runs and the pages.
    """
    for n in range(count[0]):
        prefetch(runs, run_bounds[load(spikes, n)])
        prefetch(runs, run_bounds[load(spikes, n)] + 16)
    left = spare_count[0]
    for n in range(count[0]):
        neuron = load(spikes, n)
        start = bounds[neuron]
        for position in range(run_bounds[neuron], run_bounds[neuron + 1]):
            run = load(runs, position)
            slot = (step + (run >> 5)) & mask
            end = tails[slot]
            if end & (PAGE - 1) >= PAGE - LANES:
                left -= 1
                page = spare[left]
                if end < 0:
                    heads[slot] = page
                else:
                    store(pages, end & -PAGE, page)
                    store(pages, (end & -PAGE) + 1, end & (PAGE - 1))
                end = page * PAGE + 2
            store_sequence(advanced(pages, end), start)
            tails[slot] = end + (run & 31)
            start += run & 31

    found = 0
    page, end = heads[step & mask], tails[step & mask]
    tails[step & mask] = -1
    while end >= 0:
        start = page * PAGE
        last = end & -PAGE == start
        filled = (end - start if last else load(pages, start + 1)) - 2
        for offset in range(0, filled, LANES):
            store(due, span(found + offset), load(pages, span(start + 2 + offset)))
        found += filled
        spare[left] = page
        left += 1
        if last:
            break
        page = load(pages, start)
    spare_count[0], due_count[0] = left, found
    return FULL if left < reserve else 0


def drain_ring(
    step: int, begin: int, end: int, ring: State, mask: int, stride: int, target: State, free: Pointer
) -> int:
    """Add the input that has waited out its delay, where the target is free to take it."""
    arrived = advanced(ring, (step & mask) * stride)
    for first in range(begin + THREAD * LANES, end, THREADS * LANES):
        k = span(first)
        store(target, k, add(load(target, k), multiply(load(arrived, k), load(free, k))))
        store(arrived, k, 0.0)
    return 0


def exchange_history(step: int, size: int, values: State, rows: State, lag: int, stride: int, begun: int) -> int:
    """Swap `values` with the oldest row. In the step `begun`, all rows take those values."""
    oldest = advanced(rows, step % lag * stride)
    for first in range(THREAD * LANES, size, THREADS * LANES):
        for row in range(lag if step == begun else 0):
            store(rows, span(row * stride + first), load(values, span(first)))
        past = load(oldest, span(first))
        store(oldest, span(first), load(values, span(first)))
        store(values, span(first), past)
    return 0


def open_gates(step: int, size: int, gates: Pointer, due: Output, due_count: Output) -> int:
    """List the neurons whose gate is set."""
    due_count[(step + 1) & PARITY] = 0
    for first in range(THREAD * LANES, size, THREADS * LANES):
        word = packed(load(gates, span(first)))
        while word:
            neuron = first + lowest_bit(word)
            word &= word - 1
            if neuron < size:
                store(due, claim(due_count, step & PARITY, 1), neuron)
    return 0


def present(step: int, samples: Pointer, count: int, size: int, order: Pointer, first: int, values: State) -> int:
    """Copy the row of `samples` whose turn it is. `order` begins at the step `first`, and is padded."""
    start = order[step - first] * size
    prefetch(samples, order[step - first + 8] * size)
    if start + size + LANES <= count * size:
        for k in range(0, size, LANES):
            store(values, span(k), load(samples, span(start + k)))
    else:  # a vector would reach past the user's array
        for k in range(size):
            values[k] = samples[start + k]
    return 0


def find_winner(step: int, size: int, distances: Pointer, handicaps: Pointer, winner: State) -> int:
    """The first neuron with the smallest product of the two."""
    best, least = 0, distances[0] * handicaps[0]
    for neuron in range(1, size):
        score = distances[neuron] * handicaps[neuron]
        if score < least:
            best, least = neuron, score
    winner[0] = best
    return 0


def log_spikes(
    step: int, spikes: Pointer, count: Pointer, local: Pointer, neurons: Output, steps: Output, taken: State, limit: int
) -> int:
    """Record the spikes of those neurons whose `local` index is not negative."""
    place = 0
    for n in range(THREAD, count[step & PARITY], THREADS):
        index = load(local, load(spikes, n))
        if index >= 0:
            place = claim(taken, 0, 1)
            store(neurons, place, index)
            steps[place] = step
    return FULL if place >= limit else 0
