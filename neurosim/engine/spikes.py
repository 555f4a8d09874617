"""Lists of spikes: those of this step, those planned, and those recorded."""

from typing import Any

import numpy as np

from neurosim.engine.arrays import counters, padded, power_of_two, stable_order
from neurosim.engine.column import Column
from neurosim.engine.operation import NEVER, Operation, fixed_kernel
from neurosim.engine.runner import Clock
from neurosim.language.functions import timestep
from neurosim.primitives import LANES


class StepList:
    """The neurons or synapses that have an event in this step."""

    def __init__(self, capacity: int) -> None:
        self.items = np.empty(capacity + 2 * LANES, np.int32)  # pages that are never used cost nothing
        self.count = counters()

    def current(self) -> np.ndarray:
        return self.items[: self.count[0]].copy()

    def as_spikes(self) -> dict[str, Any]:
        return {"spikes": self.items, "count": self.count}

    def as_due(self) -> dict[str, Any]:
        return {"due": self.items, "due_count": self.count}


class Timetable:
    """Items planned for given steps. Those of one step keep their order."""

    def __init__(self, steps: np.ndarray, items: np.ndarray) -> None:
        order = stable_order(steps)
        self._steps = np.append(steps[order], NEVER).astype(np.int64)
        self._items = items[order].astype(np.int32)
        self._cursor = counters(2)

    def __len__(self) -> int:
        return len(self._items) - int(self._cursor[0])

    def clear(self) -> None:
        self._cursor[0] = len(self._items)

    def pending(self) -> tuple[np.ndarray, np.ndarray]:
        return self._steps[self._cursor[0] : -1], self._items[self._cursor[0] :]

    def arguments(self, due: StepList) -> dict[str, Any]:
        arrays = {"steps": self._steps, "items": self._items, "cursor": self._cursor}
        return {**arrays, "wake": self._cursor[1:], **due.as_due()}


class RefractoryQueue:
    """The neurons that are refractory, in the order of their last spikes."""

    def __init__(self, lastspike: Column, free: Column, clock: Clock) -> None:
        self._lastspike, self._free, self._clock = lastspike, free, clock
        self._queue = np.zeros(power_of_two(free.size), np.int32)
        self._ends = counters(2)

    def _arguments(self) -> dict[str, Any]:
        arrays = {"lastspike": self._lastspike.data, "free": self._free.data, "queue": self._queue}
        return {**arrays, "dt": self._clock.dt, "mask": len(self._queue) - 1, "ends": self._ends}

    def entering(self, spikes: StepList) -> Operation:
        source = fixed_kernel("start_refractory")
        return Operation(source, lambda: self._arguments() | spikes.as_spikes(), only_if=spikes.count)

    def leaving(self, period: Any, reads: set[Column]) -> Operation:
        """`period()` gives the refractory time that all neurons have in common."""

        def arguments() -> dict[str, Any]:
            # A period that has grown takes back neurons that had left, as in Brian2.
            steps, lastspike = float(timestep(period(), self._clock.dt)), self._lastspike.read()
            free = self._free.read()
            free[timestep(self._clock.t - lastspike, self._clock.dt) < steps] = 0
            waiting = np.flatnonzero(free == 0)
            self._queue[: len(waiting)] = waiting[np.argsort(lastspike[waiting], kind="stable")]
            self._ends[:] = 0, len(waiting)
            return self._arguments() | {"period": steps}

        return Operation(fixed_kernel("end_refractory"), arguments, reads={*reads, self._free})


class SpikeLog:
    """Recorded spikes. A full chunk is set aside and a larger one begun, so a run never copies."""

    def __init__(self, local: np.ndarray) -> None:
        self._local = padded(len(local), np.int32, local)
        self._headroom = int(np.count_nonzero(local >= 0)) + 1
        self._full: list[tuple[np.ndarray, np.ndarray]] = []
        self._set_aside, self._taken = 0, counters()
        self._begin(0)

    def __len__(self) -> int:
        return self._set_aside + int(self._taken[0])

    def _begin(self, expected: int) -> None:
        capacity = min(max(expected, 2**16), 2**24) + 2 * self._headroom
        self._neurons, self._steps = np.empty(capacity, np.int32), np.empty(capacity, np.int64)
        self._limit = capacity - self._headroom
        self._taken[0] = 0

    def _chunk(self) -> tuple[np.ndarray, np.ndarray]:
        return self._neurons[: self._taken[0]], self._steps[: self._taken[0]]

    def _make_room(self) -> None:
        if self._taken[0] > self._limit:
            self._full.append(self._chunk())
            self._set_aside = len(self)
            self._begin(self._set_aside)

    def neurons(self) -> np.ndarray:
        return np.concatenate([neurons for neurons, _ in [*self._full, self._chunk()]], dtype=np.intp)

    def neurons_after(self, skipped: int) -> np.ndarray:
        """Those of all but the first `skipped` spikes, at a cost that does not grow with the recording."""
        taken = int(self._taken[0])
        parts, wanted = [self._neurons[max(skipped - self._set_aside, 0) : taken]], self._set_aside - skipped
        for neurons, _ in reversed(self._full if wanted > 0 else ()):
            if wanted > 0:
                parts.insert(0, neurons[-wanted:])
            wanted -= len(neurons)
        return np.concatenate(parts) if len(parts) > 1 else parts[0]

    def steps(self) -> np.ndarray:
        return np.concatenate([steps for _, steps in [*self._full, self._chunk()]], dtype=np.float64)

    def operation(self, spikes: StepList) -> Operation:
        def arguments() -> dict[str, Any]:
            buffers = {"neurons": self._neurons, "steps": self._steps, "taken": self._taken}
            return {**buffers, "local": self._local, "limit": self._limit, **spikes.as_spikes()}

        return Operation(fixed_kernel("log_spikes"), arguments, only_if=spikes.count, make_room=self._make_room)
