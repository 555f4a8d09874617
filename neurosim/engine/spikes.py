"""Lists of spikes: those of this step, those planned, and those of the recent past."""

from typing import Any

import numpy as np

from neurosim.engine.arrays import counters, padded, power_of_two, stable_order
from neurosim.engine.operation import NEVER, Operation, fixed_kernel
from neurosim.engine.program import Clock
from neurosim.engine.schedule import Domain, Task
from neurosim.primitives import LANES, LINE

STEPS_OF_ROOM = 2  # threads stop a step after a buffer is found to be nearly full


class StepList:
    """The neurons or synapses that have an event in this step. On a GPU, they come in any order."""

    def __init__(self, capacity: int, in_order: bool = False) -> None:
        self.capacity = capacity
        self.items = np.empty(capacity + 2 * LANES, np.int32)  # pages that are never used cost nothing
        self.count = counters(2)  # a GPU uses the second in odd steps
        self.usual = capacity // 200 + 4  # a generous guess at the length
        self.in_order = in_order
        self.delays: np.ndarray | None = None  # of each synapse, if the list has synapses

    @classmethod
    def holding(cls, items: np.ndarray) -> "StepList":
        """A list that is the same in every step."""
        self = cls(len(items), in_order=True)
        self.items[: len(items)], self.count[:], self.usual = items, len(items), len(items)
        return self

    def as_spikes(self) -> dict[str, Any]:
        return {"spikes": self.items, "count": self.count}

    def as_due(self) -> dict[str, Any]:
        return {"due": self.items, "due_count": self.count}

    def collecting(self, masks: np.ndarray, domain: Domain) -> Operation:
        """Lists the neurons whose bits are set, unless the kernel that sets them has left the count at zero."""
        whole = {"begin": 0, "end": self.capacity, "masks": masks, "flip": 0}

        def divided(threads: int) -> list[Task]:
            flip = (int(np.diff(domain.edges(threads)).max()) // 2 // LINE + 2) * LINE
            counts = counters(2 * threads * flip)
            lists = counts.view(np.int32)
            part = whole | {"flip": flip, "count": counts, "spikes": lists}
            joint = {"counts": counts, "lists": lists, "threads": threads, "flip": flip, **self.as_spikes()}

            def share(thread: int) -> dict[str, Any]:
                first = 2 * thread * flip
                return domain.share(thread, threads) | {"count": counts[first:], "spikes": lists[2 * first + 2 :]}

            collect, gather = Operation(fixed_kernel("collect_spikes"), part.copy), fixed_kernel("gather_spikes")
            return [
                Task(collect, share, alternating=["count"]),
                Task(Operation(gather, joint.copy), lambda _: {}, private=self.as_spikes()),
            ]

        return Operation(
            fixed_kernel("collect_spikes"), (whole | self.as_spikes()).copy, only_if=self.count, divided=divided
        )


class Timetable:
    """Items planned for given steps. Those of one step keep their order."""

    def __init__(self, steps: np.ndarray, items: np.ndarray) -> None:
        order = stable_order(steps)
        self._steps = np.append(steps[order], NEVER).astype(np.int64)
        self._items = items[order].astype(np.int32)
        self._cursor = counters(2)

    def __len__(self) -> int:
        return len(self._items) - int(self._cursor[0])

    def clear(self) -> None:
        self._cursor[0] = len(self._items)

    def pending(self) -> tuple[np.ndarray, np.ndarray]:
        return self._steps[self._cursor[0] : -1], self._items[self._cursor[0] :]

    @property
    def end(self) -> int:
        """The step after the last item's."""
        return int(self._steps[-2]) + 1 if self else NEVER

    def arguments(self, due: StepList) -> dict[str, Any]:
        arrays = {"steps": self._steps, "items": self._items, "cursor": self._cursor}
        return {**arrays, "wake": self._cursor[1:], **due.as_due()}


class RecentSpikes:
    """A population's spikes of the last `depth` steps. All its pathways with a delay look back in this one ring."""

    def __init__(self, spikes: StepList) -> None:
        self.spikes, self.depth = spikes, 0
        self._ring, self._marks = np.zeros(1, np.int32), counters(2)

    def reach(self, depth: int, step: int) -> None:
        """Grow to hold this many steps."""
        if depth > self.depth:
            steps, marks = np.arange(step - depth, step + 1), counters(power_of_two(depth + 2))
            marks[steps % len(marks)] = self._marks[np.maximum(steps, step - self.depth) % len(self._marks)]
            self._marks, self.depth = marks, depth

    def since(self, first: int, step: int) -> tuple[np.ndarray, np.ndarray]:
        """The steps and the neurons of the spikes from the step `first` on, in order."""
        steps = np.arange(max(first, step - self.depth), step + 1)
        marks = self._marks[steps % len(self._marks)]
        fired = np.repeat(steps[:-1], np.diff(marks))
        neurons = self._ring[np.arange(marks[0], marks[-1]) % len(self._ring)]
        return fired, neurons if self.spikes.in_order else neurons[np.lexsort((neurons, fired))]

    def restore(self, depth: int, fired: np.ndarray, neurons: np.ndarray, step: int) -> None:
        """Takes what `since` gave."""
        steps, capacity = np.arange(step - depth, step + 1), power_of_two(len(neurons))
        self.depth, self._marks = depth, counters(power_of_two(depth + 2))
        self._marks[steps % len(self._marks)] = np.searchsorted(fired, steps)
        self._ring = padded(capacity, np.int32)[:capacity]
        self._ring[: len(neurons)] = neurons

    def arguments(self) -> dict[str, Any]:
        return {"ring": self._ring, "mask": len(self._ring) - 1, "marks": self._marks, "last": len(self._marks) - 1}

    def make_room(self, step: int) -> None:
        first, stop = (self._marks[each % len(self._marks)] for each in (step - self.depth, step))
        if stop - first > len(self._ring) - STEPS_OF_ROOM * self.spikes.capacity:
            capacity = power_of_two(int(2 * (stop - first)) + STEPS_OF_ROOM * self.spikes.capacity + 1024)
            ring, positions = padded(capacity, np.int32, None)[:capacity], np.arange(first, stop)
            ring[positions % capacity] = self._ring[positions % len(self._ring)]
            self._ring = ring

    def remembering(self, clock: Clock) -> Operation:
        def arguments() -> dict[str, Any]:
            limit = len(self._ring) - STEPS_OF_ROOM * self.spikes.capacity
            return {**self.arguments(), **self.spikes.as_spikes(), "depth": self.depth, "limit": limit}

        return self.operation("remember_spikes", arguments, clock)

    def operation(self, kernel: str, arguments: Any, clock: Clock, steps: int = 1) -> Operation:
        """One that uses the ring, and so must bind again when the ring grows. It handles the spikes of `steps`."""
        options: dict[str, Any] = {"owned": {}, "breadth": self.spikes.usual * steps}
        return Operation(fixed_kernel(kernel), arguments, make_room=lambda: self.make_room(clock.step), **options)
