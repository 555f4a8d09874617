"""Spikes in flight. A synapse is named here by its position in its pathway's order."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurosim.engine.arrays import concatenated_ranges, counters, padded, power_of_two
from neurosim.engine.column import Column
from neurosim.engine.operation import Operation, fixed_kernel
from neurosim.engine.program import Clock
from neurosim.engine.schedule import Domain
from neurosim.engine.spikes import STEPS_OF_ROOM, RecentSpikes, StepList
from neurosim.primitives import LANES, PAGE


class Lookback:
    """Finds a pathway's arrivals among the recent spikes of its population.

    With one delay for all synapses, it lists neurons. With a delay for each, it lists synapses, for a GPU.
    One that holds nothing back, because its input is sent ahead, only knows what is in flight.
    """

    def __init__(self, recent: RecentSpikes, bounds: np.ndarray, delays: Any, clock: Clock, holds_back: bool) -> None:
        self._recent, self._bounds, self._delays, self._clock = recent, bounds, delays, clock
        self.holds_back, self.lists_synapses = holds_back, holds_back and np.ndim(delays) > 0
        self._longest = int(np.max(delays))
        recent.reach(self._longest, clock.step)
        self.clear()

    def clear(self) -> None:
        self.since = self._clock.step

    def in_flight(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        fired, neurons = self._recent.since(max(self.since, step - self._longest), step)
        starts, stops = self._bounds[neurons], self._bounds[neurons + 1]
        positions = concatenated_ranges(starts, stops)
        arrivals = np.repeat(fired, stops - starts) + (
            self._delays[positions] if np.ndim(self._delays) else self._delays
        )
        return arrivals[arrivals >= step], positions[arrivals >= step]

    def operation(self, spikes: StepList, due: StepList) -> Operation:
        fixed = {"bounds": self._bounds, **spikes.as_spikes(), **due.as_due()}
        fixed |= {"delay": self._longest, "longest": self._longest, "delays": self._delays}
        kernel, steps = ("find_arrivals", self._longest) if self.lists_synapses else ("recall_spikes", 1)
        due.delays = self._delays if self.lists_synapses else None

        def arguments() -> dict[str, Any]:
            return {**fixed, **self._recent.arguments(), "since": self.since}

        return self._recent.operation(kernel, arguments, self._clock, steps)


class Calendar:
    """A delay for each synapse: for each step to come, the synapses that a spike will reach.

    Synapses are sorted by neuron and delay, so they form runs that arrive together. A run is at
    most one vector long, and is filed by one store. A step's list is a chain of pages from a common
    pool. A page begins with the number of the next page and its own fill, except the last page,
    whose fill is in `tails`; a tail of -1 means no page.
    """

    holds_back = lists_synapses = True

    def __init__(self, bounds: np.ndarray, delays: np.ndarray) -> None:
        begins = np.zeros(len(delays) + 1, bool)
        begins[1:-1] = delays[1:] != delays[:-1]
        begins[bounds] = begins[::LANES] = True
        starts = np.flatnonzero(begins)
        slots = power_of_two(int(delays.max()) + 1)
        self._tables = {
            "run_bounds": np.searchsorted(starts, bounds),
            "runs": (delays[starts[:-1]].astype(np.int32) << 5 | np.diff(starts)).astype(np.int32),  # delay and length
            "bounds": bounds,
            "heads": np.zeros(slots, np.int64),
            "tails": np.empty(slots, np.int64),
        }
        # Enough pages for the last steps, if every neuron fires in them. Those never used take no memory.
        self._reserve = STEPS_OF_ROOM * (len(delays) // (PAGE - LANES - 2) + min(slots, len(starts)) + 1)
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


class InputRing:
    """Input to one postsynaptic variable that waits out a delay, summed by step and neuron."""

    def __init__(self, size: int) -> None:
        self._size = size
        self.slots = np.zeros((1, -(-size // LANES) * LANES))

    def upcoming(self, step: int) -> np.ndarray:
        """The input that is due in this step and in each after it."""
        return np.roll(self.slots, -step % len(self.slots), axis=0)[:, : self._size]

    def reach(self, delay: int, step: int) -> None:
        """Grow to hold this delay, and keep what is waiting."""
        if delay >= len(self.slots):
            self.hold(self.upcoming(step), delay, step)

    def hold(self, upcoming: np.ndarray, delay: int, step: int) -> None:
        """Have room for this delay, and no other input than this."""
        shape = power_of_two(delay + 1), self.slots.shape[1]
        self.slots = padded(shape[0] * shape[1])[: shape[0] * shape[1]].reshape(shape)
        self.slots[(step + np.arange(len(upcoming))) % len(self.slots), : self._size] = upcoming

    def draining(self, target: Column, free: Column | bool, domain: Domain) -> Operation:
        """Input is lost where the target is not `free` to take it."""
        arguments = {"ring": self.slots, "mask": len(self.slots) - 1, "stride": self.slots.shape[1]}
        arguments |= {"begin": 0, "end": self._size, "target": target.data}
        arguments["free"] = free.data if isinstance(free, Column) else padded(self._size, np.uint8, free)
        owned = dict.fromkeys(["ring", "target", "free"], domain)
        return Operation(fixed_kernel("drain_ring"), arguments.copy, owned=owned, breadth=self._size)


def ring_arguments(rings: Sequence[InputRing]) -> dict[str, Any]:
    """For a kernel that postpones its input. Its rings all have one shape."""
    arguments: dict[str, Any] = {f"ring{number}": ring.slots for number, ring in enumerate(rings)}
    return arguments and arguments | {"ring_mask": len(rings[0].slots) - 1, "ring_stride": rings[0].slots.shape[1]}
