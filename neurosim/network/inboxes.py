"""Input that is sent ahead: a spike adds at once to a ring at the target, where the sum waits out the delay.

With a delay for each synapse, that spares sorting the synapses by delay and filing them at every spike.
It is done only where nobody can tell: the amounts must hold still, and the order of input must not matter.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from neurosim.compiler.work import Work, refractory_flag
from neurosim.engine.column import Column
from neurosim.engine.delays import InputRing
from neurosim.engine.operation import Operation
from neurosim.language.definition import side_of_pathway
from neurosim.language.expression import contains, name, names_in
from neurosim.language.functions import RANDOM

if TYPE_CHECKING:
    from neurosim.network.projection import Projection

WAIT = "_wait"
_CACHED = 2**16  # slots; a CPU is quicker with a calendar than with a larger ring
_MANY_SYNAPSES = 2**24  # from here on, the time and memory for sorting them count for more
_AFFORDABLE, _SLOTS_FOR_A_SYNAPSE = 2**20, 4  # a ring with more slots must not outweigh its synapses by much


class Inboxes:
    """The rings of a network. All projections onto one variable share one."""

    def __init__(self) -> None:
        self.inputs: set[Column] = set()  # what has been sent rests on these values
        self._rings: dict[Column, InputRing] = {}
        self._works: dict[Projection, Work] = {}
        self._basis: dict[Projection, Any] = {}

    def choose(self, projections: Sequence[Projection], step: int) -> None:
        """Decide who sends ahead. If anything has changed, what was sent is taken back and delivered singly."""
        self._works = _senders(projections)
        self.inputs = {column for each, work in self._works.items() for column in _input_columns(each, work)}
        basis = _basis_of(self._works)
        if basis != self._basis:
            for each in self._basis:
                each._wiring.unload("pre")
            self._basis, self._rings = basis, {}
        for each in projections:
            each._wiring.send_ahead(each in self._works)
        longest = max((int(each._wiring.delays["pre"].max()) for each in self._works), default=0)
        for each, work in self._works.items():
            for key in work.postponed:
                column = each._resolve(key)[0]
                self._rings.setdefault(column, InputRing(column.size)).reach(longest, step)

    def waiting(self, projections: Sequence[Projection]) -> tuple[list[Projection], dict[Column, InputRing]]:
        """Who has sent input ahead, and where it waits; nothing if the next run will take it back."""
        return (list(self._basis), self._rings) if self._basis == _basis_of(_senders(projections)) else ([], {})

    def restore(
        self, projections: Sequence[Projection], senders: list[Projection], rings: dict[Column, InputRing]
    ) -> None:
        """Takes what `waiting` gave. Another device may choose other senders, and then takes the input back."""
        basis = _basis_of(_senders(projections))
        self._basis, self._rings = basis if list(basis) == senders else dict.fromkeys(senders), rings

    def sending(self, projection: Projection) -> tuple[Work, list[InputRing]]:
        work = self._works[projection]
        return work, [self._rings[projection._resolve(key)[0]] for key in work.postponed]

    def drainings(self) -> Iterator[tuple[Projection, Operation]]:
        drained = set()
        for projection, work in self._works.items():
            for key in work.postponed:
                if (column := projection._resolve(key)[0]) not in drained:
                    drained.add(column)
                    yield projection, draining(projection, key, self._rings[column])

    def clear(self) -> None:
        for ring in self._rings.values():
            ring.slots[:] = 0


def draining(projection: Projection, key: str, ring: InputRing) -> Operation:
    """Moves what has waited long enough into a postsynaptic variable."""
    clamped = "unless refractory" in projection._definition.foreign[key].flags
    free = projection._resolve(refractory_flag(key))[0] if clamped else True
    target, domain = projection._resolve(key)[0], projection.post._owner._domain
    return ring.draining(target, key not in projection._frozen() and free, domain)


def _senders(projections: Sequence[Projection]) -> dict[Projection, Work]:
    works = {each: work for each in projections if (work := _sent_ahead(each))}
    if not works:
        return {}
    order_matters = set[Column]()
    for each in projections:
        for pathway, work in each._spike_works().items():
            if side_of_pathway(pathway) == "pre":
                used = names_in(work.expressions).union(work.writes) & each._definition.foreign.keys()
                order_matters.update(each._scope().columns(used).values())
    synapses = Counter[Column]()
    for each, work in works.items():
        synapses.update({each._resolve(key)[0]: len(each) for key in work.postponed})
    slots = 2 * max(int(each._wiring.delays["pre"].max()) for each in works)
    generous = synapses.total() >= _MANY_SYNAPSES or projections[0]._network._memory.on_gpu

    def suits(column: Column) -> bool:
        most = max(_AFFORDABLE, _SLOTS_FOR_A_SYNAPSE * synapses[column]) if generous else _CACHED
        return slots * column.size <= most and column not in order_matters

    return {each: work for each, work in works.items() if all(suits(each._resolve(k)[0]) for k in work.postponed)}


def _sent_ahead(projection: Projection) -> Work | None:
    """The work of `on_pre` with its input postponed by the delay, if input of fixed size is all that it gives."""
    definition, wiring = projection._definition, projection._wiring
    if not np.ndim(wiring.delays["pre"]) or wiring.rings or np.any(wiring.delays["post"]):
        return None
    if not projection._network._order.lets_input_wait(projection):
        return None
    if definition.derivatives or definition.summed:  # they may have the synapses sorted by target
        return None
    blocks = [definition.each_step, *definition.blocks.values(), *(each.block for each in projection._routines)]
    if any(contains(statement.operand, RANDOM) for block in blocks for statement in block):
        return None  # draws follow the order in which synapses are stored, so that must not depend on this choice
    plain = projection._work(definition.blocks["pre"])
    if plain.writes or not plain.increments:
        return None
    if any(not key.endswith("_post") or "shared" in definition.foreign[key].flags for key in plain.increments):
        return None
    work = projection._work(definition.blocks["pre"], postponed=plain.increments, wait=name(WAIT))
    steady = _inputs(work) <= projection._scope().fixed(_inputs(work), [None, "own", "pre", "post"])
    return work if steady else None


def _basis_of(works: dict[Projection, Work]) -> dict[Projection, Any]:
    return {
        each: (work, each._columns["delay"].version, [column.version for column in _input_columns(each, work)])
        for each, work in works.items()
    }


def _input_columns(projection: Projection, work: Work) -> list[Column]:
    return list(projection._scope().columns(_inputs(work)).values())


def _inputs(work: Work) -> frozenset[str]:
    return names_in(work.postponed.values())
