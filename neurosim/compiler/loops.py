"""The loops around a piece of work. Three shapes serve every model."""

import functools
import re
import textwrap
from collections.abc import Mapping
from typing import Literal

from neurosim.compiler.work import Place, Work, stem
from neurosim.compiler.writer import Kernel, Level, Writer
from neurosim.errors import InputError
from neurosim.language.expression import DT, ZERO, Expr, apply, name

# How a loop's element `k` finds its index on a side: it is k, k plus an offset, or in a table.
Access = Literal["same", "offset", "table"]

# "sweep": every element. "list": the elements in `due`. "fan": all synapses of each neuron in `due`.
Shape = Literal["sweep", "list", "fan"]

_ARGUMENTS = re.compile(
    r"\b(a\d+|size|stream|due|due_count|bounds|spikes|taken|out\d+|ring\d+|ring_\w+|\w+_(?:indices|table|width|offset))\b"
)

# Lanes past the last element may hold anything, so each vector's values are tested one turn late,
# and those of the last after the loop, under a mask.
_VECTOR_SWEEP = """\
k = span(0)
faults = watched = spread(0.0)
for vector in range((size + LANES - 1) // LANES):
    first = vector * LANES
    k = span(first)
    faults = tainted(faults, watched)
{element}
if packed(not_finite(tainted(faults, select(below(k, size), watched, 0.0)))):
    health = divide(0.0, 0.0)"""

_REPORT = "return NOT_FINITE if not_finite(health) else 0"

_LOOPS = {
    "sweep": "for k in range(size):\n{element}",
    "list": "for n in range(load(due_count, 0)):\n    k = load(due, n)\n{element}",
    "fan": """\
for n in range(load(due_count, 0)):
    first = load(bounds, load(due, n))
{row_prefetches}
for n in range(load(due_count, 0)):
    neuron = load(due, n)
{spike}
    for k in range(load(bounds, neuron), load(bounds, neuron + 1)):
{element}
{after_spike}""",
}


@functools.lru_cache(maxsize=1024)
def write_kernel(
    work: Work,
    places: tuple[tuple[str, Place], ...],
    accesses: tuple[tuple[str, Access], ...],
    shape: Shape,
    fan_side: str | None = None,
) -> Kernel:
    """The kernel that does `work` in a loop of this shape. A fan's neurons are on `fan_side`."""
    return _Loop(work, dict(places), dict(accesses), shape, fan_side).kernel()


class _Loop:
    def __init__(
        self,
        work: Work,
        places: Mapping[str, Place],
        accesses: Mapping[str, Access],
        shape: Shape,
        fan_side: str | None,
    ) -> None:
        self.work, self.places, self.accesses, self.shape, self.fan_side = work, places, accesses, shape, fan_side
        # Lanes cannot write through a table, because two of them may name the same place.
        self.vector = shape == "sweep" and all(self._access(key) != "table" for key in work.writes)
        self.writer = Writer(places, self._index, self._load_level, derive=shape == "sweep")
        self.indices: dict[str, str] = {}
        self.effects: dict[Level, list[str]] = {level: [] for level in Level}
        self.watched: dict[Level, list[str]] = {level: [] for level in Level}

    def _access(self, identifier: str) -> Access | None:
        side = self.places[identifier].side
        return None if side in (None, self.fan_side) else self.accesses[side]

    def _index(self, side: str) -> str:
        if side == self.fan_side:
            return "neuron"
        if self.accesses[side] == "same":
            return "k"
        if side not in self.indices:
            if self.accesses[side] == "offset":
                code = f"span(first + {side}_offset)" if self.vector else f"k + {side}_offset"
            else:
                code = f"load({side}_indices, k)" if self.vector else f"entry({side}_table, {side}_width, k)"
            self.indices[side] = self.writer.emit(Level.ELEMENT, code)
        return self.indices[side]

    def _store_level(self, identifier: str) -> Level:
        side = self.places[identifier].side
        if side is None and self.shape == "sweep":
            return Level.STEP
        # A synapse's own variable on the fan's side is a trace that all these synapses have in common.
        is_trace = side is not None and side == self.fan_side and stem(identifier) == identifier
        return Level.SPIKE if is_trace else Level.ELEMENT

    def _load_level(self, identifier: str) -> Level:
        written = [*self.work.writes, *self.work.increments]
        if identifier in written:
            return self._store_level(identifier)
        if stem(identifier) != identifier and any(stem(key) == stem(identifier) != key for key in written):
            return Level.ELEMENT if self.shape != "sweep" or self.places[identifier].side else Level.STEP
        side = self.places[identifier].side
        return Level.STEP if side is None else Level.SPIKE if side == self.fan_side else Level.ELEMENT

    def _inside(self, if_inside: str, otherwise: str) -> str:
        """Keep the lanes past the last element from having an effect."""
        return f"select(below(k, size), {if_inside}, {otherwise})" if self.vector else if_inside

    def _write(self, key: str, expression: Expr) -> None:
        level, writer = self._store_level(key), self.writer
        if writer.level(expression) > level:
            raise InputError(f"{key} is shared, so it cannot depend on values that differ between elements")
        value = writer.value(expression)
        if key != "not_refractory":
            self.watched[level].append(value)
        if self._access(key) == "offset":
            value = self._inside(value, writer.value(name(key)))
        self.effects[level].append(f"store({writer.pointer(key)}, {writer.position(key)}, {value})")

    def _increment(self, expression: Expr, pointer: str, position: str) -> None:
        amount = self.writer.value(expression)
        self.watched[max(Level.STEP, self.writer.level(expression))].append(amount)
        amount = self._inside(amount, self.writer.value(ZERO)) if self.vector else amount
        self.effects[Level.ELEMENT].append(f"accumulate({pointer}, {position}, {amount})")

    def _gather_effects(self) -> None:
        work, writer = self.work, self.writer
        for key, expression in work.writes.items():
            self._write(key, expression)
        for key, expression in work.increments.items():
            self._increment(expression, writer.pointer(key), writer.position(key))
        for number, (key, expression) in enumerate(work.postponed.items()):
            wait = writer.value(apply("timestep", name("dendritic_delay"), DT))
            slot = f"((step + integer({wait})) & ring_mask) * ring_stride"
            self._increment(expression, f"ring{number}", f"{slot} + {writer.position(key)}")
        self.watched[Level.ELEMENT].extend(map(writer.value, work.checks))
        if work.spike is not None:
            self.effects[Level.ELEMENT].append(f"store(spikes, vector, packed({writer.value(work.spike)}))")
        for number, expression in enumerate(work.samples):
            row = writer.emit(Level.STEP, f"advanced(out{number}, load(taken, 0) * size)")
            self.effects[Level.ELEMENT].append(f"store({row}, k, {writer.value(expression)})")
        if work.samples:
            self.effects[Level.STEP].append("store(taken, 0, load(taken, 0) + 1)")

    def _row_prefetches(self) -> list[str]:
        """Ask for the start of each neuron's synapses at once, so that the waits overlap."""
        tables = [side for side in self.indices if self.accesses[side] == "table"]
        return [f"prefetch({side}_table, first * {side}_width + {line})" for side in tables for line in (0, 64, 128)]

    def _prefetches(self) -> list[str]:
        """Postsynaptic spikes reach synapses all over memory, so ask for them well ahead."""
        if self.shape == "sweep" or self.accesses["own"] != "table":
            return []
        later = "k + AHEAD" if self.shape == "fan" else "load(due, min(n + AHEAD, load(due_count, 0) - 1))"
        pointers = [each for each, key in self.writer.kernel.arrays.items() if self.places[key].side == "own"]
        return [f"ahead = entry(own_table, own_width, {later})", *(f"prefetch({each}, ahead)" for each in pointers)]

    def _watch(self, level: Level) -> list[str]:
        """One test for all values: their sum is finite only if each is."""
        if not self.watched[level]:
            return []
        total = functools.reduce("add({}, {})".format, self.watched[level])
        if self.vector and level is Level.ELEMENT:
            return [f"watched = spread({total})"]
        return [f"health = tainted(health, {total})"]

    def kernel(self) -> Kernel:
        self._gather_effects()
        before = self.writer.lines
        after = {level: self.effects[level] + self._watch(level) for level in Level}
        loop = (_VECTOR_SWEEP if self.vector else _LOOPS[self.shape]).format(
            row_prefetches=_indented(self._row_prefetches(), 1),
            spike=_indented(before[Level.SPIKE], 1),
            element=_indented(
                [*self._prefetches(), *before[Level.ELEMENT], *after[Level.ELEMENT], "pass"], 1 + (self.shape == "fan")
            ),
            after_spike=_indented(after[Level.SPIKE], 1),
        )
        body = _indented(["health = 0.0", *before[Level.STEP], loop, *after[Level.STEP], _REPORT], 1)
        arguments = dict.fromkeys(_ARGUMENTS.findall(body))
        self.writer.kernel.source = f"def kernel({', '.join(['step', *arguments])}):\n{body}\n"
        return self.writer.kernel


def _indented(lines: list[str], depth: int) -> str:
    return textwrap.indent("\n".join(lines), "    " * depth)
