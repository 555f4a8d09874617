"""Turns expressions into lines of kernel source, each in the outermost loop that can hold it."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from neurosim.compiler.algebra import propagator_formulas, without_small_powers
from neurosim.compiler.work import Place
from neurosim.language import limits
from neurosim.language.expression import DT, STEP, TIME, Expr, apply, fold, name, rebuilt, walk
from neurosim.language.functions import RANDOM, TRANSCENDENTAL

_PRIMITIVES = {"abs": "absolute", "int": "truncate"}
_COSTLY = {*TRANSCENDENTAL, "divide", "power", "sqrt", "timestep", "entry"}
_INLINED_MATHS = {*TRANSCENDENTAL, "randn", "poisson"}  # each takes as long to compile as dozens of additions


class Level(IntEnum):
    """How often a value changes."""

    RUN = 0
    STEP = 1
    SPIKE = 2
    ELEMENT = 3


@dataclass
class Kernel:
    """Source, and what to pass for those of its arguments that stand for the model's values.

    No name or parameter of the model appears in the source, so models of one shape share a kernel.
    """

    source: str = ""
    constants: dict[str, Expr] = field(default_factory=dict)  # computed before the run
    derived: dict[str, Expr] = field(default_factory=dict)  # likewise, for each element
    arrays: dict[str, str] = field(default_factory=dict)


def signal_row(signal: str, time: Expr) -> Expr:
    """The row of a signal that holds `time`. It rounds as Brian2's TimedArray does."""
    resolution, parts, last = (name(f"{signal}.{each}") for each in ("resolution", "parts", "last"))
    return apply("clip", apply("int", (time / resolution + 0.5) / parts), 0, last)


class Writer:
    """Collects the lines of one kernel.

    `index(side)` gives the source of that side's index, and `level_of(name)` how often a value that
    is not fixed for the run must be loaded.
    """

    def __init__(
        self,
        places: Mapping[str, Place],
        index: Callable[[str], str],
        level_of: Callable[[str], Level],
        derive: bool,
    ) -> None:
        self.kernel = Kernel()
        self.lines: dict[Level, list[str]] = {level: [] for level in Level}
        self._places = places
        self._index = index
        self._level_of = level_of
        self._derive = derive
        self._numbers = itertools.count()
        self._functions = 0
        self._levels: dict[Expr, Level] = {}
        self._sources: dict[Expr, str] = {}
        self._pointers: dict[str, str] = {}
        self._steady: dict[Expr, tuple[bool, bool]] = {}
        # The values of one kernel have most of their nodes in common, so each pass of `_lowered` remembers them.
        self._passes: tuple[dict[Expr, Expr], ...] = ({}, {}, {TIME: STEP * DT})

    def emit(self, level: Level, code: str) -> str:
        limits.KERNEL.check(sum(map(len, self.lines.values())) + 1)
        variable = f"x{next(self._numbers)}"
        self.lines[level].append(f"{variable} = {code}")
        return variable

    def pointer(self, identifier: str) -> str:
        if identifier not in self._pointers:
            self._pointers[identifier] = self._argument(self.kernel.arrays, identifier)
        return self._pointers[identifier]

    def position(self, identifier: str) -> str:
        side = self._places[identifier].side
        return "0" if side is None else self._index(side)

    def level(self, expression: Expr) -> Level:
        return fold(self._lowered(expression), self._level, self._levels)

    def value(self, expression: Expr) -> str:
        """Emit what is needed to compute an expression, and return the variable that holds it."""
        expression = self._lowered(expression)
        fold(expression, self._level, self._levels)
        for node in walk([expression], self._sources, self._is_precomputed):
            self._sources[node] = self._source(node)
        return self._sources[expression]

    def _lowered(self, expression: Expr) -> Expr:
        """The same value, from operations that the primitives have."""

        def visit(node: Expr, args: list[Expr]) -> Expr:
            if node.op == "name" and node.value in self._places and self._places[node.value].signal:
                node, args = Expr("sample", (TIME,), node.value), [TIME]
            if node.op == "sample":
                start = signal_row(node.value, args[0]) * name(f"{node.value}.width")
                return Expr("signal", (start,), node.value)
            node = rebuilt(node, args)
            if node.op == "entry" and not self._is_precomputed(node):
                which, row, column = node.value
                return propagator_formulas(args[0])[which][row, column]
            return node

        powers, signals, times = self._passes
        return fold(fold(without_small_powers(expression, powers), visit, signals), rebuilt, times)

    def _level(self, node: Expr, levels: list[Level]) -> Level:
        if node in (STEP, TIME):
            return Level.STEP
        if node.op in RANDOM:
            return max([Level.STEP if node.value.shared else Level.ELEMENT, *levels])
        if node.op in ("name", "signal") and (place := self._places.get(node.value)):
            fixed = place.side is None and place.constant and not place.signal
            return Level.RUN if fixed else self._level_of(node.value)
        return max(levels, default=Level.RUN)

    def _is_precomputed(self, node: Expr) -> bool:
        if fold(node, self._level, self._levels) is Level.RUN:
            return True
        return self._derive and all(fold(node, self._steadiness, self._steady))

    def _steadiness(self, node: Expr, parts: list[tuple[bool, bool]]) -> tuple[bool, bool]:
        """Whether each element keeps its value through the run, and whether that is costly to compute."""
        if node.op == "name" and self._levels[node] is not Level.RUN:
            return self._places.get(node.value) == Place("own"), False
        steady = node.op not in (*RANDOM, "signal") and all(part[0] for part in parts)
        varying = self._levels[node] is not Level.RUN
        return steady, varying and (node.op in _COSTLY or any(part[1] for part in parts))

    def _source(self, node: Expr) -> str:
        level = self._levels[node]
        if node is STEP:
            return "step"
        if level is Level.RUN:
            return self._argument(self.kernel.constants, node)
        if self._is_precomputed(node):
            return self.emit(level, f"load({self._argument(self.kernel.derived, node)}, {self._index('own')})")
        args = [self._sources[arg] for arg in node.args]
        if node.op in ("name", "signal"):
            pointer = self.pointer(node.value)
            if node.op == "signal":
                pointer = self.emit(Level.STEP, f"advanced({pointer}, integer({args[0]}))")
            return self.emit(level, f"load({pointer}, {self.position(node.value)})")
        self._functions += 4 if node.op == "power" else node.op in _INLINED_MATHS
        limits.FUNCTIONS.check(self._functions)
        if node.op in RANDOM:
            key = self.emit(Level.STEP, f"random_key(stream, {node.value.number}, step)")
            args = [key, "0" if node.value.shared else self._index("own"), *args]
        return self.emit(level, f"{_PRIMITIVES.get(node.op, node.op)}({', '.join(args)})")

    def _argument(self, table: dict, meaning: object) -> str:
        argument = f"a{next(self._numbers)}"
        table[argument] = meaning
        return argument
