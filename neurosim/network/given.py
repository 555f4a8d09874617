"""Spikes that come from outside a network."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from neurosim.engine.arrays import stable_order
from neurosim.errors import InputError
from neurosim.units.dimension import TIME
from neurosim.units.quantity import in_si, join


class _Arrays(NamedTuple):
    i: np.ndarray
    t: Any
    size: int


class Spikes(_Arrays):
    """Spikes of `size` neurons, in time order: neuron `i[k]` fires at `t[k]`.

    It is the tuple `(i, t, size)` that `ns.analysis` and `ns.plot.raster` take.
    """

    labels: Sequence[Any] = ()  # what the file calls each neuron

    @property
    def trains(self) -> list[Any]:
        """The times of each neuron."""
        return [join(each, TIME) for each in by_neuron(self.i, in_si(self.t, TIME), self.size)]

    def __repr__(self) -> str:
        span = f", from {self.t[0]} to {self.t[-1]}" if len(self.i) else ""
        return f"{len(self.i)} spike{'s' * (len(self.i) != 1)} of {self.size} neuron{'s' * (self.size != 1)}{span}"


def by_neuron(neurons: np.ndarray, times: np.ndarray, size: int) -> list[np.ndarray]:
    """An array of times for each neuron, silent or not."""
    times, ends = times[stable_order(neurons)], np.cumsum(np.bincount(neurons, minlength=size))
    return [times[first:last] for first, last in itertools.pairwise([0, *ends.tolist()])]


def in_order_of_steps(
    steps: np.ndarray, cells: np.ndarray, times: np.ndarray, dt: float, called: Callable[[int], str]
) -> np.ndarray:
    """The order by step, then by cell. A cell fires once in a step, so a second spike is refused, never lost."""
    order = stable_order(steps, cells)
    for twice in np.flatnonzero((np.diff(steps[order]) == 0) & (np.diff(cells[order]) == 0))[:1]:
        first, second = np.sort(times[order[twice : twice + 2]])
        cell, when = called(cells[order[twice]]), join(first, TIME)
        if first == second:
            raise InputError(f"{cell} fires twice at {when}; remove the duplicate")
        raise InputError(
            f"{cell} fires twice in the step at {when}: the next spike is {join(second - first, TIME):.3g} later, "
            f"and dt is {join(dt, TIME)}; use a smaller dt"
        )
    return order
