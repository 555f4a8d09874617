"""The storage of one variable."""

import math
import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurosim.engine.arrays import padded, permuted, with_overhang

# Where the elements of a loop find their values: at their own position, in a range, or at listed indices.
Index = range | np.ndarray | None
_SMALLEST_LOAN = 2**19  # elements; below it, a copy costs less than moving the column may


def as_key(index: range | np.ndarray) -> Any:
    return slice(index.start, index.stop) if isinstance(index, range) else index


def picked(values: np.ndarray, index: Index) -> np.ndarray:
    return values if index is None else values[as_key(index)]


@dataclass(frozen=True)
class Timing:
    """How a signal's rows are laid out in time and in memory."""

    interval: float
    parts: int
    rows: int
    width: int

    @classmethod
    def of(cls, values: np.ndarray, interval: float, dt: float) -> "Timing":
        # As in Brian2, times are rounded to a fine grid, so that k*interval falls into row k.
        parts = max(1, 2 ** math.ceil(math.log2(8 * interval / dt)))
        return cls(interval, parts, len(values), values[0].size)

    @property
    def resolution(self) -> float:
        return self.interval / self.parts

    @property
    def last(self) -> int:
        return self.rows - 1


class Column:
    """One value for all elements, a value for each, or either of those for each interval of time."""

    def __init__(self, size: int, values: Any = 0.0, *, shared: bool = False, dtype: Any = np.float64) -> None:
        self.size = size
        self.shared = shared
        self.dtype = dtype  # of an array; a single float has 64 bits
        self.changes = False  # whether some kernel writes it
        self.home: str | None = None  # "pre" or "post", for a trace that is kept once for each neuron
        self.timing: Timing | None = None
        self.lazy_readers: list[Any] = []  # projections whose event-driven equations need it to hold still
        self.version = 0  # counts the times that it was set
        self.replace(values)

    @classmethod
    def scratch(cls, size: int) -> "Column":
        """Room for what one kernel hands to the next."""
        column = cls(size, np.zeros(size))
        column.changes = True
        return column

    @classmethod
    def wrapping(cls, array: np.ndarray) -> "Column":
        """An array of any type, which is not copied if it is padded."""
        column = cls(len(array), dtype=array.dtype)
        column.uniform, column.data = False, with_overhang(array)
        return column

    def replace(self, values: Any) -> None:
        """Hold a scalar as one value, and an array as it is."""
        self.uniform = np.ndim(values) == 0
        self.data = np.array([values], float) if self.uniform else padded(self.size, self.dtype, values)
        self.timing = None

    def permute(self, order: np.ndarray) -> None:
        """Follow the synapses into a new order."""
        if not (self.uniform or self.home or self.timing):
            self.data = permuted(self.data, order)

    def widen(self) -> None:
        """From 32 bits to 64."""
        if self.dtype == np.float32:
            self.dtype = np.float64
            self.replace(self.read())

    def move(self, home: str | None, size: int, values: Any) -> None:
        self.home, self.size, self.version = home, size, self.version + 1
        self.replace(values)

    def follow(self, values: np.ndarray, timing: Timing) -> None:
        self.uniform = values.ndim == 1
        self.data = padded(values.size, values=values.ravel())
        self.timing = timing

    def expand(self) -> None:
        if self.uniform and not self.shared:
            self.replace(np.broadcast_to(self.data[0], self.size))

    def read(self, index: Index = None, row: int = 0) -> Any:
        """The values at `index`, perhaps as a view; a scalar if there is only one."""
        if self.uniform:
            return self.data[row]
        return picked(self.data[row * self.size : (row + 1) * self.size], index)

    def write(self, values: Any, index: Index = None) -> bool:
        """Set values, and tell whether kernels must be told of a new array."""
        before, scalar = self.data, np.ndim(values) == 0
        self.version += 1
        if self.timing:
            self.replace(0.0)
        if self.shared or (index is None and scalar and self.uniform):
            self.data[0] = values
        elif index is None and (self.uniform or (scalar and not self.changes)):
            self.replace(values)
        else:
            self.expand()
            self.data[as_key(range(self.size) if index is None else index)] = values
        return self.data is not before


class Loans:
    """Views of large columns that stand in for copies: a column moves out before it changes under one."""

    def __init__(self) -> None:
        self._views: weakref.WeakValueDictionary[Column, np.ndarray] = weakref.WeakValueDictionary()

    def __reduce__(self) -> Any:
        return Loans, ()  # a copy of a network has lent nothing

    def snapshot(self, column: Column | None, values: Any, size: int) -> np.ndarray:
        """An array of `values` that later changes to the column leave alone."""
        if not column or size < _SMALLEST_LOAN or column in self._views or not np.may_share_memory(values, column.data):
            return np.full(size, values, float)
        # All that is derived from this array refers to it, and so keeps the loan alive.
        view = self._views[column] = np.frombuffer(values.data, values.dtype)
        return view

    def recall(self, column: Column | None, sparing: np.ndarray | None) -> bool:
        """Give one column, or all that kernels write, new memory if they are on loan. Tells whether any moved."""
        if not self._views:
            return False
        lent = [each for each, view in self._views.items() if view is not sparing]
        moving = [each for each in lent if each is column or (column is None and each.changes)]
        for each in moving:
            each.data = padded(len(each.data), each.dtype, each.data)
            self._views.pop(each, None)
        return bool(moving)
