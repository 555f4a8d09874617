"""Which of a synapse's variables are kept once for each neuron, because all its synapses agree on them."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from neurosim.compiler.sides import SIDES
from neurosim.compiler.traces import one_sided
from neurosim.compiler.work import Work
from neurosim.language.definition import side_of_pathway
from neurosim.language.expression import Updates, names_in

if TYPE_CHECKING:
    from neurosim.network.projection import Projection


def choose_homes(
    projection: Projection, events: Mapping[str, Work], sweeps: Sequence[Updates], barred: Collection[str]
) -> None:
    """`events` is the work on each pathway, and `sweeps` what all synapses do in every step."""
    definition, columns, scope = projection._definition, projection._columns, projection._scope()
    homes = definition.homes
    written = {key for writes in [*sweeps, *(work.writes for work in events.values())] for key in writes}
    for side in SIDES if len(projection) else ():
        own = [key for key in events if side_of_pathway(key) == side and projection._wiring.in_step(key)]
        elsewhere = {key for pathway, work in events.items() if pathway not in own for key in work.writes}
        writers = [(events[key].writes, scope.fixed(events[key].names, [None, side]) | {"t"}) for key in own]
        writers += [(writes, _alike_on(projection, side, writes)) for writes in sweeps]
        candidates = [
            key
            for key in definition.variables.keys() - {*barred, *elsewhere, *homes}
            if not columns[key].shared and (key in written or columns[key].home == side)
        ]
        values = {key: _for_each_neuron(projection, key, side) for key in one_sided(writers, candidates)}
        for key in one_sided(writers, [key for key, each in values.items() if each is not None]):
            homes[key] = side
            if columns[key].home != side:
                columns[key].move(side, len(projection._ends[side]._owner), values[key])
    for key in definition.variables.keys() - homes.keys():
        move_to_synapses(projection, key)


def move_to_synapses(projection: Projection, key: str) -> None:
    column = projection._columns[key]
    if column.home:
        column.move(None, len(projection), column.read(projection._index(column.home)))
        projection._network._replan()


def _alike_on(projection: Projection, side: str, writes: Updates) -> frozenset[str]:
    """The names in a sweep that have one value in all synapses of a neuron, whatever is decided here."""

    def alike(key: str) -> bool:
        if key not in projection._definition.dimensions and not key.endswith(("_pre", "_post")):
            return True  # the time within a step
        if key in projection._definition.homes:
            return projection._definition.homes[key] == side
        column, place = projection._resolve(key)
        return place in (side, None) or column.shared or (column.uniform and not column.changes)

    return frozenset(key for key in names_in(writes.values()) if key in ("t", "dt") or alike(key))


def _for_each_neuron(projection: Projection, key: str, side: str) -> Any:
    """The variable's value at each neuron of a side; None if a neuron's synapses differ."""
    column = projection._columns[key]
    if column.uniform or column.home == side:
        return column.read()
    values, neurons = column.read(projection._index(column.home) if column.home else None), projection._index(side)
    gathered = np.full(len(projection._ends[side]._owner), values[0])
    gathered[neurons] = values
    return gathered if np.array_equal(gathered[neurons], values) else None
