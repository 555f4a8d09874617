"""A set of elements and the columns that their names stand for."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neurosim.compiler.loops import Access, Shape, write_kernel
from neurosim.compiler.work import Place, Work
from neurosim.compiler.writer import signal_row
from neurosim.engine.arrays import readable_ahead
from neurosim.engine.column import Column, Index, picked
from neurosim.engine.operation import Operation
from neurosim.engine.precomputed import Precomputed
from neurosim.engine.runner import Clock
from neurosim.language.evaluate import Draw, evaluate
from neurosim.language.expression import TIME, Expr, names_in

_CLOCK_NAMES = {"t", "dt", "_step"}


@dataclass(frozen=True)
class Scope:
    """The neurons or synapses that an expression is computed for, in NumPy or in a kernel.

    `resolve` gives a name's column and its side, or None if its first value serves all elements.
    `index` tells where the elements are on a side.
    """

    size: int
    resolve: Callable[[str], tuple[Column, str | None]]
    index: Callable[[str], Index]
    clock: Clock
    stream: int

    def select(self, chosen: Index) -> Scope:
        """Some of the elements, in the order given."""
        if chosen is None:
            return self

        @functools.cache
        def index(side: str) -> Index:
            outer = self.index(side)
            if isinstance(outer, range):
                return outer[chosen.start : chosen.stop] if isinstance(chosen, range) else chosen + outer.start
            return chosen if outer is None else picked(outer, chosen)

        return replace(self, size=len(chosen), index=index)

    def on_side(self, size: int, members: Index = None) -> Scope:
        """The neurons of one side, for work that uses the names of no other."""
        return replace(self, size=size, index=lambda _: members)

    def extended(self, columns: dict[str, Column], side: str = "local") -> Scope:
        """With further names. On the side "local", they have one value for each element of this scope."""
        return replace(
            self,
            resolve=lambda key: (columns[key], side) if key in columns else self.resolve(key),
            index=lambda each: None if each == "local" == side else self.index(each),
        )

    def evaluate(self, expression: Expr, draw: Draw | None = None) -> Any:
        """The value now: a scalar if it is one for all elements, else an array that may be a view."""
        return evaluate(expression, self._value, draw)

    def _value(self, key: str, whole: bool = False) -> Any:
        if key in _CLOCK_NAMES:
            return {"t": self.clock.t, "dt": self.clock.dt, "_step": self.clock.step}[key]
        key, _, attribute = key.partition(".")
        column, side = self.resolve(key)
        if attribute:
            return getattr(column.timing, attribute)
        row = int(self.evaluate(signal_row(key, TIME))) if column.timing else 0
        if side is None:
            return column.data[0]
        return column.read(None if whole or column.uniform else self.index(_side(column, side)), row)

    def columns(self, names: Iterable[str]) -> dict[str, Column]:
        return {key: self.resolve(key)[0] for key in sorted(names) if key not in _CLOCK_NAMES and "." not in key}

    def places(self, names: Iterable[str]) -> dict[str, Place]:
        return {
            key: Place(
                None if column.uniform else _side(column, self.resolve(key)[1]),
                constant=not column.changes,
                signal=column.timing is not None,
            )
            for key, column in self.columns(names).items()
        }

    def fixed(self, names: Iterable[str], sides: Iterable[str | None] = (None,)) -> frozenset[str]:
        """Those names that keep their values through a run, and live on one of `sides`."""
        allowed = {Place(side) for side in sides}
        return frozenset({"dt", *(key for key, place in self.places(names).items() if place in allowed)})

    def operation(
        self,
        work: Work,
        shape: Shape = "sweep",
        fan_side: str | None = None,
        *,
        buffers: Callable[[], dict[str, Any]] = dict,
        dense: bool = False,
        **options: Any,
    ) -> Operation:
        """The operation that does `work` here. `buffers` gives the arguments that the loop's shape needs.

        In a `dense` fan, all neurons reach the same range of neurons on the other side.
        """
        places = self.places(work.names)
        sides = sorted({"own", *(place.side for place in places.values() if place.side)} - {fan_side})
        accesses = {side: _access(self.index(side)) for side in sides}
        if dense:
            accesses |= dict.fromkeys(accesses.keys() & {"pre", "post"}, "dense")
        kernel = write_kernel(work, tuple(places.items()), tuple(accesses.items()), shape, fan_side)

        structure: dict[str, Any] = {"size": self.size, "stream": self.stream}
        for side in sides:
            index: Any = self.index(side)
            if accesses[side] in ("offset", "dense"):
                structure[f"{side}_offset"] = index.start if isinstance(index, range) else int(index[0])
            elif index is not None:
                table = readable_ahead(index)
                structure[f"{side}_table"] = table if shape == "rows" else table.view(np.uint8)
                structure[f"{side}_width"] = table.itemsize

        inputs = self.columns(names_in([*kernel.constants.values(), *kernel.derived.values()]))
        precomputed = Precomputed(kernel, inputs, functools.partial(self._value, whole=True))
        columns = {key: self.resolve(identifier)[0] for key, identifier in kernel.arrays.items()}

        def arguments() -> dict[str, Any]:
            return {**structure, **precomputed(), **{key: each.data for key, each in columns.items()}, **buffers()}

        return Operation(kernel.source, arguments, reads=set(inputs.values()), **options)


def _side(column: Column, side: Any) -> Any:
    if column.timing and side == "own":
        return "given"  # a signal's columns stay in the user's order, however synapses are sorted
    return column.home or side


def _access(index: Index) -> Access:
    return "same" if index is None else "offset" if isinstance(index, range) else "table"
