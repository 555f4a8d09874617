"""Which of the GPU's threads do which task, and where they all meet."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from neurosim.engine.schedule import Domain, Schedule, Task
from neurosim.primitives import WARP

_SMALLEST_BLOCK = 64
_ONE_BLOCK = 1024  # threads' work; up to this, one block is quicker, because it needs no barrier across the GPU


class Slot(NamedTuple):
    """A task on a range of threads; or without one, a meeting of all."""

    task: Task | None
    threads: range
    period: int


class Layout:
    """The tasks of a stage run side by side. Those on all of a domain keep their threads from stage to stage."""

    def __init__(self, schedule: Schedule, processors: int, largest_block: int) -> None:
        self._schedule, tasks = schedule, [task for stage in schedule.stages for task in stage]
        domains = list(dict.fromkeys(filter(None, map(_domain_of, tasks))))
        demand = max(map(_demand, self._schedule.stages))
        self.blocks = 1 if demand <= _ONE_BLOCK else min(processors, -(-demand // _SMALLEST_BLOCK))
        self.block = min(_in_warps(demand / self.blocks), largest_block)
        self._all = range(self.blocks * self.block)
        self._ranges = dict(zip(domains, self._shared_out([each.size for each in domains], False), strict=True))
        self.slots = list(self._slots())

    def _shared_out(self, wishes: Sequence[int], downwards: bool) -> Iterator[range]:
        """Ranges side by side, as far as the threads go round."""
        total = len(self._all)
        room = max(total - WARP * len(wishes), total // 2)  # each is rounded up
        scale, first = 1 if sum(map(_in_warps, wishes)) <= total else room / sum(wishes), 0
        for wish in wishes:
            count = min(_in_warps(wish * scale), total)
            first = first if first + count <= total else 0
            yield range(total - first - count, total - first) if downwards else range(first, first + count)
            first += count

    def _slots(self) -> Iterator[Slot]:
        stages, meeting = self._schedule.stages, Slot(None, self._all, 1)
        for number, stage in enumerate(stages):
            if number:
                yield meeting
            free = [task for task in stage if not _domain_of(task) and task.breadth > 1 and not task.is_rare]
            ranges = dict(zip(free, self._shared_out([task.breadth for task in free], True), strict=True))
            for task in stage:
                alone = self._all[:1] if task.breadth == 1 else self._all
                threads = self._ranges[domain] if (domain := _domain_of(task)) else ranges.get(task, alone)
                fence = [meeting._replace(period=task.operation.period)] * (task in self._schedule.fenced)
                yield from [*fence, Slot(task, threads, task.operation.period), *fence]
        if len(stages) == 1 or any(self._schedule.outlasts[task].intersection(stages[-1]) for task in stages[0]):
            yield meeting


def _domain_of(task: Task) -> Domain | None:
    return next((each for each in task.owned.values() if isinstance(each, Domain) and task.breadth > 1), None)


def _demand(stage: Sequence[Task]) -> int:
    wishes = {_domain_of(task) or task: _in_warps(task.breadth) for task in stage if not task.is_rare}
    return max(sum(wishes.values()), WARP)


def _in_warps(threads: float) -> int:
    return WARP * max(1, int(-(-threads // WARP)))
