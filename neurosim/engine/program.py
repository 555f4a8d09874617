"""The clock, and the table of kernels that one thread calls in every step."""

from collections.abc import Iterable, Sequence

import numpy as np

from neurosim.engine.arrays import counters
from neurosim.engine.operation import Operation, fixed_kernel
from neurosim.primitives import ENTRY


class Clock:
    """Time is a count of steps. The loop itself advances it, so no interrupt can put it out of step."""

    def __init__(self, dt: float) -> None:
        self.dt = dt
        self.counter = counters()

    @property
    def step(self) -> int:
        return int(self.counter[0])

    @property
    def t(self) -> float:
        return self.step * self.dt


class Program:
    """`neurosim.compiler.control.time_loop` describes the table, and how threads `stop` together.

    Call `loop(end)` to run. It returns early after `patience` ticks of the cycle counter.
    """

    def __init__(self, operations: Sequence[Operation], counter: np.ndarray, stop: np.ndarray, alone: bool) -> None:
        self._counter, self._alone = counter, alone
        self._table = counters(len(operations) * ENTRY).reshape(-1, ENTRY)
        self._table[:, 3] = [each.period for each in operations]
        self._entries = dict(zip(operations, self._table, strict=True))
        self._can_idle, self.patience = counters(), counters()
        arguments = {"table": self._table, "entries": len(operations), "clock": counter, "stop": stop}
        arguments |= {"can_idle": self._can_idle, "patience": self.patience, "grace": int(not alone)}
        self.loop = Operation(fixed_kernel("time_loop"), lambda: arguments)
        self.loop.bind()
        self.resume()

    def bind(self, operations: Iterable[Operation] | None = None) -> None:
        """Have these operations, or all, fetch their arguments."""
        for each in self._entries if operations is None else operations:
            each.bind()
            entry = self._entries[each]
            if not entry[0] or each.wake is not None:
                entry[2], entry[5] = (
                    each.only_if.ctypes.data,
                    (entry[4:] if each.wake is None else each.wake).ctypes.data,
                )
            entry[1], entry[0] = each.block_address, each.address
        if operations is None and self._alone:
            self._can_idle[0] = all(each.wake is not None or each.period > 1 for each in self._entries)

    def resume(self) -> None:
        """Work out when each operation is due, after the clock has moved without this program."""
        step = self._counter[0]
        self._table[:, 4] = step + -step % self._table[:, 3]

    def take_ticks(self) -> list[int]:
        """An estimate of the time that each operation has taken since the last call."""
        ticks = self._table[:, 6].tolist()
        self._table[:, 6] = 0
        return ticks
