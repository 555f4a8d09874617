"""Spikes in flight. A synapse is named here by its position in its pathway's order."""

from typing import Any

import numpy as np

from neurosim.engine.arrays import concatenated_ranges, counters, padded, power_of_two
from neurosim.engine.column import Column
from neurosim.engine.operation import Operation, fixed_kernel
from neurosim.engine.spikes import StepList
from neurosim.primitives import LANES, PAGE


class DelayLine:
    """One delay for all synapses: a ring of spikes, oldest first. It lists neurons."""

    def __init__(self, bounds: np.ndarray, delay: int) -> None:
        self._bounds, self._delay = bounds, delay
        self._headroom = int(np.count_nonzero(np.diff(bounds))) + 1
        self._queue = np.empty((1, 2), np.int64)
        self._ends = counters(2)

    def _entries(self) -> np.ndarray:
        return self._queue[np.arange(*self._ends) % len(self._queue)]

    def _make_room(self) -> None:
        entries = self._entries()
        if len(entries) > len(self._queue) - self._headroom:
            self._queue = np.empty((power_of_two(2 * len(entries) + self._headroom + 64), 2), np.int64)
            self._queue[: len(entries)] = entries
            self._ends[:] = 0, len(entries)

    def in_flight(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        arrivals, neurons = self._entries().T
        starts, stops = self._bounds[neurons], self._bounds[neurons + 1]
        return np.repeat(arrivals, stops - starts), concatenated_ranges(starts, stops)

    def clear(self) -> None:
        self._ends[:] = 0

    def operation(self, spikes: StepList, due: StepList) -> Operation:
        def arguments() -> dict[str, Any]:
            ring = {"queue": self._queue, "mask": len(self._queue) - 1, "limit": len(self._queue) - self._headroom}
            fixed = {"delay": self._delay, "bounds": self._bounds, "ends": self._ends}
            return {**ring, **fixed, **spikes.as_spikes(), **due.as_due()}

        return Operation(fixed_kernel("delay_line"), arguments, make_room=self._make_room)


class Calendar:
    """A delay for each synapse: for each step to come, the synapses that a spike will reach.

    Synapses are sorted by neuron and delay, so they form runs that arrive together. A run is at
    most one vector long, and is filed by one store. A step's list is a chain of pages from a common
    pool. A page begins with the number of the next page and its own fill, except the last page,
    whose fill is in `tails`; a tail of -1 means no page.
    """

    def __init__(self, bounds: np.ndarray, delays: np.ndarray) -> None:
        begins = np.zeros(len(delays) + 1, bool)
        begins[1:-1] = delays[1:] != delays[:-1]
        begins[bounds] = begins[::LANES] = True
        starts = np.flatnonzero(begins)
        slots = power_of_two(int(delays.max()) + 1)
        self._tables = {
            "run_bounds": np.searchsorted(starts, bounds),
            "runs": (delays[starts[:-1]] << 5 | np.diff(starts)).astype(np.int32),  # delay and length
            "bounds": bounds,
            "heads": np.zeros(slots, np.int64),
            "tails": np.empty(slots, np.int64),
        }
        # Enough pages for a step in which every neuron fires. Those never used take no memory.
        self._reserve = len(delays) // (PAGE - LANES - 2) + min(slots, len(starts)) + 1
        self._spare_count = counters()
        self.clear()

    def clear(self) -> None:
        self._tables["tails"][:] = -1
        self._pages, self._spare = np.empty(0, np.int32), np.empty(0, np.int64)
        self._spare_count[0] = 0

    def _make_room(self) -> None:
        left, before = int(self._spare_count[0]), len(self._spare)
        if left < self._reserve:
            total = 2 * (before - left) + self._reserve * 5 // 4 + 64 + left
            pages, spare = np.empty(total * PAGE + LANES, np.int32), np.empty(total, np.int64)
            pages[: len(self._pages)] = self._pages
            spare[: total - before + left] = np.append(np.arange(total - 1, before - 1, -1), self._spare[:left])
            self._pages, self._spare, self._spare_count[0] = pages, spare, total - before + left

    def in_flight(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        heads, tails = self._tables["heads"], self._tables["tails"]
        arrivals, parts = [], []
        for slot in np.flatnonzero(tails >= 0):
            start, last = heads[slot] * PAGE, False
            while not last:
                last = tails[slot] & -PAGE == start
                parts.append(self._pages[start + 2 : tails[slot] if last else start + self._pages[start + 1]])
                arrivals.append(step + (slot - step) % len(tails))
                start = np.int64(self._pages[start]) * PAGE
        lengths = np.array([len(part) for part in parts], np.intp)
        return np.repeat(np.array(arrivals, np.int64), lengths), np.concatenate([np.zeros(0, np.intp), *parts])

    def operation(self, spikes: StepList, due: StepList) -> Operation:
        def arguments() -> dict[str, Any]:
            pool = {"pages": self._pages, "spare": self._spare, "spare_count": self._spare_count}
            limits = {"reserve": self._reserve, "mask": len(self._tables["tails"]) - 1}
            return {**self._tables, **pool, **limits, **spikes.as_spikes(), **due.as_due()}

        return Operation(fixed_kernel("calendar"), arguments, make_room=self._make_room)


class DendriticRing:
    """Input to one postsynaptic variable that waits out a dendritic delay, summed by step and neuron."""

    def __init__(self, size: int) -> None:
        self._size = size
        self.slots = np.zeros((1, -(-size // LANES) * LANES))

    def upcoming(self, step: int) -> np.ndarray:
        """The input that is due in this step and in each after it."""
        return np.roll(self.slots, -step % len(self.slots), axis=0)[:, : self._size]

    def reach(self, delay: int, step: int) -> None:
        """Grow to hold this delay, and keep what is waiting."""
        if delay >= len(self.slots):
            waiting = self.upcoming(step)
            self.slots = np.zeros((power_of_two(delay + 1), self.slots.shape[1]))
            self.slots[(step + np.arange(len(waiting))) % len(self.slots), : self._size] = waiting

    def draining(self, target: Column, free: Column | bool) -> Operation:
        """Input is lost where the target is not `free` to take it."""
        arguments = {"ring": self.slots, "mask": len(self.slots) - 1, "stride": self.slots.shape[1]}
        arguments |= {"size": self._size, "target": target.data}
        arguments["free"] = free.data if isinstance(free, Column) else padded(self._size, np.uint8, free)
        return Operation(fixed_kernel("drain_ring"), lambda: arguments)
