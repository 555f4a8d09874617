"""Which objects a network has. They are made again by their own constructors, with all their checks."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from neurosim.engine.operation import Phase
from neurosim.errors import InputError
from neurosim.io.models import model_from, model_record, unit_from, unit_record
from neurosim.language.models import Model, NeuronModel, SynapseModel
from neurosim.network.component import Component
from neurosim.network.counterparts import BinomialDrive, RateRecorder, RepeatingSource
from neurosim.network.group import Group
from neurosim.network.inputs import PoissonDrive, PoissonSource, SpikeSource
from neurosim.network.modulator import Modulator
from neurosim.network.network import Network
from neurosim.network.patterns import Connections, Ends, Pattern
from neurosim.network.population import Neurons, Population
from neurosim.network.projection import Projection
from neurosim.network.recorders import SpikeRecorder, StateRecorder
from neurosim.network.routines import Normalization
from neurosim.units.dimension import TIME, Dimension
from neurosim.units.quantity import join

_KINDS: dict[type, str] = {
    Population: "neurons",
    PoissonSource: "poisson",
    SpikeSource: "spike_source",
    RepeatingSource: "repeating_source",
    PoissonDrive: "poisson_drive",
    BinomialDrive: "binomial_drive",
    Modulator: "modulator",
    Projection: "synapses",
    SpikeRecorder: "spikes",
    RateRecorder: "rate",
    StateRecorder: "recording",
}


def outline_of(net: Network) -> dict[str, Any]:
    """It holds no value that a run or an assignment can change."""
    models: dict[Model, int] = {}
    objects = [_object_record(each, models) for each in [*net._components, *net._recorders]]
    head = {"dt": net._clock.dt, "seed": net.seed, "precision": net.precision}
    if net._order.places:
        head["order"] = {key: [Phase(phase).name, rank] for key, (phase, rank) in net._order.places.items()}
    return head | {"models": [model_record(each) for each in models], "objects": objects}


def _object_record(each: Any, models: dict[Model, int]) -> dict[str, Any]:
    if type(each) not in _KINDS:
        raise InputError(f"{each} is a {type(each).__name__}, which cannot be saved")
    record: dict[str, Any] = {"kind": _KINDS[type(each)], "name": each.name}
    match record["kind"]:
        case "neurons":
            record |= {"size": len(each), "model": models.setdefault(each.model, len(models))}
        case "poisson" | "spike_source" | "repeating_source":
            record |= {"size": len(each)}
        case "poisson_drive":
            record |= {"cells": _group_record(each._cells), "target": each._target}
        case "binomial_drive":
            record |= {"cells": _group_record(each._cells), "target": each._target}
            record |= {"sources": each._sources, "gain": each._gain}
        case "synapses":
            definition = each._definition
            added = definition.variables.keys() - {*each.model.variables, "scale", "delay", "dendritic_delay"}
            record |= {side: _group_record(neurons) for side, neurons in each._ends.items()}
            record |= {"model": models.setdefault(each.model, len(models)), "target": definition.target}
            record["modulator"] = None if each.modulator is None else each.modulator.name
            record["added"] = {key: unit_record(definition.dimensions[key]) for key in sorted(added)}
        case "spikes" | "rate":
            record |= {"source": _group_record(each.source)}
        case "recording":
            record |= {"source": _group_record(each.source), "variables": each.variables, "period": each._period}
            record["indices"] = _index_record(each._chosen)
    if isinstance(each, Component):
        record["routines"] = [_routine_record(one) for one in each._routines[len(each._definition.periodic) :]]
    return record


def _routine_record(routine: Any) -> dict[str, Any]:
    if isinstance(routine, Normalization):
        totals = routine.totals[routine.group.post._in_population()]
        return {"interval": routine.interval.value, "normalize": routine.mode, "totals": totals}
    return {"interval": routine.interval.value, "statements": routine.text, "group": _group_record(routine.group)}


def _group_record(group: Group) -> dict[str, Any]:
    return {"of": group._owner.name, "members": None if group is group._owner else _index_record(group._members)}


def _index_record(index: Any) -> Any:
    return {"start": index.start, "stop": index.stop} if isinstance(index, range) else index


def _index_from(record: Any) -> Any:
    return slice(record["start"], record["stop"]) if isinstance(record, dict) else record


def build(net: Network, outline: dict[str, Any], states: dict[str, Any]) -> None:
    """Add the objects to an empty network. `states` gives their connections, and one valid value for each variable."""
    models: list[Any] = [model_from(each) for each in outline["models"]]
    net._order.places = {
        key: (Phase[phase].value, int(rank)) for key, (phase, rank) in outline.get("order", {}).items()
    }

    def group(record: dict[str, Any]) -> Any:
        return net[record["of"]] if record["members"] is None else net[record["of"]][_index_from(record["members"])]

    for record in outline["objects"]:
        name, state = record["name"], states[record["name"]]
        values = {key: _first_of(each) for key, each in state.get("variables", {}).items() if each["role"] != "derived"}
        match record["kind"]:
            case "neurons":
                model = _of_kind(models[record["model"]], NeuronModel)
                net._add(Population(net, net._new_name(name, ""), record["size"], model, values))
            case "poisson":
                net.poisson(record["size"], values["rate"], name=name)
            case "spike_source":
                net.spike_source(record["size"], name=name)
            case "poisson_drive":
                net.poisson_drive(group(record["cells"]), record["target"], values["rate"], values["w"], name=name)
            case "repeating_source":
                net._add(RepeatingSource(net, net._new_name(name, ""), record["size"]))
            case "binomial_drive":
                cells, rate, w = net._mine(group(record["cells"]), Neurons, "it"), values["rate"], values["w"]
                arguments = cells, record["target"], record["sources"], rate, w, record["gain"]
                net._add(BinomialDrive(net, net._new_name(name, ""), *arguments))
            case "modulator":
                net.modulator(net.dt if "tau" in values else None, name=name)
            case "synapses":
                ends = {side: group(record[side]) for side in ("pre", "post")}
                pattern = _Stored(ends, state, {key: unit_from(each) for key, each in record["added"].items()})
                modulator = (
                    None if record["modulator"] is None else net._mine(net[record["modulator"]], Modulator, "it")
                )
                rule = _of_kind(models[record["model"]], SynapseModel)
                net._add(
                    Projection(net, net._new_name(name, ""), ends, rule, pattern, record["target"], modulator, values)
                )
            case "spikes":
                net.record_spikes(group(record["source"]), name=name)
            case "rate":
                net._add(RateRecorder(net._new_name(name, ""), net._mine(group(record["source"]), Neurons, "it")))
            case "recording":
                every = join(record["period"] * net._clock.dt, TIME)
                net.record(
                    group(record["source"]), record["variables"], every, _index_from(record["indices"]), name=name
                )
            case kind:
                raise ValueError(f"it has an object of the unknown kind {kind!r:.40}")
        for routine in record.get("routines", ()):
            interval = join(routine["interval"], TIME)
            if "normalize" in routine:
                totals = join(routine["totals"], net[name]._definition.dimensions["w"])
                net[name].normalize(totals, routine["normalize"], interval)
            else:
                group(routine["group"]).every(interval, routine["statements"])


def _of_kind(model: Any, kind: type) -> Any:
    if not isinstance(model, kind):
        raise ValueError(f"{model} is in the wrong place")
    return model


def _first_of(variable: dict[str, Any]) -> Any:
    """What a run changes may have come to values that no user could set."""
    first = np.ravel(variable["values"] if variable["role"] == "fixed" else 0.0)[:1]
    return join(first[0] if len(first) else first, unit_from(variable["unit"]))


class _Stored(Pattern):
    def __init__(self, ends: Mapping[str, Any], state: dict[str, Any], added: dict[str, Dimension]) -> None:
        self._ends, self._state, self._added = ends, state, added

    @property
    def variables(self) -> Mapping[str, Dimension]:
        return self._added

    def connect(self, ends: Ends) -> Connections:
        ends.check_count(len(self._state["pre"]))
        local = []
        for side, neurons in self._ends.items():
            table = self._state[side]
            local.append(table if neurons._members is None else neurons._local_indices().astype(np.int32)[table])
            if table.dtype.kind not in "iu" or table.shape != (len(self._state["pre"]),):
                raise ValueError("its synapses' neurons are no list of indices")
            if len(table) and not (min(table.min(), local[-1].min()) >= 0 and local[-1].max() < len(neurons)):
                raise ValueError("a synapse has a neuron that does not exist")
        return Connections(*local)
