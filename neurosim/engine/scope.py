"""A set of elements and the columns that their names stand for."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from neurosim.compiler.loops import Shape
from neurosim.compiler.work import Place, Work
from neurosim.compiler.writer import signal_row
from neurosim.engine.column import Column, Index, picked
from neurosim.engine.loop import Loop
from neurosim.engine.memory import Memory
from neurosim.engine.operation import Operation
from neurosim.engine.program import Clock
from neurosim.engine.schedule import Domain
from neurosim.language.evaluate import Draw, evaluate
from neurosim.language.expression import TIME, Expr

_CLOCK_NAMES = {"t", "dt", "_step"}


@dataclass(frozen=True)
class Scope:
    """The neurons or synapses that an expression is computed for, in NumPy or in a kernel.

    `resolve` gives a name's column and its side, or None if its first value serves all elements.
    `index` tells where the elements are on a side, and `domains` what they are indices into.
    """

    size: int
    resolve: Callable[[str], tuple[Column, str | None]]
    index: Callable[[str], Index]
    clock: Clock
    stream: int
    memory: Memory
    domains: Mapping[str, Domain]
    of_synapses: bool = False  # then elements can have a neuron in common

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

    def on_side(self, side: str, members: Index = None) -> Scope:
        """The neurons of one side, for work that uses the names of no other."""
        size = self.domains[side].size if members is None else len(members)
        return replace(self, size=size, index=lambda _: members, of_synapses=False)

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

    def whole(self, key: str) -> Any:
        """A name's values as they are stored, whichever elements these are."""
        return self._value(key, whole=True)

    def _value(self, key: str, whole: bool = False) -> Any:
        if key in _CLOCK_NAMES:
            return {"t": self.clock.t, "dt": self.clock.dt, "_step": self.clock.step}[key]
        key, _, attribute = key.partition(".")
        column, side = self.resolve(key)
        if attribute:
            return getattr(column.timing, attribute)
        row = int(self.evaluate(signal_row(key, TIME))) if column.timing else 0
        if column.changes:
            self.memory.fetch(column.data)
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

    def operation(self, work: Work, shape: Shape = "sweep", fan_side: str | None = None, **options: Any) -> Operation:
        """The operation that does `work` here. The options are those of a `Loop`."""
        return Loop(self, work, shape, fan_side, **options).operation()


def _side(column: Column, side: Any) -> Any:
    if column.timing and side == "own":
        return "given"  # a signal's columns stay in the user's order, however synapses are sorted
    return column.home or side
