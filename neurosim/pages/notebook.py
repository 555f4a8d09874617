"""What a notebook shows of an object. It takes no longer for a large network, and changes nothing."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from neurosim.engine.column import Index
from neurosim.language.expression import name
from neurosim.network.counterparts import RateRecorder
from neurosim.network.group import Group
from neurosim.network.inputs import PoissonDrive
from neurosim.network.population import Subset
from neurosim.network.projection import Projection
from neurosim.network.recorders import Recorder, StateRecorder
from neurosim.pages.rendering import rendered
from neurosim.pages.text import spoken
from neurosim.units.quantity import join

SAMPLE = 20_000  # elements whose values are read
# Each has a macro in notebook.html. They go by name, because some belong to the layers above.
_KINDS = ("Network", "Group", "Model", "Recorder", "Run", "Report", "Profile", "Sweep")


def summary(thing: object) -> str:
    kind = next(each.__name__ for each in type(thing).__mro__ if each.__name__ in _KINDS)
    return rendered("notebook.html", kind=kind, thing=thing, values_of=_values, role_of=_role, sample=SAMPLE)


def _role(member: Any) -> dict[str, str]:
    """An object's row in the table of its network."""
    if isinstance(member, StateRecorder):
        what = f"{', '.join(member.variables)} of {_label(member.source)}"
        return {"kind": "recorder", "size": f"{len(member):,} × {member._width:,} samples", "what": what}
    if isinstance(member, RateRecorder):
        return {"kind": "recorder", "size": _counted(member, "step"), "what": f"rate of {_label(member.source)}"}
    if isinstance(member, Recorder):
        return {"kind": "recorder", "size": _counted(member, "spike"), "what": f"spikes of {_label(member.source)}"}
    owner = member._owner
    if isinstance(owner, PoissonDrive):
        target = next(iter(owner._definition.foreign)).removesuffix("_post")
        what = f"→ {target} of {_label(owner._cells)}"
        return {"kind": owner._KIND, "size": _counted(member, "neuron"), "what": what}
    model = owner.model.name or "unnamed model"
    if isinstance(owner, Projection):
        what = f"{_label(owner.pre)} → {_label(owner.post)}, {model}"
        return {"kind": owner._KIND, "size": _counted(member, "synapse"), "what": what}
    what = model if owner._KIND == "population" else ""
    return {"kind": owner._KIND, "size": _counted(member, "neuron") * (owner._KIND != "modulator"), "what": what}


def _counted(things: Any, noun: str) -> str:
    return f"{len(things):,} {noun}{'s' * (len(things) != 1)}"


def _label(group: Group) -> str:
    members = group._members if isinstance(group, Subset) else None
    if isinstance(members, range):
        return f"{group._owner.name}[{members.start}:{members.stop}]"
    return group._owner.name if members is None else f"{len(members):,} of {group._owner.name}"


def _values(group: Group) -> Iterator[tuple[str, list[str]]]:
    """For each stored variable: the value that all elements have, or else the mean, least and greatest."""
    owner, size = group._owner, len(group)
    chosen = np.arange(size) if size <= SAMPLE else np.sort(np.random.default_rng(0).integers(size, size=SAMPLE))
    if isinstance(group, Subset):
        members = group._members
        chosen = chosen + members.start if isinstance(members, range) else np.asarray(members)[chosen]
    scope = replace(owner._scope(), size=len(chosen), index=lambda side: _index(owner, side, chosen))
    for key, variable in owner._definition.variables.items():
        if size and variable.kind != "subexpression" and "automatic" not in variable.flags and key[0] != "_":
            values = np.asarray(scope.evaluate(owner._up_to_date(name(key))), float)
            low, high = values.min(), values.max()
            if low == high:
                yield key, [spoken(join(variable.type(low), variable.dimension))]
            else:
                yield key, [spoken(join(each, variable.dimension), 4) for each in (values.mean(), low, high)]


def _index(owner: Any, side: str, chosen: np.ndarray) -> Index:
    """Where the chosen elements are on a side. A projection must not build the tables that it does without."""
    if side == "own" or not isinstance(owner, Projection):
        return chosen
    wiring = owner._wiring
    if side == wiring.leading and wiring._bounds is not None:
        return np.searchsorted(wiring._bounds, chosen, side="right") - 1
    return chosen if (table := wiring.index(side)) is None else table[chosen]
