"""Recorded spikes."""

from typing import Any

import numpy as np

from neurosim.engine.arrays import counters, padded, stable_order
from neurosim.engine.operation import Fetch, Operation, fixed_kernel
from neurosim.engine.spikes import STEPS_OF_ROOM, StepList


class SpikeLog:
    """A full chunk is set aside and a larger one begun, so a run never copies."""

    def __init__(self, local: np.ndarray) -> None:
        self.largest_chunk = 2**24
        self._local = padded(len(local), np.int32, local)
        self._members = np.flatnonzero(local >= 0)[np.argsort(local[local >= 0])]
        self._headroom = STEPS_OF_ROOM * len(self._members) + 1
        self._full: list[tuple[np.ndarray, np.ndarray]] = []
        self._set_aside = 0
        self._in_order = True  # a GPU logs the spikes of one step in any order
        self._begin(0)

    def __len__(self) -> int:
        return self._set_aside + int(self._taken[0])

    def _begin(self, expected: int) -> None:
        capacity = min(max(expected, 2**16), self.largest_chunk) + 2 * self._headroom
        self._neurons, self._steps = np.empty(capacity, np.int32), np.empty(capacity, np.int64)
        self._limit = capacity - self._headroom
        self._taken, self._harvested = counters(), 0

    def _chunk(self) -> tuple[np.ndarray, np.ndarray]:
        return self._neurons[: self._taken[0]], self._steps[: self._taken[0]]

    def _make_room(self) -> None:
        if self._taken[0] > self._limit:
            self._full.append(self._chunk())
            self._set_aside = len(self)
            self._begin(16 * self._set_aside)  # NumPy asks for huge pages from 4 MB on

    def _harvest(self, fetch: Fetch) -> None:
        fetch(self._taken)
        for array in self._chunk():
            fetch(array[self._harvested :])
        self._harvested, self._in_order = int(self._taken[0]), False

    def restore(self, neurons: np.ndarray, steps: np.ndarray, count: int) -> None:
        """Hold `count` spikes, of which these are the last. The others are kept elsewhere."""
        self._full, self._set_aside = [(neurons, steps)], count
        self._begin(0)

    def forget(self) -> None:
        """Let go of the chunks that are full."""
        self._full = []

    def neurons(self, skipped: int = 0) -> np.ndarray:
        """Those of all but the first `skipped` spikes, in order."""
        neurons = np.concatenate(self._after(skipped, 0), dtype=np.intp)
        if self._in_order:
            return neurons
        return neurons[stable_order(self.steps(skipped, np.int64), self._members[neurons])]

    def steps(self, skipped: int = 0, dtype: type = np.float64) -> np.ndarray:
        return np.concatenate(self._after(skipped, 1), dtype=dtype)

    def unordered_neurons(self, skipped: int) -> np.ndarray:
        parts = self._after(skipped, 0)
        return np.concatenate(parts) if len(parts) > 1 else parts[0]

    def _after(self, skipped: int, column: int) -> list[np.ndarray]:
        """Parts of the neurons (0) or the steps (1), at a cost that does not grow with what is skipped."""
        parts = [(self._neurons, self._steps)[column][max(skipped - self._set_aside, 0) : self._taken[0]]]
        wanted = self._set_aside - skipped
        for chunk in reversed(self._full if wanted > 0 else ()):
            if wanted > 0:
                parts.insert(0, chunk[column][-wanted:])
            wanted -= len(chunk[column])
        return parts

    def operation(self, spikes: StepList) -> Operation:
        def arguments() -> dict[str, Any]:
            buffers = {"neurons": self._neurons, "steps": self._steps, "taken": self._taken}
            return {**buffers, "local": self._local, "limit": self._limit, **spikes.as_spikes()}

        options: dict[str, Any] = {"make_room": self._make_room, "harvest": self._harvest, "breadth": spikes.usual}
        return Operation(fixed_kernel("log_spikes"), arguments, only_if=spikes.count, **options)
