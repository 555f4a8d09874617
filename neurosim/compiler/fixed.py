"""Kernels that are the same for every model: the time loop, and the routing of spikes.

This file is read as text and never imported, so that a warm start does without Numba. Each
function is compiled alone. It takes the step first, and returns a status.
"""

from typing import Any

from neurosim.compiler.status import FULL
from neurosim.primitives import LANES
from neurosim.primitives.arithmetic import add, below, clip, divide, integer, logical_and, multiply, offset, timestep
from neurosim.primitives.control import call_kernel, flush_subnormals, restore_float_mode, ticks, word_at
from neurosim.primitives.maths import log
from neurosim.primitives.memory import advanced, count_bits, load, lowest_bit, packed, span, store
from neurosim.primitives.random import poisson, rand, randn, random_key

Pointer = Any


def time_loop(step: int, table: Pointer, entries: int, clock: Pointer, patience: int) -> int:
    """Run whole steps until the clock reads `step`, a kernel reports, or `patience` ticks are over.

    An entry of the table is a kernel, its argument block, the address of a count that must not be
    zero, the period, and the step at which it is due.
    """
    mode = flush_subnormals()
    started = ticks()
    status = 0
    now = clock[0]
    while now < step and status == 0:
        for position in range(entries):
            entry = advanced(table, 5 * position)
            if entry[4] == now:
                entry[4] = now + entry[3]
                if word_at(entry[2]):
                    status |= call_kernel(entry[0], entry[1], now)
        now += 1
        if now & 3 == 0 and ticks() - started > patience:
            break
    clock[0] = now
    restore_float_mode(mode)
    return status


def collect_spikes(step: int, size: int, masks: Pointer, spikes: Pointer, count: Pointer) -> int:
    """List the set bits of `masks`. Finding the occupied words first saves a mispredicted branch on each."""
    words = (size + 63) >> 6
    found = 0
    for group in range(0, words, 64):
        occupied = 0
        part = 0
        while part < 64 and group + part < words:
            occupied |= packed(load(masks, span(group + part))) << part
            part += LANES
        while occupied:
            index = group + lowest_bit(occupied)
            occupied &= occupied - 1
            word = masks[index]
            while word:
                neuron = 64 * index + lowest_bit(word)
                word &= word - 1
                store(spikes, found, neuron)
                found += neuron < size
    count[0] = found
    return 0


def start_refractory(
    step: int,
    dt: float,
    spikes: Pointer,
    count: Pointer,
    lastspike: Pointer,
    free: Pointer,
    queue: Pointer,
    mask: int,
    ends: Pointer,
) -> int:
    tail = ends[1]
    for n in range(count[0]):
        neuron = load(spikes, n)
        lastspike[neuron] = step * dt
        store(free, neuron, 0)
        store(queue, (tail + n) & mask, neuron)
    ends[1] = tail + count[0]
    return 0


def end_refractory(
    step: int, dt: float, period: float, lastspike: Pointer, free: Pointer, queue: Pointer, mask: int, ends: Pointer
) -> int:
    """With one period for all, neurons leave in the order in which they came."""
    head = ends[0]
    while head < ends[1]:
        neuron = load(queue, head & mask)
        if timestep(step * dt - lastspike[neuron], dt) < period:
            break
        store(free, neuron, 1)
        head += 1
    ends[0] = head
    return 0


def poisson_spikes(
    step: int, stream: int, size: int, log_silence: float, gaps: Pointer, spikes: Pointer, count: Pointer
) -> int:
    """Skip from one spiking source to the next by geometric gaps. `log_silence` is log(1 - rate*dt)."""
    key = random_key(stream, 0, step)
    found = 0
    source = -1
    while source < size:
        if found & (LANES - 1) == 0:
            store(gaps, span(0), clip(divide(log(rand(key, span(found))), log_silence), 0, size))
        source += 1 + integer(gaps[found & (LANES - 1)])
        store(spikes, found, source)
        found += 1
    count[0] = found - 1
    return 0


def timetable(step: int, steps: Pointer, items: Pointer, cursor: Pointer, due: Pointer, due_count: Pointer) -> int:
    """List the items of this step. `steps` is sorted, and ends with one that never comes."""
    first = cursor[0]
    found = 0
    while steps[first + found] <= step:
        store(due, found, load(items, first + found))
        found += 1
    cursor[0] = first + found
    due_count[0] = found
    return 0


def common_delay(
    step: int,
    delay: int,
    bounds: Pointer,
    spikes: Pointer,
    count: Pointer,
    queue: Pointer,
    mask: int,
    limit: int,
    ends: Pointer,
    due: Pointer,
    due_count: Pointer,
) -> int:
    """Queue each spike as (step, neuron), and list the neurons whose spikes have waited long enough."""
    head, tail = ends[0], ends[1]
    for n in range(count[0]):
        neuron = load(spikes, n)
        entry = advanced(queue, 3 * (tail & mask))
        entry[0], entry[1] = step, neuron
        tail += bounds[neuron + 1] > bounds[neuron]
    found = 0
    while head < tail and queue[3 * (head & mask)] + delay <= step:
        store(due, found, queue[3 * (head & mask) + 1])
        found += 1
        head += 1
    ends[0], ends[1], due_count[0] = head, tail, found
    return FULL if tail - head > limit else 0


def mixed_delays(
    step: int,
    shortest: int,
    longest: int,
    delays: Pointer,
    bounds: Pointer,
    spikes: Pointer,
    count: Pointer,
    queue: Pointer,
    mask: int,
    limit: int,
    ends: Pointer,
    due: Pointer,
    due_count: Pointer,
) -> int:
    """Queue each spike as (step, next synapse, end), and list the synapses that are due.

    A neuron's synapses are sorted by delay, so a spike moves along them. One vector comparison
    counts those that it reaches in this step, without a branch that depends on how many they are.
    """
    head, tail = ends[0], ends[1]
    for n in range(count[0]):
        neuron = load(spikes, n)
        entry = advanced(queue, 3 * (tail & mask))
        entry[0], entry[1], entry[2] = step, bounds[neuron], bounds[neuron + 1]
        tail += bounds[neuron + 1] > bounds[neuron]
    found = 0
    for position in range(head, tail):
        entry = advanced(queue, 3 * (position & mask))
        age, cursor, end = step - entry[0], entry[1], entry[2]
        if age < shortest:
            break
        reached = LANES
        while reached == LANES:
            ahead = span(cursor)
            reached = count_bits(packed(logical_and(below(load(delays, ahead), age + 1), below(ahead, end))))
            store(due, span(found), offset(ahead, 0))
            found += reached
            cursor += reached
        entry[1] = cursor
        head += age >= longest
    ends[0], ends[1], due_count[0] = head, tail, found
    return FULL if tail - head > limit else 0


def drain_ring(step: int, size: int, ring: Pointer, mask: int, stride: int, target: Pointer, free: Pointer) -> int:
    """Add the input that has waited out its dendritic delay, where the target is free to take it."""
    arrived = advanced(ring, (step & mask) * stride)
    for first in range(0, size, LANES):
        k = span(first)
        store(target, k, add(load(target, k), multiply(load(arrived, k), load(free, k))))
        store(arrived, k, 0.0)
    return 0


def log_spikes(
    step: int,
    spikes: Pointer,
    count: Pointer,
    local: Pointer,
    neurons: Pointer,
    steps: Pointer,
    taken: Pointer,
    limit: int,
) -> int:
    """Record the spikes of those neurons whose `local` index is not negative."""
    end = taken[0]
    for n in range(count[0]):
        index = load(local, load(spikes, n))
        store(neurons, end, index)
        steps[end] = step
        end += index >= 0
    taken[0] = end
    return FULL if end > limit else 0


def draw(
    step: int, stream: int, site: int, function: int, size: int, elements: Pointer, means: Pointer, out: Pointer
) -> int:
    """The very numbers that `rand` (0), `randn` (1) or `poisson` (2) give in a kernel, for a replay."""
    key = random_key(stream, site, step)
    for n in range(size):
        if function == 2:
            out[n] = poisson(key, elements[n], means[n])
        else:
            out[n] = randn(key, elements[n]) if function else rand(key, elements[n])
    return 0
