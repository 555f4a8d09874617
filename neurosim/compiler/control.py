"""The CPU's time loop, and the kernels by which its threads keep in step. Read as text, like `fixed`."""

from neurosim.primitives import ENTRY, LINE, Output, Pointer, State
from neurosim.primitives.control import (
    call_kernel,
    flush_subnormals,
    observe,
    publish,
    restore_float_mode,
    ticks,
    word_at,
    yield_core,
)
from neurosim.primitives.memory import advanced, entry, load, store


def time_loop(
    step: int, table: State, entries: int, can_idle: Pointer, clock: State, stop: State, grace: int, patience: Pointer
) -> int:
    """Run whole steps until the clock reads `step`, a kernel reports, or `patience` ticks are over.

    An entry of the table is a kernel, its argument block, the address of a count that must not be
    zero, the period, the step at which it is due, the address of the next step that it needs, and the
    ticks that it has taken. With `can_idle`, the steps that none needs are skipped.

    Threads share `stop`. One that must stop gives the others a step of `grace`, in which they learn of it.
    """
    mode = flush_subnormals()
    started = ticks()
    status = 0
    now, idles = clock[0], can_idle[0]
    done, next_look = 0, 1
    while now < min(step, observe(stop, 0)):
        weight = 61 if now % 61 == 60 else 0  # reading the counter can cost as much as a small kernel
        for position in range(entries):
            task = advanced(table, ENTRY * position)
            if task[4] <= now:
                task[4] = now + task[3]
                if not word_at(task[2]):
                    continue
                if weight or task[3] > 1:
                    before = ticks()
                    status |= call_kernel(task[0], task[1], now)
                    task[6] += (ticks() - before) * (weight if task[3] == 1 else 1)
                else:
                    status |= call_kernel(task[0], task[1], now)
        now += 1
        done += 1
        if status or (done == next_look and ticks() - started > patience[0]):
            publish(stop, 0, min(observe(stop, 0), now + grace))
        elif idles:
            now = step
            for position in range(entries):
                now = min(now, word_at(table[ENTRY * position + 5]))
        if done == next_look:
            next_look += min(done, 64)
    clock[0] = now
    restore_float_mode(mode)
    return status


def arrive(step: int, arrivals: State, own: int, made: State) -> int:
    """Tell the other threads that this one has come this far. It keeps its own count apart, in `made`."""
    made[0] += 1
    publish(arrivals, own * LINE, made[0])
    return 0


def wait(step: int, arrivals: Pointer, threads: int, own: int, made: Pointer, lag: int) -> int:
    """Wait until all threads have made the arrival that this one made `lag` before its latest."""
    spins = 0
    for other in range(threads):
        while other != own and observe(arrivals, other * LINE) < made[0] - lag:
            spins += 1
            if spins > 20_000:  # some microseconds; the other thread may be waiting for this core
                yield_core()
    return 0


def gather_spikes(
    step: int, counts: Pointer, lists: Pointer, threads: int, flip: int, spikes: Output, count: Output
) -> int:
    """Join the lists that `collect_spikes` left on all threads. Each has its length in its first word."""
    found = 0
    for other in range(threads):
        first = (2 * other + (step & 1)) * flip
        for n in range(counts[first]):
            store(spikes, found + n, load(lists, 2 * first + 2 + n))
        found += counts[first]
    count[0] = found
    return 0


def own_part(
    step: int,
    begin: int,
    end: int,
    spikes: Pointer,
    count: Pointer,
    table: Pointer,
    width: int,
    due: Output,
    due_count: Output,
) -> int:
    """Keep the items from `begin` to `end`; or with a `width`, those whose entry in the table is."""
    found = 0
    for n in range(count[0]):
        item = load(spikes, n)
        neuron = entry(table, width, item) if width else item
        store(due, found, item)
        found += (begin <= neuron) & (neuron < end)
    due_count[0] = found
    return 0
