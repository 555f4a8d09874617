"""Who connects to whom, with which delays, and which spikes are under way."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from neurosim.engine.arrays import index_table, index_type, padded, permuted
from neurosim.engine.column import Column, Index, as_key, picked
from neurosim.engine.delays import Calendar, InputRing, Lookback
from neurosim.engine.pathway import Pathway, order_by_neuron
from neurosim.engine.program import Clock
from neurosim.engine.spikes import RecentSpikes, Timetable
from neurosim.language.definition import side_of_pathway


class Wiring:
    """Synapses sorted by their neuron on the `leading` side, then by delay. The user's order is kept if it differs.

    Args:
        neurons: For "pre" and "post", each synapse's neuron, in the user's order.
        recent: For both, the population's spikes.
        pathways: "pre", "post", and any further ones from those sides, which have delays of their own; and for
            each, whether its spikes do anything.
    """

    def __init__(
        self,
        neurons: Mapping[str, np.ndarray],
        recent: Mapping[str, RecentSpikes],
        pathways: Mapping[str, bool],
        clock: Clock,
        on_gpu: bool,
    ) -> None:
        self._clock, self._recent, self._on_gpu, self._acts = clock, recent, on_gpu, pathways
        self._sizes = {side: each.spikes.capacity for side, each in recent.items()}
        self.delays: dict[str, Any] = dict.fromkeys(pathways, 0)  # in steps: one number, or a narrow array
        self.lay(neurons, None, "pre")

    def lay(self, neurons: Mapping[str, np.ndarray], given: np.ndarray | None, leading: str) -> None:
        """Store the synapses in this order, without delays or spikes. `given` has each one's place in the user's."""
        self._tables: dict[str, Any] = {side: index_table(neurons[side], size) for side, size in self._sizes.items()}
        self._tables["given"] = given
        self._positions: np.ndarray | None = None
        self.delays = dict.fromkeys(self.delays, 0)
        self.rings: dict[str, InputRing] = {}
        self._pathways: dict[str, Pathway] = {}
        self._stragglers = {key: Timetable(np.zeros(0, np.int64), np.zeros(0, np.int32)) for key in self.delays}
        self.leading = leading
        self.sends_ahead = False  # presynaptic spikes act at once, and their input waits out the delay in a ring
        self._bounds: np.ndarray | None = None  # of each leading neuron's synapses, if they lie side by side
        self._sorted = False
        if order_by_neuron(self._tables[leading], 0, None) is None:
            self._bounds = self._bounds_on(leading, in_order=True)

    @property
    def positions(self) -> np.ndarray | None:
        """Where each of the user's synapses is stored; None if in its own place."""
        if self._positions is None and self._tables["given"] is not None:
            self._positions = _inverse(self._tables["given"])
        return self._positions

    def index(self, side: str) -> Any:
        if side == self.leading and side not in self._tables:
            neurons = np.arange(self._sizes[side], dtype=index_type(self._sizes[side]))
            self._tables[side] = index_table(np.repeat(neurons, np.diff(self._bounds)), len(neurons))  # type: ignore[arg-type]
        return self._tables.get(side)

    def compact(self) -> None:
        """Let go of the tables that can be worked out again."""
        self._positions = None
        if self._bounds is not None:
            self._tables.pop(self.leading, None)

    def pathway(self, key: str) -> Pathway:
        if key not in self._pathways:
            side, delays, order = side_of_pathway(key), self.delays[key], None
            if key != self.leading:
                order = order_by_neuron(self.index(side), delays, self.positions)
            bounds: Any = self._bounds if side == self.leading else self._bounds_on(side, in_order=False)
            in_order = delays if order is None or not np.ndim(delays) else delays[order]
            queue: Calendar | Lookback | None = None
            ahead = self.sends_ahead and key == "pre"
            if np.ndim(delays) and not (ahead or self._on_gpu):
                queue = Calendar(bounds, in_order)
            elif np.any(delays):
                queue = Lookback(self._recent[side], bounds, in_order, self._clock, holds_back=not ahead)
            partners = self.index("post" if side == "pre" else "pre")
            self._pathways[key] = Pathway(side, bounds, partners, order, queue, self._stragglers[key])
        return self._pathways[key]

    def _bounds_on(self, side: str, in_order: bool) -> np.ndarray:
        neurons, size = self.index(side), self._sizes[side]
        if in_order:
            return np.append(np.searchsorted(neurons, np.arange(size, dtype=neurons.dtype)), len(neurons))
        return np.append(0, np.cumsum(np.bincount(neurons, minlength=size)))

    def in_step(self, key: str) -> bool:
        """Whether a spike on this pathway reaches all synapses of its neuron at once."""
        return np.ndim(self.delays[key]) == 0 and not self._stragglers[key]

    def in_flight(self, key: str) -> tuple[np.ndarray, np.ndarray]:
        if key in self._pathways:
            return self._pathways[key].in_flight(self._clock.step)
        return self._stragglers[key].pending()

    def expect(self, key: str, arrivals: np.ndarray, synapses: np.ndarray) -> None:
        """While there is no pathway: spikes are under way, and reach these synapses in these steps."""
        if self._acts[key]:  # else nothing would ever take them off the list
            self._stragglers[key] = Timetable(arrivals, synapses)

    def stragglers_end(self) -> int:
        """The next step at which a pathway's single arrivals are over."""
        return min(each.end for each in self._stragglers.values())

    def set_delays(self, key: str, steps: Any) -> None:
        """Spikes under way keep their arrival times."""
        if np.ndim(steps) and (not steps.size or steps.min() == steps.max()):
            steps = steps.max(initial=0)
        if not np.array_equal(steps, self.delays[key]):
            self.unload(key)
            self.delays[key] = _narrow(steps) if np.ndim(steps) else int(steps)
            self._sorted &= key != self.leading

    def send_ahead(self, ahead: bool) -> None:
        if ahead != self.sends_ahead:
            self.unload("pre")
            self.sends_ahead, self._sorted = ahead, False

    def sort(self, leading: str) -> np.ndarray | None:
        """Pathways need this first. Returns the synapses' new order, if it changes.

        Waiting until then lets all values be set in the user's order, and moved once.
        """
        if self._sorted and leading == self.leading:
            return None
        ties = 0 if self.sends_ahead and leading == "pre" else self.delays[leading]
        self._sorted = leading == self.leading and self._bounds is not None and self.positions is None
        if self._sorted and not np.ndim(ties):
            return None
        tables = {side: self.index(side) for side in self._sizes}
        order = order_by_neuron(tables[leading], ties, self.positions)
        if order is not None:
            for key, delays in self.delays.items():
                self.unload(key, order)
                self.delays[key] = permuted(delays, order)[: len(order)] if np.ndim(delays) else delays
            self._tables |= {side: permuted(table, order)[: len(order)] for side, table in tables.items()}
            given = self._tables["given"]
            self._tables["given"] = order.astype(np.int32) if given is None else given[order]
            self._positions = None
        self.leading, self._sorted = leading, True
        self._bounds = self._bounds_on(leading, in_order=True)
        return order

    def unload(self, key: str, order: np.ndarray | None = None) -> None:
        """Give up a pathway, and list the arrivals that it had still to make."""
        arrivals, synapses = self.in_flight(key)
        if order is not None and len(synapses):
            synapses = _inverse(order)[synapses]
        self._pathways.pop(key, None)
        self.expect(key, arrivals, synapses)

    def drop_spikes(self) -> None:
        for stragglers in self._stragglers.values():
            stragglers.clear()
        for pathway in self._pathways.values():
            pathway.clear_queue()
        for ring in self.rings.values():
            ring.slots[:] = 0


class Delays(Column):
    """A pathway's delays, in seconds. The wiring holds them as steps, mostly in one byte each."""

    def __init__(self, wiring: Wiring, key: str, size: int, dt: float) -> None:
        self._wiring, self._key, self._dt = wiring, key, dt
        super().__init__(size)

    @property
    def uniform(self) -> bool:  # type: ignore[override]
        return not np.ndim(self._wiring.delays[self._key])

    @functools.cached_property
    def data(self) -> np.ndarray:  # type: ignore[override]
        """For the rare kernel that reads them."""
        return padded(1 if self.uniform else self.size, values=self.read())

    def replace(self, values: Any) -> None:
        vars(self).pop("data", None)

    def permute(self, order: np.ndarray) -> None:
        self.replace(None)

    def read(self, index: Index = None, row: int = 0) -> Any:
        steps = self._wiring.delays[self._key]
        return (steps if self.uniform else picked(steps, index)) * np.float64(self._dt)

    def write(self, values: Any, index: Index = None) -> bool:
        """Takes steps."""
        if index is not None:
            values, chosen = np.full(self.size, self._wiring.delays[self._key], np.int32), values
            values[as_key(index)] = chosen
        self._wiring.set_delays(self._key, values)
        self.replace(None)
        self.version += 1
        return True


def _narrow(steps: np.ndarray) -> np.ndarray:
    dtype = np.uint8 if steps.max() < 2**8 else index_type(int(steps.max()) + 1)
    return padded(len(steps), dtype, steps)[: len(steps)]


def _inverse(order: np.ndarray) -> np.ndarray:
    inverse = np.empty(len(order), np.int32)
    inverse[order] = np.arange(len(order), dtype=np.int32)
    return inverse
