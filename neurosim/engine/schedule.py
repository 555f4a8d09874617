"""Which work can go on at the same time. It follows from the arrays that each task reads and writes."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from neurosim.engine.arrays import root_of
from neurosim.engine.operation import Arguments, Operation

SLICE = 64  # a thread's share of elements begins at a multiple of this: whole vectors, and a whole word of spikes
_ALONE = "the one thread that does what cannot be shared"


class Domain:
    """The neurons of a population or the synapses of a projection, which threads share out in ranges."""

    def __init__(self, size: int, place: int) -> None:
        self.size = size
        self.loads: list[tuple[range | np.ndarray | None, float]] = []  # further work, for each of some elements
        self._phase = (0.5 + place * 0.618) % 1  # small domains should not all fall to one thread
        self._edges: dict[int, list[int]] = {}

    def add_load(self, members: range | np.ndarray | None, load: float) -> None:
        """Note that each of these elements takes `load` more work, where updating one takes 1."""
        self.loads.append((members, load))
        self._edges = {}

    def edges(self, threads: int) -> list[int]:
        """Where each thread's range begins, and where the last ends."""
        if threads not in self._edges:
            slices = -(-self.size // SLICE)
            work = np.ones(slices)
            for members, load in self.loads:
                counts = SLICE if members is None else np.bincount(np.asarray(members) // SLICE, minlength=slices)
                work += load * counts / SLICE
            done = np.append(0, np.cumsum(work))
            inner = np.interp(done[-1] * np.arange(1, threads) / threads, done, np.arange(slices + 1))
            self._edges[threads] = [0, *(min(int(each + self._phase) * SLICE, self.size) for each in inner), self.size]
        return self._edges[threads]

    def share(self, thread: int, threads: int, within: range | None = None) -> Arguments:
        """One thread's range, counted from the start of `within`."""
        within = range(self.size) if within is None else within
        begin, end = (
            min(max(each - within.start, 0), len(within)) for each in self.edges(threads)[thread : thread + 2]
        )
        return {"begin": begin, "end": end}


@dataclass(eq=False)
class Task:
    """An operation, as several threads carry it out.

    Args:
        share: The arguments in which one of a CPU's threads differs. Without it and a `breadth`, one thread works.
        breadth: The number of a GPU's threads that it can keep busy.
        owned: Arrays in which each thread keeps to its own elements. Tasks that name the same owner agree on those.
        private: Arrays of which each thread has a copy.
        alternating: Arrays whose odd and even steps use different places.
    """

    operation: Operation
    share: Callable[[int], Arguments] | None = None
    breadth: int = 1
    owned: Mapping[str, Hashable] = field(default_factory=dict)
    private: Collection[str] = ()
    alternating: Collection[str] = ()

    @property
    def is_rare(self) -> bool:
        return self.operation.period > 1

    def uses(self) -> dict[int, tuple[bool, Hashable]]:
        """For each array, whether it is written, and its owner; None if any thread may reach any element."""
        uses: dict[int, tuple[bool, Hashable]] = {}
        for key, array in self.operation.arrays().items():
            owner = self.owned.get(key) if self.share or self.breadth > 1 else _ALONE
            written, other = uses.get(id(root_of(array)), (False, owner))
            uses[id(root_of(array))] = written or key in self.operation.changes, owner if owner == other else None
        return uses


class Schedule:
    """Tasks in stages. Those of one stage need no word from another thread, unless they are `fenced`.

    Work at an interval is fenced: threads meet before and after it, in its steps only.
    """

    def __init__(self, tasks: Sequence[Task]) -> None:
        self.before: dict[Task, set[Task]] = {task: set() for task in tasks}  # what must precede it in a step
        self.awaits: dict[Task, set[Task]] = {task: set() for task in tasks}  # those of them on other threads
        self.outlasts: dict[Task, set[Task]] = {task: set() for task in tasks}  # likewise, from the step before
        self.fenced: set[Task] = set()
        self.owners: dict[int, Hashable] = {}  # of the arrays that change, where all tasks name the same
        self._find_conflicts(tasks)
        numbers: dict[Task, int] = {}
        for task in tasks:
            numbers[task] = max((numbers[each] + (each in self.awaits[task]) for each in self.before[task]), default=0)
        self.stages = [[task for task in tasks if numbers[task] == n] for n in range(max([0, *numbers.values()]) + 1)]

    def _find_conflicts(self, tasks: Sequence[Task]) -> None:
        private = {id(root_of(task.operation.given[key])) for task in tasks for key in task.private}
        alternating = {id(root_of(task.operation.given[key])) for task in tasks for key in task.alternating}
        users = defaultdict(list)
        for task in tasks:
            for array, use in task.uses().items():
                users[array].append((task, *use))
        for array, uses in users.items():
            if len(owners := {owner for _, _, owner in uses}) == 1 and any(writes for _, writes, _ in uses):
                self.owners[array] = owners.pop()
            for (first, writes, owner), (second, writes_too, other) in itertools.combinations(uses, 2):
                if not (writes or writes_too):
                    continue
                self.before[second].add(first)
                if array in private or (owner is not None and owner == other):
                    continue
                if first.is_rare or second.is_rare:
                    self.fenced |= {each for each in (first, second) if each.is_rare}
                    continue
                self.awaits[second].add(first)
                if array not in alternating:
                    self.outlasts[first].add(second)
