"""The order of summed variables. A sum that reads another must wait until that one is complete."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from neurosim.compiler.work import side_of
from neurosim.errors import InputError
from neurosim.network.population import Neurons

if TYPE_CHECKING:
    from neurosim.network.projection import Projection


class Sum(NamedTuple):
    projection: Projection
    key: str
    cleared: Neurons | None  # the neurons to which no earlier sum has added


def ordered_sums(projections: Iterable[Projection]) -> list[Sum]:
    """In the order in which they were made, except that those which a sum reads are moved before it."""
    waiting = [(each, key) for each in projections for key in each._definition.summed]
    totals = {(each, key): each._resolve(key)[0] for each, key in waiting}
    reads = {
        (each, key): {
            each._resolve(name)[0] for name in each._definition.summed[key].names & each._definition.foreign.keys()
        }
        for each, key in waiting
    }
    ordered: list[Sum] = []
    while waiting:
        incomplete = {totals[each] for each in waiting}
        ready = next((each for each in waiting if reads[each].isdisjoint(incomplete)), None)
        if ready is None:
            raise InputError(
                f"the sum {waiting[-1][1]} depends on itself within a step, perhaps through other projections; "
                "give one variable in that loop a differential equation, as rate_leaky has"
            )
        earlier = [each._ends[side_of(key)] for each, key, _ in ordered if totals[each, key] is totals[ready]]
        ordered.append(Sum(*ready, _without(ready[0]._ends[side_of(ready[1])], earlier)))
        waiting.remove(ready)
    return ordered


def _without(neurons: Neurons, others: list[Neurons]) -> Neurons | None:
    members = neurons._in_population()
    for each in others:
        members = np.setdiff1d(members, each._in_population(), assume_unique=True)
    return neurons if len(members) == len(neurons) else neurons._owner[members] if len(members) else None
