"""The clock, and the Python side of the time loop."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from neurosim.compiler.status import FULL, NOT_FINITE
from neurosim.engine.arrays import counters
from neurosim.engine.operation import Operation, fixed_kernel
from neurosim.progress import Progress

# The loop returns to Python after this many ticks of the cycle counter, so that Ctrl-C and the
# progress bar get their turn: a millisecond or two on x86, and 0.2 s with the slowest Arm counters.
_PATIENCE = 2**22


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


class Runner:
    """Runs a list of operations in every step."""

    def __init__(self, clock: Clock, operations: Sequence[Operation]) -> None:
        self._clock = clock
        self._table = np.zeros((len(operations), 6), np.int64)
        self._entries = dict(zip(operations, self._table, strict=True))
        self._stale = dict.fromkeys(operations)
        self._growing = dict.fromkeys(each for each in operations if each.make_room)
        self._readers: dict[object, dict[Operation, None]] = {}
        for each in operations:
            for read in each.reads:
                self._readers.setdefault(read, {})[each] = None
        self._can_idle = counters()
        arguments = {"table": self._table, "entries": len(operations), "clock": clock.counter}
        arguments |= {"can_idle": self._can_idle, "patience": _PATIENCE}
        self._loop = Operation(fixed_kernel("time_loop"), lambda: arguments)
        self._loop.bind()

    def invalidate(self, read: object) -> None:
        """Have the operations that read this column or buffer fetch their arguments again."""
        self._stale.update(self._readers.get(read, ()))

    def run(self, end: int, diagnose: Callable[[], None]) -> None:
        """Run until the clock reads `end`. `diagnose` is called when a value may not be finite."""
        start = self._clock.step
        if self._stale:
            self._bind()
        if start < end and not self._stretch(end, diagnose):
            with Progress("simulating", end - start) as progress:
                while not self._stretch(end, diagnose):
                    progress(self._clock.step - start)

    def _stretch(self, end: int, diagnose: Callable[[], None]) -> bool:
        """Run until Python is needed, and tell whether the end is reached."""
        if self._stale:
            self._bind()
        # Assume the worst until the answer is in, because Ctrl-C can strike in between.
        self._stale = self._growing.copy()
        status = self._loop(end)
        if not status & FULL:
            self._stale = {}
        if status & NOT_FINITE:
            diagnose()
        return self._clock.step >= end

    def _bind(self) -> None:
        step = self._clock.step
        for each in self._stale:
            if each.make_room:
                with _interrupts_deferred():
                    each.make_room()
            each.bind()
            entry = self._entries[each]
            if not entry[0] or each.wake is not None:
                wake = entry[4:] if each.wake is None else each.wake
                entry[2:] = each.only_if.ctypes.data, each.period, step + -step % each.period, wake.ctypes.data
            entry[1], entry[0] = each.block_address, each.address
        if len(self._stale) == len(self._entries):
            self._can_idle[0] = all(each.wake is not None or each.period > 1 for each in self._entries)
        self._stale.clear()


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """Hold back Ctrl-C while several arrays must change together."""
    if threading.current_thread() is not threading.main_thread() or not callable(signal.getsignal(signal.SIGINT)):
        yield
        return
    received = []
    handler = signal.signal(signal.SIGINT, lambda number, _: received.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if received:
            signal.raise_signal(signal.SIGINT)
