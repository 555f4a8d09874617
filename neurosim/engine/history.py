"""The recent past of a variable, for `delayed()`."""

import numpy as np

from neurosim.engine.column import Column
from neurosim.engine.operation import Operation, fixed_kernel
from neurosim.errors import InputError
from neurosim.primitives import LANES


class History:
    """A ring of rows, one for each step. Before the first step, the value is taken to have stood still."""

    def __init__(self, size: int, step: int) -> None:
        self._size = size
        self._rows = np.zeros((0, -(-size // LANES) * LANES))
        self._begun = step

    def past(self, step: int) -> np.ndarray:
        """The values before this step, oldest first; none before the first step."""
        known = step > self._begun and len(self._rows)
        return (np.roll(self._rows, -step % len(self._rows), axis=0) if known else self._rows[:0])[:, : self._size]

    def clear(self, step: int) -> None:
        self._begun = step

    def reach(self, lag: int, step: int) -> None:
        """Hold this many steps. Where the past is not known, its oldest value stands in."""
        if lag != len(self._rows):
            self.hold(self.past(step), lag, step)

    def hold(self, past: np.ndarray, lag: int, step: int) -> None:
        try:
            self._rows = np.zeros((lag, self._rows.shape[1]))
        except (MemoryError, ValueError):
            raise InputError(f"{lag} steps of history would need {8e-9 * lag * self._size:.3g} GB") from None
        if lag and len(past):
            known = np.maximum(np.arange(len(past) - lag, len(past)), 0)
            self._rows[(step + np.arange(lag)) % lag, : self._size] = past[known]
            self._begun = min(self._begun, step - 1)
        else:
            self.clear(step)

    def exchanging(self, column: Column) -> Operation:
        """Takes the present value out of the column, and puts the oldest in its place."""
        arguments = {"size": self._size, "rows": self._rows, "lag": len(self._rows), "stride": self._rows.shape[1]}
        arguments |= {"values": column.data}
        source = fixed_kernel("exchange_history")
        return Operation(source, lambda: arguments | {"begun": self._begun}, breadth=self._size)
