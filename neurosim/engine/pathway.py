"""The way from the spikes of one side of a projection to its synapses."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from neurosim.compiler.work import Work
from neurosim.engine.arrays import concatenated_ranges, counters, index_table, padded, power_of_two, stable_order
from neurosim.engine.column import Column, Index
from neurosim.engine.operation import Operation, fixed_kernel
from neurosim.engine.scope import Scope
from neurosim.engine.spikes import StepList, Timetable
from neurosim.primitives import LANES


def order_by_neuron(neurons: np.ndarray, delays: Any) -> np.ndarray | None:
    """The order that sorts synapses by neuron, then by delay; None if they are sorted."""
    keys = neurons if np.ndim(delays) == 0 else neurons * np.int64(delays.max(initial=0) + 1) + delays
    return None if (keys[1:] >= keys[:-1]).all() else stable_order(keys)


class Pathway:
    """An index from neurons to their synapses, and the spikes that are on their way.

    Args:
        side: "pre" or "post".
        neurons: Each synapse's neuron on that side, out of `population` many.
        delays: Steps; one number for all synapses, or one for each.
        stragglers: Arrivals at single synapses that were under way when the delays changed.
    """

    def __init__(self, side: str, neurons: np.ndarray, population: int, delays: Any, stragglers: Timetable) -> None:
        self.side = side
        self.stragglers = stragglers
        order = order_by_neuron(neurons, delays)
        self._order = None if order is None else index_table(order, 2**31)
        self._tables: dict[str, Index] = {"own": self._order}
        self._population = population
        self._bounds = np.zeros(population + 1, np.int64)
        np.cumsum(np.bincount(neurons, minlength=population), out=self._bounds[1:])
        self._mixed = np.ndim(delays) > 0
        if self._mixed:
            self._range = int(delays.min()), int(delays.max())
            delays = padded(len(delays), np.int32, delays if order is None else delays[order])
        self._delays = delays
        self._headroom = int(np.count_nonzero(np.diff(self._bounds))) + 1
        self._queue = np.empty((2, 3), np.int64)
        self._ends = counters(2)

    @property
    def in_step(self) -> bool:
        """Whether a spike reaches all synapses of its neuron at once."""
        return not self._mixed and not self.stragglers

    def _entries(self) -> np.ndarray:
        return self._queue[np.arange(*self._ends) % len(self._queue)]

    def _make_room(self) -> None:
        entries = self._entries()
        if len(entries) > len(self._queue) - self._headroom:
            self._queue = np.empty((power_of_two(2 * len(entries) + self._headroom + 64), 3), np.int64)
            self._queue[: len(entries)] = entries
            self._ends[:] = 0, len(entries)

    def in_flight(self) -> tuple[np.ndarray, np.ndarray]:
        """The step and the synapse of each arrival to come. Those of one step are in their order."""
        emitted, starts, stops = self._entries().T
        if not self._mixed:
            starts, stops = self._bounds[starts], self._bounds[starts + 1]
        positions = concatenated_ranges(starts, stops)
        steps = np.repeat(emitted, stops - starts) + (self._delays[positions] if self._mixed else self._delays)
        synapses = positions if self._order is None else self._order[positions]
        earlier_steps, earlier_synapses = self.stragglers.pending()
        return np.concatenate([earlier_steps, steps]), np.concatenate([earlier_synapses, synapses])

    def drop_spikes(self) -> None:
        self._ends[:] = 0
        self.stragglers = no_stragglers()

    def operations(self, scope: Scope, work: Work, spikes: StepList, extra: Mapping[str, Any]) -> Iterator[Operation]:
        """Route `spikes`, and do `work` at each synapse that they reach."""
        if self.stragglers:
            late = StepList(len(self.stragglers))
            yield Operation(fixed_kernel("timetable"), lambda: self.stragglers.arguments(late))
            yield scope.operation(work, "list", buffers=lambda: {**late.as_due(), **extra}, only_if=late.count)

        due = spikes
        if self._mixed or self._delays:
            due = StepList(scope.size if self._mixed else self._population)
            source = fixed_kernel("mixed_delays" if self._mixed else "common_delay")
            yield Operation(source, lambda: self._routing(spikes, due), make_room=self._make_room)
        buffers = {**due.as_due(), "bounds": self._bounds, **extra}
        shape: Any = ("list", None) if self._mixed else ("fan", self.side)
        yield self._in_order(scope).operation(work, *shape, buffers=lambda: buffers, only_if=due.count)

    def _in_order(self, scope: Scope) -> Scope:
        """The scope in this pathway's order. Its tables are large, so they outlive any one plan."""
        ordered = scope.select(self._order)

        def index(side: str) -> Index:
            if side not in self._tables:
                table: Any = ordered.index(side)
                self._tables[side] = table if self._order is None else index_table(table, int(table.max()) + 1)
            return self._tables[side]

        return replace(ordered, index=index)

    def _routing(self, spikes: StepList, due: StepList) -> dict[str, Any]:
        capacity = len(self._queue)
        arguments = {"queue": self._queue, "mask": capacity - 1, "limit": capacity - self._headroom}
        if self._mixed:
            arguments |= {"delays": self._delays, "shortest": self._range[0], "longest": self._range[1]}
        shared = {"delay": self._delays, "bounds": self._bounds, "ends": self._ends}
        return {**arguments, **shared, **spikes.as_spikes(), **due.as_due()}


def no_stragglers() -> Timetable:
    return Timetable(np.zeros(0, np.int64), np.zeros(0, np.int32))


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

    def draining(self, target: Column, free: Column | None) -> Operation:
        arguments = {"ring": self.slots, "mask": len(self.slots) - 1, "stride": self.slots.shape[1]}
        arguments |= {"size": self._size, "target": target.data}
        arguments["free"] = padded(self._size, np.uint8, 1) if free is None else free.data
        return Operation(fixed_kernel("drain_ring"), lambda: arguments)
