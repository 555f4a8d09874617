"""Copies of a network's arrays on the GPU. They stay there, and move only when Python needs them."""

import weakref
from collections.abc import Collection
from typing import Any

import numpy as np

from neurosim.engine.arrays import root_of
from neurosim.engine.gpu.card import LESS_MEMORY, card
from neurosim.engine.memory import Memory
from neurosim.engine.operation import Change, Operation
from neurosim.engine.program import Clock
from neurosim.errors import InputError

_ALIGNMENT = 128  # a copy lies in its cache lines as the array does
_WORTH_A_LAUNCH = 2**20  # elements; the CPU is done with fewer before the GPU has begun, and to the same bits
_SMALL = 4096  # bytes; an output of this size may be a count, which must start at zero


class Allocation:
    """Memory on the GPU, for as long as this object lives."""

    def __init__(self, card: Any, size: int) -> None:
        self.size, self.address = size, card.allocate(size)
        weakref.finalize(self, card.release, self.address).atexit = False  # type: ignore[misc]


class _Copy:
    def __init__(self, card: Any, array: np.ndarray) -> None:
        self.array, self._allocation = array, Allocation(card, array.nbytes + _ALIGNMENT)
        self.shift = self._allocation.address + array.ctypes.data % _ALIGNMENT - array.ctypes.data
        self.change: Change | None = None
        self.holds_values = False  # and not indices
        self.ahead = False  # of the array
        self.behind = True


class Mirror(Memory):
    on_gpu = True

    def __init__(self) -> None:
        self.card = card()
        self._copies: dict[int, _Copy] = {}

    def hold(self, operations: Collection[Operation]) -> None:
        """Have copies of the arrays that these operations use, and of no others."""
        wanted = {id(root_of(array)): root_of(array) for each in operations for array in each.arrays().values()}
        self._copies = {key: each for key, each in self._copies.items() if key in wanted}
        new = {key: each for key, each in wanted.items() if key not in self._copies}
        size = sum(each.nbytes + _ALIGNMENT for each in new.values())
        if size > _SMALL and size > (free := self.card.free_bytes()):
            raise InputError(
                f"the network needs {size / 1e9:.3g} GB more on the GPU, which has {free / 1e9:.3g} GB free. "
                + LESS_MEMORY
            )
        self._copies |= {key: _Copy(self.card, each) for key, each in new.items()}
        for each in self._copies.values():
            each.change = None
        for operation in operations:
            for array in operation.arrays().values():
                self._copies[id(root_of(array))].holds_values |= array.dtype.kind == "f"
            for key, change in operation.changes.items():
                self._copies[id(root_of(operation.given[key]))].change = change

    def address_of(self, array: np.ndarray) -> int:
        return array.ctypes.data + self._copies[id(root_of(array))].shift

    def catch_up(self) -> None:
        """Send what Python has changed."""
        for each in self._copies.values():
            if each.behind and (each.change is not Change.Output or each.array.nbytes < _SMALL):
                self.card.upload(self.address_of(each.array), each.array)
                each.behind = False

    def hand_over(self) -> None:
        """The GPU is about to run."""
        self.catch_up()
        for each in self._copies.values():
            each.behind, each.ahead = False, each.change is Change.State

    def fetch(self, array: np.ndarray) -> None:
        """Of an output, only this part."""
        if (copy := self._copies.get(id(root_of(array)))) is None:
            return
        if copy.ahead:
            self.card.download(self.address_of(copy.array), copy.array)
            copy.ahead = False
        elif copy.change is Change.Output and not copy.behind and array.size:
            self.card.download(self.address_of(array), array)

    def take(self, array: np.ndarray | None = None) -> None:
        if array is None:  # indices never change in place
            copies = [each for each in self._copies.values() if each.change or each.holds_values]
        else:
            copies = list(filter(None, [self._copies.get(id(root_of(array)))]))
        for each in copies:
            if each.change is not Change.Output:
                self.fetch(each.array)
                each.behind = True

    def run_once(self, operation: Operation, work: float) -> None:
        if work < _WORTH_A_LAUNCH:
            return super().run_once(operation, work)
        from neurosim.engine.gpu.runner import GpuRunner

        passing = Mirror()
        GpuRunner(Clock(1), [operation], passing).stretch(1, lambda _: None)
        for key in operation.changes:
            passing.fetch(operation.given[key])
