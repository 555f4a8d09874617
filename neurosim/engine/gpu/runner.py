"""Launching the time loop. One launch runs many steps, without Python."""

import math
import time
from collections.abc import Collection, Sequence

import numpy as np

from neurosim.engine.gpu.layout import Layout
from neurosim.engine.gpu.mirror import Allocation, Mirror
from neurosim.engine.gpu.programs import Programs
from neurosim.engine.operation import Operation
from neurosim.engine.program import Clock
from neurosim.engine.runner import Runner, interrupts_deferred
from neurosim.engine.schedule import Schedule, Task
from neurosim.primitives import HEADER, LINE, MEETING

_LAUNCH = 0.05  # seconds; Ctrl-C waits so long, and a GPU that drives a screen allows little more
_FIRST_REVIEW = 250  # steps until the threads are shared out by the work that there has been
_LARGEST_BLOCK = 512  # threads; each then has 128 registers


class GpuRunner(Runner):
    """`neurosim.compiler.cuda` describes the programs and the report."""

    def __init__(self, clock: Clock, operations: Sequence[Operation], mirror: Mirror) -> None:
        self._tasks = [task for each in operations for task in _tasks(each)]
        self._operations = [task.operation for task in self._tasks]
        super().__init__(clock, self._operations)
        self._mirror, self._card = mirror, mirror.card
        self._schedule: Schedule | None = None
        self._first_step, self._review = clock.step, clock.step + _FIRST_REVIEW
        self._report = Allocation(self._card, 8 * 3 * LINE)
        self._steps = 16

    def _refresh(self) -> None:
        for each in self._stale:
            for array in each.arrays().values() if each.make_room and each.given else ():
                self._mirror.take(array)
        super()._refresh()

    def _bind(self, operations: Collection[Operation]) -> None:
        for each in operations:
            each.refresh()
        self._mirror.hold(self._operations)
        if self._schedule is None:
            self._schedule = Schedule(self._tasks)
            self._lay_out(self._schedule)
        kernels = {each: (each.source, each.pack(self._mirror.address_of)) for each in self._operations}
        kinds = {kernel: kind for kind, kernel in enumerate(sorted(set(kernels.values())))}
        self._launch = self._card.loop(tuple(kinds), _LARGEST_BLOCK)

        records = []
        for task, threads, period in self._layout.slots:
            record = [MEETING, period, 0, 0, 0]
            if task:
                each = task.operation
                flag = self._mirror.address_of(each.only_if) if len(each.only_if) == 1 and "" in each.arrays() else 0
                record = [kinds[kernels[each]], period, flag, threads.start, len(threads), *each.block.tolist()]
            records.append(record)
        table = self._programs.holding(records)
        self._table, self._length = Allocation(self._card, table.nbytes), table.shape[1]
        self._card.upload(self._table.address, table)
        self._mirror.catch_up()

    def _lay_out(self, schedule: Schedule) -> None:
        self._layout = Layout(schedule, self._card.processors, _LARGEST_BLOCK)
        lengths = [HEADER + (len(task.operation.block) if task else 0) for task, _, _ in self._layout.slots]
        self._programs = Programs(self._layout, lengths, self._card.lockstep)

    def _share_out_again(self) -> None:
        """Give each list's task threads for the length that it has had, and for its chance fluctuation."""
        steps = self._clock.step - self._first_step
        for task in self._tasks:
            if task.breadth > 1 and "tally" in task.operation.changes and not task.is_rare:
                tally, crew = task.operation.given["tally"], task.operation.given["crew"]
                self._mirror.fetch(tally)
                items = float(tally[0]) / crew / steps
                task.breadth = max(2, int(crew * (items + 3 * math.sqrt(items) + 1)))
        self._lay_out(self._schedule)  # type: ignore[arg-type]
        self._review = self._clock.step + 3 * steps
        self._bind(())

    def _advance(self, end: int) -> int:
        if not self._tasks:
            self._clock.counter[0] = end
            return 0
        if self._clock.step >= self._review:
            self._share_out_again()
        step, report, address = self._clock.step, np.zeros(3 * LINE, np.int64), self._report.address
        with interrupts_deferred():
            self._mirror.hand_over()
            started = time.perf_counter()
            self._card.upload(address, report)
            words = (
                self._table.address,
                self._length,
                address,
                address + 8 * LINE,
                step,
                min(end, step + self._steps, self._review),
            )
            self._launch(self._layout.blocks, self._layout.block, *words)
            self._card.download(address, report)
            seconds = time.perf_counter() - started
            self._clock.counter[0] = report[0]
            for each in self._operations:
                if each.harvest:
                    each.harvest(self._mirror.fetch)
        self._seconds += seconds
        self._steps = max(1, min(int(_LAUNCH * (report[0] - step) / seconds), 2**20))
        return int(np.bitwise_or.reduce(report[1:LINE]))


def _tasks(operation: Operation) -> list[Task]:
    if operation.on_gpu:
        return list(operation.on_gpu())
    return [Task(operation, breadth=operation.breadth, owned=operation.owned or {})]
