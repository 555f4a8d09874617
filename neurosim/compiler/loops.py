"""The loops around a piece of work. A few shapes serve every model: with scalars, with lanes, or on a GPU."""

import functools
import re
import textwrap
from collections.abc import Mapping
from typing import Literal

from neurosim.compiler.algebra import without_small_powers
from neurosim.compiler.work import Place, Work, stem
from neurosim.compiler.writer import Kernel, Level, Writer
from neurosim.errors import InputError
from neurosim.language.expression import Expr, name, names_in, walk
from neurosim.language.functions import TRANSCENDENTAL
from neurosim.primitives import LANES

# How a loop's element `k` finds its index on a side: it is k, k plus an offset, or in a table. In a
# "dense" fan, every neuron's synapses reach the same range, which begins at an offset.
Access = Literal["same", "offset", "table", "dense"]

# "sweep": every element. "list": the elements in `due`, which all differ. "queue": likewise, but
# they may repeat. "fan": all synapses of each neuron in `due`. "rows": a fan for work in every
# step, on synapses that lie side by side.
Shape = Literal["sweep", "list", "queue", "fan", "rows"]

_ARGUMENTS = re.compile(
    r"\b(a\d+|size|begin|end|stream|due|due_count|starts|stops|crew|tally|spikes|count|since|period|out\d+|ring\d+"
    r"|\w+_(?:table|width|offset|mask|stride))\b"
)
_SLOW_ALONE = {*TRANSCENDENTAL, "power", "randn", "entry"}
_LONGEST_SUM = 32  # each term adds a level of brackets, and Python reads only 200

# Lanes past the last element may hold anything. A sweep spares itself a mask in each turn by testing
# each vector's values one turn late, and only those of the last, after the loop, under the mask.
_VECTOR_SWEEP = """\
inside = below(span(0), 0)
watched = spread(0.0)
for turn in range((end - begin + LANES - 1) // LANES):
    first = begin + turn * LANES
    k = span(first)
    inside = below(k, end)
    faults = add(faults, watched)
{element}
faults = tainted(faults, select(inside, watched, 0.0))"""

_VECTOR_LIST = """\
listed = load(due_count, 0)
for first in range(0, listed, LANES):
    inside = below(span(first), listed)
    k = index_or(inside, load(due, span(first)), 0)
{element}"""

_FETCH = """\
for n in range(load(due_count, 0)):
    first = load(starts, load(due, n))
{row_prefetches}
"""

_FAN = """\
for n in range(load(due_count, 0)):
    neuron = load(due, n)
    start, stop = load(starts, neuron), load(stops, neuron)
{spike}
    for %s
{element}
{after_spike}"""
_SCALAR_FAN = _FAN % "k in range(start, stop):"
_VECTOR_FAN = _FAN % "first in range(start, stop, LANES):\n        k = span(first)\n        inside = below(k, stop)"

_LOOPS = {
    ("sweep", False): "for k in range(begin, end):\n{element}",
    ("sweep", True): _VECTOR_SWEEP,
    ("list", False): "for n in range(load(due_count, 0)):\n    k = load(due, n)\n{element}",
    ("list", True): _VECTOR_LIST,
    ("fan", False): _FETCH + _SCALAR_FAN,
    ("fan", True): _FETCH + _VECTOR_FAN,
    ("rows", False): _SCALAR_FAN,
    ("rows", True): _VECTOR_FAN,
}
_LOOPS["queue", False] = _LOOPS["list", False]

# On a GPU, each of THREADS threads runs the loop, and a `crew` of them shares each neuron's synapses.
# The `tally` of the work done tells how many threads it deserves.
_GPU_SWEEP = """\
k = THREAD
while k < size:
{element}
    k += THREADS"""

_GPU_LIST = """\
n, listed = THREAD, load(due_count, step & PARITY)
if THREAD == 0: accumulate(tally, 0, listed)
while n < listed:
    k = load(due, n)
{element}
    n += THREADS"""

# In a busy step the crews shrink, so that all neurons are served at once; but not those that take a sum, which must
# repeat. A thread that has several synapses asks for them all before it waits for the first.
_GPU_FAN = """\
listed = load(due_count, step & PARITY)
if THREAD == 0: accumulate(tally, 0, listed * crew)
slot, mates = THREAD, crew if listed * crew <= THREADS else min(crew, max(quotient(THREADS, listed), {fewest}))
while slot < listed * mates:
    n = quotient(slot, mates)
    neuron = load(due, n)
    start, stop = load(starts, neuron), load(stops, neuron)
    k = start + slot - n * mates
    ahead = k + mates
    while ahead < stop:
{row_prefetches}
        ahead += mates
{spike}
    while k < stop:
{element}
        k += mates
{after_spike}
    slot += THREADS"""

_GPU_LOOPS = {"sweep": _GPU_SWEEP, "list": _GPU_LIST, "queue": _GPU_LIST, "fan": _GPU_FAN, "rows": _GPU_FAN}


@functools.lru_cache(maxsize=1024)
def write_kernel(
    work: Work,
    places: tuple[tuple[str, Place], ...],
    accesses: tuple[tuple[str, Access], ...],
    shape: Shape,
    fan_side: str | None,
    gpu: bool,
) -> Kernel:
    """The kernel that does `work` in a loop of this shape. A fan's neurons are on `fan_side`."""
    return _Loop(work, dict(places), dict(accesses), shape, fan_side, gpu).kernel()


class _Loop:
    def __init__(
        self,
        work: Work,
        places: Mapping[str, Place],
        accesses: Mapping[str, Access],
        shape: Shape,
        fan_side: str | None,
        gpu: bool,
    ) -> None:
        self.work, self.places, self.accesses, self.shape, self.fan_side = work, places, accesses, shape, fan_side
        self.writer = Writer(places, self._index, self._load_level, derive=shape in ("sweep", "rows"))
        self.gpu, self.vector = gpu, not gpu and self._suits_lanes()
        self.sums = [key for key in work.increments if fan_side and places[key].side == fan_side]
        self.indices: dict[str, str] = {}
        self.effects: dict[Level, list[str]] = {level: [] for level in Level}
        self.watched: dict[Level, list[str]] = {level: [] for level in Level}

    def _suits_lanes(self) -> bool:
        """Lanes must not depend on each other. Around spikes, they pay only without indices or for heavy maths."""
        sides = {self.places[key].side for key in self.work.writes if self._store_level(key) is Level.ELEMENT}
        if self.shape == "sweep":
            if not (sides or self.work.spike or self.work.samples or self.work.increments):
                return False  # shared values alone
            return all(self.accesses[str(side)] != "table" for side in sides)
        if self.shape == "rows":  # in a dense row, no partner occurs twice
            sides = {side for side in sides if self.accesses.get(str(side)) != "dense"}
        if self.shape == "queue" or sides - {"own"} or any(not self.places[key].side for key in self.work.increments):
            return False
        if self.shape == "rows" or "dense" in self.accesses.values():
            return True
        nodes = walk(map(without_small_powers, self.work.expressions))
        return any(node.op in _SLOW_ALONE and self.writer.level(node) is Level.ELEMENT for node in nodes)

    def _index(self, side: str) -> str:
        if side == self.fan_side:
            return "neuron"
        if self.accesses[side] == "same":
            return "k"
        if side not in self.indices:
            code = f"entry({side}_table, {side}_width, k)"
            if self.accesses[side] != "table":
                shift = f"{side}_offset" + " - start" * (self.accesses[side] == "dense")
                code = f"span(first + {shift})" if self.vector else f"k + {shift}"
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
        side = self.places[identifier].side
        if stem(identifier) != identifier and any(stem(key) == stem(identifier) != key for key in written):
            return Level.ELEMENT if self.shape != "sweep" or side else Level.STEP  # both may be one array
        return Level.STEP if side is None else Level.SPIKE if side == self.fan_side else Level.ELEMENT

    def _write(self, key: str, expression: Expr) -> None:
        level, writer = self._store_level(key), self.writer
        if writer.level(expression) > level:
            raise InputError(f"{key} is shared, so it cannot depend on values that differ between elements")
        value, position = writer.value(expression), writer.position(key)
        if key != "not_refractory" and not self._only_decays(key):
            self.watched[level].append(value)
        store = f"store({writer.pointer(key)}, {position}, {value})"
        if self.vector and level is Level.ELEMENT:
            # Lanes past the end go to the array's padding, or else are left out.
            if not self._is_span(key):
                store = f"store({writer.pointer(key)}, index_or(inside, {position}, size), {value})"
            elif self.accesses[str(self.places[key].side)] == "offset" or self.fan_side:
                store = f"store_inside({writer.pointer(key)}, {position}, {value}, inside)"
        self.effects[level].append(store)

    def _only_decays(self, key: str) -> bool:
        """Such a value needs no watching if another follows it. Its input is watched, and growth would spread."""
        new, others = self.work.writes[key], (each for other, each in self.work.writes.items() if other != key)
        scales = new.op == "multiply" and name(key) in new.args and self.shape == "sweep"
        steady = scales and all(each is name(key) or self.writer.level(each) is Level.RUN for each in new.args)
        return steady and new.args[0] is not new.args[1] and key in names_in(others)

    def _is_span(self, key: str) -> bool:
        return self.shape != "list" and self.accesses[str(self.places[key].side)] != "table"

    def _increment(self, expression: Expr, pointer: str, position: str, span: bool) -> None:
        amount = self.writer.value(expression)
        self.watched[max(Level.STEP, self.writer.level(expression))].append(amount)
        if not self.vector:
            line = f"accumulate({pointer}, {position}, {amount})"
        elif span:
            line = f"store_inside({pointer}, {position}, summed({pointer}, {position}, {amount}), inside)"
        else:  # lanes past the end add nothing, to an element that is this thread's
            position = f"index_or(inside, {position}, first_lane({position}))"
            line = f"accumulate({pointer}, {position}, select(inside, {amount}, 0.0))"
        self.effects[Level.ELEMENT].append(line)

    def _sum(self, key: str, expression: Expr) -> None:
        """An increment of the fan's own neuron, gathered in a register."""
        writer, amount = self.writer, self.writer.value(expression)
        total = whole = writer.emit(Level.SPIKE, "spread(0.0)" if self.vector else "0.0")
        if self.vector:
            amount, whole = f"select(inside, {amount}, 0.0)", f"lane_sum({total})"
        self.effects[Level.ELEMENT].append(f"{total} = add({total}, {amount})")
        adding = f"accumulate({writer.pointer(key)}, neuron, {whole})"
        if self.gpu:  # the crew is one thread, or one warp
            self.effects[Level.SPIKE].append(f"if crew > 1: {total} = warp_sum({total}, THREAD)")
        self.effects[Level.SPIKE].append(f"if {total}: {adding}" if self.gpu else adding)
        self.watched[Level.SPIKE].append(whole)

    def _gather_effects(self) -> None:
        work, writer = self.work, self.writer
        for key, expression in work.writes.items():
            self._write(key, expression)
        for key, expression in work.increments.items():
            if (self.vector or self.gpu) and key in self.sums:
                self._sum(key, expression)
            else:
                span = self.vector and self._is_span(key)
                self._increment(expression, writer.pointer(key), writer.position(key), span)
        for number, (key, expression) in enumerate(work.postponed.items()):
            position = f"ring_position(step, {writer.value(work.wait)}, ring_mask, ring_stride, {writer.position(key)})"
            self._increment(expression, f"ring{number}", writer.emit(Level.ELEMENT, position), span=False)
        self.watched[Level.ELEMENT].extend(map(writer.value, work.checks))
        if work.spike is not None:
            self._list_spikes(writer.value(work.spike))
        for number, expression in enumerate(work.samples):
            row = writer.emit(Level.STEP, f"advanced(out{number}, quotient(step - since, period) * size)")
            self.effects[Level.ELEMENT].append(f"store({row}, k, {writer.value(expression)})")

    def _list_spikes(self, fires: str) -> None:
        """A GPU appends them. A CPU writes masks, and tells by `count` whether they are worth reading."""
        before, element, after = self.writer.lines[Level.STEP], self.effects[Level.ELEMENT], self.effects[Level.STEP]
        if self.gpu:
            before.append("if THREAD == 0: store(count, (step + 1) & PARITY, 0)")
            element.append(f"if {fires}: store(spikes, claim(count, step & PARITY, 1), k)")
        else:
            before.append("earlier = latest = 0")
            element.append(f"earlier, latest = earlier | latest, packed({fires})")
            element.append(f"store(spikes, first >> {LANES.bit_length() - 1}, latest)")
            after.append("store(count, 0, earlier | latest & packed(inside))")

    def _row_prefetches(self) -> list[str]:
        """Ask for the start of each neuron's synapses at once, so that the waits overlap."""
        tables = [side for side in self.indices if self.accesses[side] == "table"]
        if self.gpu:
            own = self._own_pointers() if self.accesses["own"] == "same" else []
            return [f"prefetch({each}, ahead)" for each in [*own, *(f"{side}_table" for side in tables)]]
        return [f"prefetch({side}_table, first * {side}_width + {line})" for side in tables for line in (0, 64, 128)]

    def _prefetches(self) -> list[str]:
        """Postsynaptic spikes and input that is sent ahead land all over memory, so ask for their places early."""
        if self.gpu or self.shape != "fan":
            return []
        if self.work.wait.op == "name" and not self.vector:
            wait = f"load({self.writer.pointer(self.work.wait.value)}, k + AHEAD)"
            ahead = f"ring_position(step, {wait}, ring_mask, ring_stride, entry(post_table, post_width, k + AHEAD))"
            return [f"prefetch(ring{number}, {ahead})" for number in range(len(self.work.postponed))]
        if self.accesses["own"] != "table":
            return []
        ahead = f"ahead = entry(own_table, own_width, {'span(first + AHEAD)' if self.vector else 'k + AHEAD'})"
        return [ahead, *(f"prefetch({each}, ahead)" for each in self._own_pointers())]

    def _own_pointers(self) -> list[str]:
        return [each for each, key in self.writer.kernel.arrays.items() if self.places[key].side == "own"]

    def _watch(self, level: Level) -> list[str]:
        """One test for all values: their sum is finite only if each is."""
        if not self.watched[level]:
            return []
        terms = self.watched[level]
        while len(terms) > _LONGEST_SUM:
            terms = [_sum_of(terms[at : at + _LONGEST_SUM]) for at in range(0, len(terms), _LONGEST_SUM)]
        total = _sum_of(terms)
        if not self.vector or level is not Level.ELEMENT:
            return [f"health = tainted(health, {total})"]
        if self.shape == "sweep":
            return [f"watched = spread({total})"]
        return [f"faults = tainted(faults, select(inside, {total}, 0.0))"]

    def kernel(self) -> Kernel:
        self._gather_effects()
        before = self.writer.lines
        after = {level: self.effects[level] + self._watch(level) for level in Level}
        element = [*self._prefetches(), *before[Level.ELEMENT], *after[Level.ELEMENT]]
        loop = (_GPU_LOOPS[self.shape] if self.gpu else _LOOPS[self.shape, self.vector]).format(
            row_prefetches=_indented(self._row_prefetches(), 1 + self.gpu),
            fewest="crew" if self.sums else 8,
            spike=_indented(before[Level.SPIKE], 1),
            element=_indented(element or ["pass"], 1 + bool(self.fan_side)),
            after_spike=_indented(after[Level.SPIKE], 1),
        )
        start = [f"health, faults = 0.0, {'0.0' if self.gpu else 'spread(0.0)'}", *before[Level.STEP]]
        status = "NOT_FINITE" + " | BAD_INPUT" * bool(self.work.increments or self.work.postponed)
        report = f"return {status} if packed(not_finite(add(health, faults))) else 0"
        body = _indented([*start, loop, *after[Level.STEP], report], 1)
        arguments = dict.fromkeys(_ARGUMENTS.findall(body))
        self.writer.kernel.source = f"def kernel({', '.join(['step', *arguments])}):\n{body}\n"
        return self.writer.kernel


def _sum_of(terms: list[str]) -> str:
    return functools.reduce("add({}, {})".format, terms)


def _indented(lines: list[str], depth: int) -> str:
    return textwrap.indent("\n".join(lines), "    " * depth)
