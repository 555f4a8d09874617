"""The way from the spikes of one side of a projection to its synapses."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from neurosim.compiler.work import Work
from neurosim.engine.arrays import index_table, stable_order
from neurosim.engine.column import Column, Index
from neurosim.engine.delays import Calendar, Lookback
from neurosim.engine.operation import Operation, fixed_kernel
from neurosim.engine.scope import Scope
from neurosim.engine.spikes import StepList, Timetable
from neurosim.primitives import LANES


def order_by_neuron(neurons: np.ndarray, delays: Any, positions: np.ndarray | None) -> np.ndarray | None:
    """The order that sorts synapses by neuron, then by delay, then as in `positions`; None if they are sorted."""
    if positions is not None:
        order = order_by_neuron(neurons[positions], delays[positions] if np.ndim(delays) else delays, None)
        order = positions if order is None else positions[order]
        return None if (order[1:] > order[:-1]).all() else order
    ties = delays if np.ndim(delays) else None
    in_order = neurons[1:] >= neurons[:-1]
    if ties is not None:
        in_order &= (neurons[1:] != neurons[:-1]) | (ties[1:] >= ties[:-1])
    return None if in_order.all() else stable_order(neurons, ties)


class Pathway:
    """An index from neurons to their synapses, and the spikes that are on their way.

    Args:
        side: "pre" or "post".
        bounds: Where each neuron's synapses begin in this pathway's order, and where the last end.
        partners: Each synapse's neuron on the other side.
        order: What `order_by_neuron` gives.
        queue: What holds spikes back, if there is a delay.
        stragglers: Arrivals at single synapses that were under way when the delays changed.
    """

    def __init__(
        self,
        side: str,
        bounds: np.ndarray,
        partners: np.ndarray,
        order: np.ndarray | None,
        queue: Calendar | Lookback | None,
        stragglers: Timetable,
    ) -> None:
        self._side, self._bounds, self.queue = side, bounds, queue
        self.stragglers = stragglers
        self._order = None if order is None else index_table(order, 2**31)
        self._tables: dict[str, Index] = {"own": self._order}
        self.is_dense = order is None and _is_dense(np.diff(bounds), partners)

    @property
    def fills_lanes(self) -> bool:
        """Whether each neuron's synapses lie side by side, and are mostly enough for a vector."""
        return self._order is None and self._bounds[-1] >= LANES * np.count_nonzero(np.diff(self._bounds))

    def in_flight(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        """The step and the synapse of each arrival to come. Those of one step are in their order."""
        earlier_steps, earlier_synapses = self.stragglers.pending()
        if self.queue is None:
            return earlier_steps, earlier_synapses
        steps, positions = self.queue.in_flight(step)
        synapses = positions if self._order is None else self._order[positions]
        return np.concatenate([earlier_steps, steps]), np.concatenate([earlier_synapses, synapses])

    def clear_queue(self) -> None:
        if self.queue:
            self.queue.clear()

    def late_operations(self, scope: Scope, work: Work, buffers: Mapping[str, Any]) -> Iterator[Operation]:
        """Do `work` where the stragglers arrive."""
        if self.stragglers:
            late = StepList(len(self.stragglers), in_order=True)
            yield Operation(fixed_kernel("timetable"), lambda: self.stragglers.arguments(late))
            if work.targets:
                yield scope.operation(work, "queue", due=late, buffers=lambda: dict(buffers))

    def operations(self, scope: Scope, work: Work, spikes: StepList, buffers: Mapping[str, Any]) -> Iterator[Operation]:
        """Route `spikes`, and do `work` at each synapse that they reach."""
        due, lists_synapses = spikes, bool(self.queue and self.queue.lists_synapses)
        if self.queue and self.queue.holds_back:
            due = StepList(scope.size if lists_synapses else spikes.capacity)
            yield self.queue.operation(spikes, due)
        if work.targets:
            shape: Any = ("list", None) if lists_synapses else ("fan", self._side)
            dense = self.is_dense and not lists_synapses and not work.postponed
            options: dict[str, Any] = {
                "due": due,
                "bounds": self._bounds,
                "dense": dense,
                "buffers": lambda: dict(buffers),
            }
            yield self._in_order(scope).operation(work, *shape, **options)

    def on_all(self, scope: Scope, work: Work, **options: Any) -> Operation:
        """Do `work` at every synapse, neuron by neuron. For a sum, that beats a sweep with its two indices."""
        return self._by_neuron(scope, work, StepList.holding(np.flatnonzero(np.diff(self._bounds))), **options)

    def on_open(self, scope: Scope, work: Work, gates: Column) -> Iterator[Operation]:
        """Do `work` at the synapses of the neurons whose gate is set."""
        due = StepList(gates.size)
        due.usual = gates.size // 4 + 4
        arguments = {"size": gates.size, "gates": gates.data, **due.as_due()}
        yield Operation(fixed_kernel("open_gates"), arguments.copy, owned={}, breadth=gates.size)
        yield self._by_neuron(scope, work, due)

    def _by_neuron(self, scope: Scope, work: Work, due: StepList, **options: Any) -> Operation:
        shape: Any = ("rows" if self.fills_lanes else "fan", self._side)
        dense = self.is_dense and self.fills_lanes
        return self._in_order(scope).operation(work, *shape, due=due, bounds=self._bounds, dense=dense, **options)

    def _in_order(self, scope: Scope) -> Scope:
        """The scope in this pathway's order. Its tables are large, so they outlive any one plan."""
        if self._order is None:
            return scope

        def index(side: str) -> Index:
            if side not in self._tables:
                table: Any = scope.select(self._order).index(side)
                self._tables[side] = index_table(table, int(table.max()) + 1)
            return self._tables[side]

        return replace(scope, index=index)


def _is_dense(lengths: np.ndarray, partners: np.ndarray) -> bool:
    """Whether every neuron that has synapses has one for each of the same range of partners, in order."""
    width = int(lengths.max())
    if not width or not np.isin(lengths, (0, width)).all():
        return False
    return bool((partners.reshape(-1, width) == int(partners[0]) + np.arange(width)).all())
