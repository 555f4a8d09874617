"""Launching the time loop. One launch runs many steps, without Python."""

import time
from collections.abc import Collection, Sequence

import numpy as np

from neurosim.engine.gpu.layout import Layout
from neurosim.engine.gpu.mirror import Allocation, Mirror
from neurosim.engine.operation import Operation
from neurosim.engine.program import Clock
from neurosim.engine.runner import Runner, interrupts_deferred
from neurosim.engine.schedule import Task
from neurosim.primitives import END, HEADER, LINE, MEETING

_LAUNCH = 0.05  # seconds; Ctrl-C waits so long, and a GPU that drives a screen allows little more
_LARGEST_BLOCK = 512  # threads; each then has 128 registers


class GpuRunner(Runner):
    def __init__(self, clock: Clock, operations: Sequence[Operation], mirror: Mirror) -> None:
        self._tasks = [task for each in operations for task in _tasks(each)]
        self._operations = [task.operation for task in self._tasks]
        super().__init__(clock, self._operations)
        self._mirror, self._card = mirror, mirror.card
        self._layout: Layout | None = None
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
        layout = self._layout = self._layout or Layout(self._tasks, self._card.processors, _LARGEST_BLOCK)
        kernels = {each: (each.source, each.pack(self._mirror.address_of)) for each in self._operations}
        kinds = {kernel: kind for kind, kernel in enumerate(sorted(set(kernels.values())))}
        self._launch = self._card.loop(tuple(kinds), _LARGEST_BLOCK)

        programs: list[list[int]] = [[] for _ in range(layout.blocks)]
        for task, threads, period in layout.slots:
            record = [MEETING, HEADER, period, 0, 0, 0]
            if task:
                each = task.operation
                flag = self._mirror.address_of(each.only_if) if len(each.only_if) == 1 and "" in each.arrays() else 0
                record = [kinds[kernels[each]], HEADER + len(each.block), period, flag, threads.start, len(threads)]
                record += each.block.tolist()
            for block in range(threads.start // layout.block, (threads.stop - 1) // layout.block + 1):
                programs[block] += record
        table = np.full((layout.blocks, max(map(len, programs)) + 1), END)
        for row, program in zip(table, programs, strict=True):
            row[: len(program)] = program
        self._programs, self._length = Allocation(self._card, table.nbytes), table.shape[1]
        self._card.upload(self._programs.address, table)

    def _advance(self, end: int) -> int:
        assert self._layout
        step, report, address = self._clock.step, np.zeros(3 * LINE, np.int64), self._report.address
        with interrupts_deferred():
            self._mirror.hand_over()
            started = time.perf_counter()
            self._card.upload(address, report)
            words = (
                self._programs.address,
                self._length,
                address,
                address + 8 * LINE,
                step,
                min(end, step + self._steps),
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
