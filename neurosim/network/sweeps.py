"""Work on all synapses in every step. What depends on one neuron alone is done once for that neuron."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from neurosim.compiler.sides import GATE, SIDES, Parted, parted
from neurosim.compiler.work import Work, side_of
from neurosim.engine.column import Column, Index
from neurosim.engine.operation import Operation
from neurosim.engine.pathway import Pathway
from neurosim.engine.scope import Scope
from neurosim.language.expression import ZERO, name
from neurosim.primitives import LANES

if TYPE_CHECKING:
    from neurosim.network.projection import Projection

_DEGREES = {"pre": "N_outgoing", "post": "N_incoming"}


def leading_side(projection: Projection, works: Iterable[Work]) -> str:
    """The side by which the synapses are best sorted for these works, of which the first counts most.

    Behind a gate, the few open neurons then have their synapses side by side, and a sum stays in a
    register. But full vectors count for more than either.
    """
    full = [side for side, neurons in projection._ends.items() if len(projection) >= LANES * len(neurons)]
    for work in works:
        if side := _parted(projection._scope(), work).gated or next(map(side_of, work.increments), None):
            return side if side in full or not full else full[0]
    return projection._wiring.leading


def totals(projection: Projection) -> Iterator[Operation]:
    """Compute the subexpressions that are sums over synapses."""
    definition, scope = projection._definition, projection._scope()
    for key, term in definition.totals.items() if len(projection) else ():
        if side := definition.homes[key]:
            yield _on_neurons(projection, scope, side, Work(writes={key: ZERO}))
            yield from sweep(projection, scope, projection._encoded(Work(increments={key: term})))
        else:
            running = scope.extended({"_running": Column.scratch(len(projection.pre._owner))}, "pre")
            yield _on_neurons(projection, running, "pre", Work(writes={"_running": ZERO}))
            work = Work(writes=dict.fromkeys([key, "_running"], name("_running") + term))
            yield projection._pathway("post").on_all(running, projection._encoded(work))


def sweep(projection: Projection, scope: Scope, work: Work, period: int = 1) -> Iterator[Operation]:
    if not len(projection):
        return
    parts, leading = _parted(scope, work), projection._wiring.leading
    for side, neurons_work in parts.neurons.items():
        size = len(projection._ends[side]._owner)
        scope = scope.extended({key: Column.scratch(size) for key in parts.temporaries[side]}, side)
        yield _on_neurons(projection, scope, side, neurons_work, period)

    rest, rows = parts.synapses, projection._pathway(leading)
    places = scope.places(rest.names)
    # Dense rows need no index on either side, but in short ones the last vector wastes more than that saves.
    long = len(projection) >= 4 * LANES * len(projection._ends[leading])
    unindexed = SIDES if rows.is_dense and long else [leading]
    saves_an_index = rows.fills_lanes and any(place.side in unindexed for place in places.values())
    order = summing(projection, places[min(rest.increments)].side) if rest.increments else rows
    if rest.targets and parts.gated == leading and period == 1 and order is rows:
        yield from rows.on_open(scope, rest, scope.resolve(GATE)[0])
    elif rest.increments or (saves_an_index and all(places[key].side for key in rest.writes)):
        yield order.on_all(scope, rest, period=period)
    elif rest.targets:
        yield scope.operation(rest, period=period)


def summing(projection: Projection, side: str | None) -> Pathway:
    """The order in which to add to the neurons of a side. A GPU takes them one by one, so that each sum repeats."""
    return projection._pathway(side if side and projection._network._memory.on_gpu else projection._wiring.leading)


def _parted(scope: Scope, work: Work) -> Parted:
    names = work.names - {"_substep", "_elapsed"}
    return parted(work, {key: place.side for key, place in scope.places(names).items()})


def _on_neurons(projection: Projection, scope: Scope, side: str, work: Work, period: int = 1) -> Operation:
    """Do work that concerns one side alone, once for each neuron there."""
    connected = np.flatnonzero(projection._resolve(_DEGREES[side])[0].read())
    # A range runs in vectors. Results for neurons without synapses go unused, but must be finite.
    whole = len(connected) == connected[-1] + 1 - connected[0] or _DEGREES[side] not in work.names
    members: Index = range(connected[0], connected[-1] + 1) if whole else connected
    return scope.on_side(side, members).operation(work, period=period)
