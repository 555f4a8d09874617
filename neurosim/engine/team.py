"""Several threads that run the time loop together, each with a program of its own."""

import functools
import itertools
import operator
import threading
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from neurosim.engine.arrays import apart, counters, root_of
from neurosim.engine.operation import NEVER, Arguments, Change, Operation, fixed_kernel
from neurosim.engine.program import Clock, Program
from neurosim.engine.schedule import Domain, Schedule, Task
from neurosim.primitives import LINE

_LARGEST_PARTED = 2**17  # bytes for each thread; in a larger share, the lines at its edges count for little
_Copies = tuple[np.ndarray, list[np.ndarray]]  # an array, and one for each thread but the first


class NoThreads(Exception):
    """The process may start no more, or Python is shutting down. No step has been run."""


class Signal(NamedTuple):
    """A thread arrives; or with a `lag`, it waits for the others."""

    lag: int | None = None
    period: int = 1


class Team:
    """The first thread works on the arrays of the one-thread program, so that one can take over at any step.

    Threads live for one stretch only. So none is left over after a run, or missing after a fork.
    """

    def __init__(self, clock: Clock, operations: Sequence[Operation], threads: int) -> None:
        self._clock, self._threads, self._bound_elsewhere = clock, threads, set(operations)
        self._origins = {task: each for each in operations for task in _tasks(each, threads)}
        self._copies: dict[int, _Copies] = {}
        self._parted: list[tuple[np.ndarray, list[int], list[np.ndarray]]] = []
        self._take_arguments()
        schedule = Schedule(list(self._origins))
        self._sequence = _with_signals(schedule)
        self._set_apart(schedule.owners)
        self._arrivals, self._stop = counters(threads * LINE), counters()
        self._made = [counters() for _ in range(threads)]
        self._counters = [clock.counter, *(counters() for _ in range(1, threads))]
        self._programs = [
            Program(list(self._operations(thread)), counter, self._stop, alone=False)
            for thread, counter in enumerate(self._counters)
        ]
        self.stale = True

    def _take_arguments(self) -> None:
        copies = {id(root_of(array)): self._copies[id(root_of(array))] for array, _, _ in self._parted}
        self._state = {}
        for task in self._origins:
            if task.operation not in self._bound_elsewhere:
                task.operation.refresh()
            for key in task.private:
                array = root_of(task.operation.given[key])
                copies[id(array)] = self._copies.get(id(array)) or copies.get(id(array)) or self._copied(array)
                if task.operation.changes[key] is Change.State:
                    self._state[id(array)] = copies[id(array)]
        self._copies = copies

    def _set_apart(self, owners: Mapping[int, Hashable]) -> None:
        """Give each thread a copy of its neurons' arrays. In a common one, prefetchers would steal lines."""
        arrays = {id(root_of(each)): each for task in self._origins for each in task.operation.arrays().values()}
        for key, owner in owners.items():
            if isinstance(owner, Domain) and arrays[key].nbytes <= _LARGEST_PARTED * self._threads:
                self._copies[key] = self._copied(root_of(arrays[key]))
                views: Any = [self._own(thread, arrays[key]) for thread in range(1, self._threads)]
                self._parted.append((arrays[key], owner.edges(self._threads)[1:], views))

    def _parts(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each thread's elements, in the array and in its copy."""
        for array, edges, copies in self._parted:
            for copy, (begin, end) in zip(copies, itertools.pairwise(edges), strict=True):
                yield array[..., begin:end], copy[..., begin:end]

    def _copied(self, array: np.ndarray) -> _Copies:
        return array, [apart(array) for _ in range(1, self._threads)]

    def _own(self, thread: int, value: object) -> object:
        if not thread or not isinstance(value, np.ndarray) or id(root_of(value)) not in self._copies:
            return value
        original, copies = self._copies[id(root_of(value))]
        return np.ndarray(value.shape, value.dtype, copies[thread - 1], value.ctypes.data - original.ctypes.data)

    def _arguments(self, task: Task, thread: int, differences: Arguments) -> Arguments:
        return {key: self._own(thread, value) for key, value in task.operation.given.items()} | differences

    def _operations(self, thread: int) -> Iterator[Operation]:
        meeting = {"arrivals": self._arrivals, "threads": self._threads, "own": thread, "made": self._made[thread]}
        for item in self._sequence:
            if isinstance(item, Signal):
                kernel, arguments = fixed_kernel("arrive" if item.lag is None else "wait"), meeting | {"lag": item.lag}
                yield Operation(kernel, arguments.copy, period=item.period)
            elif item.share or not thread:
                whole = item.operation
                own = functools.partial(self._arguments, item, thread, item.share(thread) if item.share else {})
                yield Operation(whole.source, own, only_if=self._own(thread, whole.only_if), period=whole.period)  # type: ignore[arg-type]

    def prepare(self) -> None:
        """Catch up with arguments that have changed."""
        if self.stale:
            self._take_arguments()
            for program in self._programs:
                program.bind()
            self.stale = False

    def run(self, end: int, patience: int) -> int:
        for original, copies in self._state.values():
            for copy in copies:
                copy[:] = original
        for part, copy in self._parts():
            copy[:] = part
        for program, counter in zip(self._programs, self._counters, strict=True):
            counter[0], program.patience[0] = self._clock.step, patience if counter is self._clock.counter else NEVER
            program.resume()
        self._stop[0] = NEVER
        started = threading.Barrier(self._threads)

        def work(program: Program) -> int:
            started.wait()  # none may begin unless all can
            return program.loop(end)

        with ThreadPoolExecutor(self._threads - 1, "neurosim") as pool:
            try:
                others = [pool.submit(work, program) for program in self._programs[1:]]
            except RuntimeError:
                started.abort()
                raise NoThreads from None
            statuses = [work(self._programs[0]), *(each.result() for each in others)]
        for part, copy in self._parts():
            part[:] = copy
        return functools.reduce(operator.or_, statuses)

    def take_ticks(self) -> Counter[Operation | None]:
        """The time of the first thread, by the operations of the one-thread program. Waiting counts as None."""
        ticks: Counter[Operation | None] = Counter()
        for item, taken in zip(self._sequence, self._programs[0].take_ticks(), strict=True):
            ticks[None if isinstance(item, Signal) else self._origins[item]] += taken
        return ticks


def _tasks(operation: Operation, threads: int) -> list[Task]:
    if operation.divided:
        return list(operation.divided(threads)) or [Task(operation)]
    if (owned := operation.owned) is None:
        return [Task(operation)]

    def share(thread: int) -> Arguments:
        return next((domain.share(thread, threads) for domain in owned.values()), {})

    return [Task(operation, share, owned=owned, private=operation.changes.keys() - owned.keys())]


def _with_signals(schedule: Schedule) -> list[Task | Signal]:
    """In each stage, a thread first does what others wait for, and says so. It waits as late as it can."""
    awaited = set[Task]().union(*schedule.awaits.values())
    sources = awaited.union(*schedule.outlasts.values())
    items: list[Task | Signal] = []
    arrival: dict[Task, int] = {}  # the first in a step that comes after the task
    count = 0
    for stage in schedule.stages:
        urgent = set(stage) & (awaited if awaited.intersection(stage) else sources)
        for task in reversed(stage):
            urgent |= schedule.before[task] if task in urgent else set()
        for part in ([each for each in stage if each in urgent], [each for each in stage if each not in urgent]):
            arrival |= dict.fromkeys(part, count)
            items += part
            if not urgent.isdisjoint(part):
                items.append(Signal())
                count += 1
    # Threads must meet within each step to stop together, and the last tasks may have no arrival after them.
    closing = not awaited or any(arrival[each] == count for each in sources)
    items += [Signal()] * closing
    count += closing

    latest = max((arrival[each] for each in awaited), default=count - 1)
    sequence: list[Task | Signal] = []
    made, covered = 0, latest - count
    for item in items:
        if isinstance(item, Signal):
            sequence.append(item)
            made += 1
            continue
        needs = [
            *(arrival[each] for each in schedule.awaits[item]),
            *(arrival[each] - count for each in schedule.outlasts[item]),
        ]
        if max(needs, default=covered) > covered:
            covered = max(needs)
            sequence.append(Signal(lag=made - 1 - covered))
        fence = [Signal(None, item.operation.period), Signal(0, item.operation.period)] * (item in schedule.fenced)
        sequence += [*fence, item, *fence]
    return sequence if awaited else [*sequence, Signal(lag=0)]
