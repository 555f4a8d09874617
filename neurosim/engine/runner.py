"""The Python side of the time loop."""

import signal
import threading
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager

from neurosim.compiler.status import BAD_INPUT, FULL, NOT_FINITE
from neurosim.engine.arrays import counters
from neurosim.engine.operation import NEVER, Operation
from neurosim.engine.pace import Pace
from neurosim.engine.program import Clock, Program
from neurosim.engine.team import NoThreads, Team

# However many steps were planned, the loop returns after this many ticks of the cycle counter, so that
# Ctrl-C and the progress bar get their turn. That is some 30 ms on x86.
_PATIENCE = 80_000_000
_SIGNALS = tuple(signal.Signals)


class Runner(ABC):
    """Runs a list of operations in every step, in stretches between which Python has its turn."""

    def __init__(self, clock: Clock, operations: Sequence[Operation]) -> None:
        self._clock = clock
        self._all = dict.fromkeys(operations)
        self._stale = self._all.copy()
        self._growing = dict.fromkeys(each for each in operations if each.make_room)
        self._readers: dict[object, dict[Operation, None]] = {}
        for each in operations:
            for read in each.reads:
                self._readers.setdefault(read, {})[each] = None
        self._seconds = 0.0

    def invalidate(self, read: object) -> None:
        """Have the operations that read this column or buffer fetch their arguments again."""
        self._stale.update(self._readers.get(read, ()))

    def invalidate_all(self) -> None:
        self._stale = self._all.copy()

    def take_times(self) -> Counter[Operation | None]:
        """The seconds that each operation has taken since the last call. None stands for all else."""
        ticks, seconds, self._seconds = self._take_ticks(), self._seconds, 0.0
        return Counter({key: seconds * each / ticks.total() for key, each in (+ticks).items()} or {None: seconds})  # type: ignore[arg-type]

    def stretch(self, end: int, diagnose: Callable[[bool], None]) -> None:
        """Run until the clock reads `end`, or Python is needed. `diagnose` is called when a value may not be finite."""
        if self._stale:
            self._refresh()
        if self._clock.step >= end:
            return
        # Assume the worst until the answer is in, because Ctrl-C can strike in between.
        self._stale = self._growing.copy()
        status = self._advance(end)
        if not status & FULL:
            self._stale = {}
        if status & NOT_FINITE:
            diagnose(bool(status & BAD_INPUT))

    def _refresh(self) -> None:
        if growing := [each.make_room for each in self._stale if each.make_room]:
            with interrupts_deferred():
                for make_room in growing:
                    make_room()
        self._bind(self._stale)
        self._stale = {}

    @abstractmethod
    def _bind(self, operations: Collection[Operation]) -> None: ...

    @abstractmethod
    def _advance(self, end: int) -> int:
        """Run some steps, at most up to `end`, and return their status."""

    def _take_ticks(self) -> Counter[Operation | None]:
        return Counter()


class CpuRunner(Runner):
    """One thread's program, and teams that can take over from it at any step."""

    def __init__(self, clock: Clock, operations: Sequence[Operation], pace: Pace) -> None:
        super().__init__(clock, operations)
        self._operations, self._pace = operations, pace
        self._stop = counters()
        self._program = Program(operations, clock.counter, self._stop, alone=True)
        self._program.patience[0] = _PATIENCE
        self._teams: dict[int, Team] = {}

    def _bind(self, operations: Collection[Operation]) -> None:
        self._program.bind(None if len(operations) == len(self._operations) else operations)
        for team in self._teams.values():
            team.stale = True

    def _advance(self, end: int) -> int:
        step = self._clock.step
        threads, steps = self._pace.choose(end - step)
        end = step + steps
        if threads == 1:
            self._stop[0] = NEVER
            started = time.perf_counter()
            status = self._program.loop(end)
        else:
            if threads not in self._teams:
                self._teams[threads] = Team(self._clock, self._operations, threads)
            self._teams[threads].prepare()
            started = time.perf_counter()
            try:
                with interrupts_deferred():
                    status = self._teams[threads].run(end, _PATIENCE)
                    self._program.resume()
            except NoThreads:
                self._pace.asked = self._pace.threads = 1
                return 0
        seconds = time.perf_counter() - started
        self._seconds += seconds
        self._pace.note(threads, self._clock.step - step, seconds)
        return status

    def _take_ticks(self) -> Counter[Operation | None]:
        ticks: Counter[Operation | None] = Counter(dict(zip(self._operations, self._program.take_ticks(), strict=True)))
        for team in self._teams.values():
            ticks.update(team.take_ticks())
        return ticks


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Hold back Ctrl-C, and any other signal whose handler could raise, while several arrays must change together."""
    numbers = _SIGNALS if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: handler for number in numbers if callable(handler := signal.getsignal(number))}
    received: list[int] = []
    try:
        for number in handlers:
            signal.signal(number, lambda number, _: received.append(number))
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for each in received:
            signal.raise_signal(each)
