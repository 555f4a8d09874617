"""Refractory neurons that all have one period."""

from collections.abc import Callable
from typing import Any

import numpy as np

from neurosim.engine.arrays import counters, power_of_two
from neurosim.engine.column import Column
from neurosim.engine.operation import Operation, fixed_kernel
from neurosim.engine.program import Clock
from neurosim.engine.schedule import Domain
from neurosim.engine.spikes import StepList
from neurosim.language.functions import timestep


class RefractoryQueue:
    """The neurons that are refractory, in the order of their last spikes."""

    def __init__(self, lastspike: Column, free: Column, clock: Clock, domain: Domain) -> None:
        self._lastspike, self._free, self._clock = lastspike, free, clock
        self._owned = {"lastspike": domain, "free": domain}
        self._queue, self._times = np.zeros(power_of_two(free.size), np.int32), np.zeros(power_of_two(free.size))
        self._ends = counters(2)

    def _arguments(self) -> dict[str, Any]:
        columns = {"lastspike": self._lastspike.data, "free": self._free.data, "begin": 0, "end": self._free.size}
        ring = {"queue": self._queue, "times": self._times, "mask": len(self._queue) - 1, "ends": self._ends}
        return {**columns, **ring, "dt": self._clock.dt}

    def entering(self, spikes: StepList) -> Operation:
        source = fixed_kernel("start_refractory")
        return Operation(
            source, lambda: self._arguments() | spikes.as_spikes(), only_if=spikes.count, owned=self._owned
        )

    def leaving(self, period: Callable[[], float], reads: set[Column]) -> Operation:
        """`period()` gives the refractory time that all neurons have in common."""

        def arguments() -> dict[str, Any]:
            # A period that has grown takes back neurons that had left, as in Brian2.
            steps, lastspike = float(timestep(period(), self._clock.dt)), self._lastspike.read()
            free = self._free.read()
            free[timestep(self._clock.t - lastspike, self._clock.dt) < steps] = 0
            waiting = np.flatnonzero(free == 0)
            waiting = waiting[np.argsort(lastspike[waiting], kind="stable")]
            self._queue[: len(waiting)], self._times[: len(waiting)] = waiting, lastspike[waiting]
            self._ends[:] = 0, len(waiting)
            return self._arguments() | {"period": steps}

        return Operation(fixed_kernel("end_refractory"), arguments, reads={*reads, self._free}, owned=self._owned)
