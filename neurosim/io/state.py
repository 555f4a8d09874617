"""All that changes in a network, exactly as it is stored: working out lazy values would change the rounding.

Kernels trust their indices, so each is checked on its way back in.
"""

import os
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from neurosim.engine.column import Column, Timing
from neurosim.engine.delays import InputRing, Lookback
from neurosim.engine.history import History
from neurosim.engine.spikes import Timetable
from neurosim.engine.wiring import Delays
from neurosim.io.models import unit_record
from neurosim.network.arguments import MAX_DELAY_STEPS, MAX_STEP, whole_number
from neurosim.network.component import Component
from neurosim.network.counterparts import RateRecorder, RepeatingSource
from neurosim.network.inputs import SpikeSource
from neurosim.network.network import Network
from neurosim.network.population import Population
from neurosim.network.projection import Projection
from neurosim.network.recorders import Recorder, SpikeRecorder, StateRecorder
from neurosim.units.quantity import finite

Record = dict[str, Any]


def state_of(net: Network, folder: Path) -> Record:
    """Its arrays may be the network's own. Streams are named as seen from `folder`."""
    net._memory.take()
    step, (senders, rings) = net._clock.step, net._inboxes.waiting(net._projections)
    objects = {each.name: _component_record(each, step) for each in net._components}
    for each in net._components:
        if isinstance(each, Population):
            waiting = {key: rings[column].upcoming(step) for key, column in each._columns.items() if column in rings}
            objects[each.name] |= _population_record(each, step) | {"input_sent_ahead": waiting}
        elif isinstance(each, Projection):
            objects[each.name] |= _projection_record(each, step, each in senders)
    objects |= {each.name: _recorder_record(each, folder) for each in net._recorders}
    return {"step": step, "overshoot": net._overshoot, "learning": net.learning, "objects": objects}


def restore(net: Network, state: Record, folder: Path) -> None:
    """Put a state into a network that has the same outline."""
    net._memory.take()
    net._recall_loans()
    net._replan()
    step = net._clock.counter[0] = whole_number(state["step"], "the step", most=MAX_STEP)
    net._overshoot, net.learning = min(max(0.0, float(state["overshoot"])), 1.0), state["learning"]
    records, senders, waiting = state["objects"], list[Projection](), dict[Column, np.ndarray]()
    for each in net._components:
        record = records[each.name]
        if isinstance(each, Projection):
            _restore_wiring(each, record, step)
            senders += [each] * bool(record["has_sent_ahead"])
        _restore_component(each, record, step)
        if isinstance(each, Population):
            _restore_population(each, record, step)
            waiting |= {each._columns[key]: rows for key, rows in record["input_sent_ahead"].items()}
        elif isinstance(each, Projection):
            _restore_encoding(each, record)
    rings = _rings({column: (column.size, rows) for column, rows in waiting.items()}, step)
    net._inboxes.restore(net._projections, senders, rings)
    for recorder in net._recorders:
        _restore_recorder(recorder, records[recorder.name], step, folder)


def _indices(array: np.ndarray, first: int, stop: int, what: str, length: int | None = None) -> np.ndarray:
    if array.dtype.kind not in "iu" or array.shape != (len(array) if length is None else length,):
        raise ValueError(f"{what} have the wrong shape or type")
    if len(array) and not (first <= array.min() and array.max() < stop):
        raise ValueError(f"{what} are out of range")
    return array


def _rows(array: np.ndarray, width: int, length: int | None = None) -> np.ndarray:
    if array.shape != (len(array) if length is None else length, width):
        raise ValueError(f"an array has the shape {array.shape}, where its rows must have {width} values")
    return array


def _spikes_from(record: Record, size: int, first: int, stop: int, ordered: bool = True) -> tuple[Any, Any]:
    """Steps and neurons. A list of one step's spikes has room for each neuron once."""
    steps = _indices(record["steps"], first, stop, "the steps of spikes").astype(np.int64, copy=False)
    neurons = _indices(record["neurons"], 0, size, "the neurons of spikes", len(steps)).astype(np.int32, copy=False)
    if ordered:  # by step; within one, an imported source has an order of its own
        by_index = neurons[np.lexsort((neurons, steps))]
        if not np.all((steps[1:] > steps[:-1]) | ((steps[1:] == steps[:-1]) & (by_index[1:] > by_index[:-1]))):
            raise ValueError("its spikes are out of order")
    return steps, neurons


# Variables


def _variables(component: Component) -> dict[str, Column]:
    columns = {key: component._columns[key] for key in component._definition.variables}
    return {key: column for key, column in columns.items() if not isinstance(column, Delays)}


def _component_record(component: Component, step: int) -> Record:
    variables = {}
    for key, column in _variables(component).items():
        variable = component._definition.variables[key]
        variables[key] = {"values": column.read(), "unit": unit_record(variable.dimension), "kept_on": column.home}
        is_derived = variable.kind == "subexpression" or "automatic" in variable.flags
        variables[key]["role"] = "derived" if is_derived else "changing" if column.changes else "fixed"
        if timing := column.timing:
            rows = column.data[: timing.rows * timing.width]
            variables[key] |= {"values": rows if column.uniform else rows.reshape(-1, timing.width)}
            variables[key] |= {"signal_interval": timing.interval}
    return {
        "variables": variables,
        "learning": component._learning,
        "first_values": component._first_values,
        "assignments": component._assignments,
        "histories": {key: each.past(step) for key, each in component._histories.items()},
    }


def _restore_component(component: Any, record: Record, step: int) -> None:
    for key, column in _variables(component).items():
        stored = record["variables"][key]
        values, home = np.asarray(stored["values"]), stored["kept_on"]
        if not column.changes:
            component._check_values(key, finite(values))
        if home != component._definition.homes.get(key, home) or (home and (column.shared or not column.changes)):
            raise ValueError(f"{key} of {component} is kept in the wrong place")
        size = len(component._ends[home]._owner if home else component)
        if "signal_interval" not in stored:
            _restore_column(column, values, home, size)
        elif column.changes or column.lazy_readers or not values.size or not stored["signal_interval"] > 0:
            raise ValueError(f"{key} of {component} cannot follow this Signal")
        else:
            rows = values if values.ndim == 1 else _rows(values, 1 if column.shared else size)
            column.follow(rows, Timing.of(rows, stored["signal_interval"], component._network._clock.dt))
    component.learning = record["learning"]
    component._assignments = Counter({key: int(count) for key, count in record["assignments"].items()})
    component._first_values = dict(record["first_values"])
    for key, values in component._first_values.items():
        if not component._columns[key].changes or np.shape(values) not in ((), (len(component),)):
            raise ValueError(f"the first values of {key} do not fit {component}")
    component._histories = {}
    for key, past in record["histories"].items():
        history = component._histories[key] = History(size := component._columns[key].size, step)
        history.hold(_rows(past, size), len(past), step)


def _restore_column(column: Column, values: Any, home: str | None, size: int) -> None:
    if np.shape(values) not in ([()] if column.shared else [(), (size,)]):
        raise ValueError(f"a variable has the shape {np.shape(values)}, for {size} elements")
    column.move(home, size, values)


def _restore_encoding(projection: Projection, record: Record) -> None:
    lazy, basis = projection._lazy, record["encoded_for"]
    for key, column in lazy.columns.items():
        _restore_column(column, record["lazy"][key], None, 1 if column.shared else len(projection))
    lazy.restore(basis)
    single = projection._scope().columns(basis[1] if basis else ()).values()
    stamped = (projection._columns[key] for key in [*lazy.encoding.stamped, *lazy.encoding.accrued])
    if not all(each.uniform for each in single) or any(each.home for each in stamped):
        raise ValueError(f"the event-driven variables of {projection} do not fit their encoding")


# Spikes to come and spikes under way


def _population_record(population: Population, step: int) -> Record:
    recent = population._recent
    steps, neurons = recent.since(step - recent.depth, step)
    record = {"recent_spikes": {"depth": recent.depth, "steps": steps, "neurons": neurons}}
    if isinstance(population, SpikeSource):
        record["planned_spikes"] = dict(zip(("steps", "neurons"), population._timetable.pending(), strict=True))
    if isinstance(population, RepeatingSource) and population._period:
        record["cycle"] = {"period": population._period, "steps": population._steps, "neurons": population._sources}
    return record


def _restore_population(population: Population, record: Record, step: int) -> None:
    depth = whole_number(record["recent_spikes"]["depth"], "a delay", most=2 * MAX_DELAY_STEPS)
    population._recent.restore(depth, *_spikes_from(record["recent_spikes"], len(population), step - depth, step), step)
    if isinstance(population, SpikeSource):
        population._timetable = Timetable(*_spikes_from(record["planned_spikes"], len(population), step, MAX_STEP))
    if isinstance(population, RepeatingSource):
        population._period = 0
        if cycle := record.get("cycle"):
            period = whole_number(cycle["period"], "a period", least=1)
            population._repeat(*_spikes_from(cycle, len(population), 0, period), period)


def _projection_record(projection: Projection, step: int, has_sent_ahead: bool) -> Record:
    wiring, pathways = projection._wiring, {}
    for key, delays in wiring.delays.items():
        pathway, since = wiring._pathways.get(key), None
        # Listing the arrivals would do for all, but traces could then not stay on the neurons, nor sums in a ring.
        if (
            pathway
            and isinstance(pathway.queue, Lookback)
            and (not np.ndim(delays) or (key == "pre" and has_sent_ahead))
        ):
            since, (steps, synapses) = pathway.queue.since, pathway.stragglers.pending()
        else:
            steps, synapses = wiring.in_flight(key)
        pathways[key] = {"delays": delays, "follows_spikes_since": since, "steps": steps, "synapses": synapses}
    record = {"pre": wiring.index("pre"), "post": wiring.index("post"), "given": wiring.index("given")}
    wiring.compact()
    return record | {
        "sorted_by": wiring.leading,
        "sends_ahead": wiring.sends_ahead,
        "has_sent_ahead": has_sent_ahead,
        "pathways": pathways,
        "input_on_dendrites": {key: ring.upcoming(step) for key, ring in wiring.rings.items()},
        "lazy": {key: column.read() for key, column in projection._lazy.columns.items()},
        "encoded_for": projection._lazy.basis,
    }


def _restore_wiring(projection: Projection, record: Record, step: int) -> None:
    wiring, size, given = projection._wiring, len(projection), record["given"]
    for side, neurons in projection._ends.items():
        _indices(record[side], 0, len(neurons._owner), "the neurons of synapses", size)
    if given is not None:
        given, seen = _indices(given, 0, size, "the places of synapses", size).astype(np.int32), np.zeros(size, bool)
        seen[given] = True
        if not seen.all():
            raise ValueError("two synapses have one place")
    wiring.lay(record, given, {"pre": "pre", "post": "post"}[record["sorted_by"]])
    wiring.sends_ahead = bool(record["sends_ahead"])
    for key in wiring.delays:
        stored = record["pathways"][key]
        delays, most = stored["delays"], 2 * MAX_DELAY_STEPS
        wiring.set_delays(
            key,
            _indices(delays, 0, most, "delays", size) if np.ndim(delays) else whole_number(delays, "a delay", 0, most),
        )
        steps = _indices(stored["steps"], step, MAX_STEP, "the steps of arrivals")
        wiring.expect(key, steps, _indices(stored["synapses"], 0, size, "the synapses of arrivals", len(steps)))
        if (since := stored["follows_spikes_since"]) is not None:
            wiring.pathway(key).queue.since = whole_number(since, "a step", most=step)  # type: ignore[union-attr]
    for key in ("delay", "dendritic_delay"):
        projection._columns[key].replace(None)
    waiting = record["input_on_dendrites"]
    if waiting and list(waiting) != projection._postsynaptic_inputs():
        raise ValueError(f"{projection} has input for other variables than its own")
    wiring.rings = _rings({key: (len(projection.post._owner), rows) for key, rows in waiting.items()}, step)
    wiring.compact()


def _rings(waiting: dict[Any, tuple[int, np.ndarray]], step: int) -> dict[Any, InputRing]:
    """All of one length, as their kernels need."""
    rings, longest = {}, max((len(rows) for _, rows in waiting.values()), default=0)
    for key, (size, rows) in waiting.items():
        rings[key] = InputRing(size)
        rings[key].hold(_rows(rows, size), longest - 1, step)
    return rings


# Recordings


def _recorder_record(recorder: Any, folder: Path) -> Record:
    if isinstance(recorder, RateRecorder):
        return _recorder_record(recorder.spikes, folder)
    record = {"first_step": recorder._first_step, "length": len(recorder)}
    if isinstance(recorder, SpikeRecorder):
        record["counted"] = recorder._counted
    if stream := recorder._stream:
        recorder._flush()
        stream.make_durable()
        place = Path(os.path.relpath(stream.folder.resolve(), folder.resolve())).as_posix()
        return record | {"stream": {"folder": place, "identity": stream.identity}}
    if isinstance(recorder, SpikeRecorder):
        return record | {"steps": recorder._log.steps(dtype=np.int64), "neurons": recorder.i.astype(np.int32)}
    return record | {"samples": {key: recorder._held(key) for key in recorder._buffers}}


def _restore_recorder(recorder: Recorder, record: Record, step: int, folder: Path) -> None:
    first = recorder._first_step = whole_number(record["first_step"], "a recording's first step", most=step)
    if isinstance(recorder, RateRecorder):
        recorder = recorder.spikes
        recorder._first_step = first
    length, place = whole_number(record["length"], "a recording's length", most=2**62), record.get("stream")
    if place:
        recorder._stream = recorder._new_stream()
        recorder._stream.rejoin((folder.resolve() / place["folder"]).resolve(), str(place["identity"]), length, step)
    if isinstance(recorder, SpikeRecorder):
        held = {"steps": np.zeros(0, int), "neurons": np.zeros(0, int)} if place else record
        steps, neurons = _spikes_from(held, len(recorder.source), first, step, ordered=False)
        recorder._log.restore(neurons, steps, length if place else len(steps))
        recorder._counted = whole_number(record["counted"], "a count", most=len(recorder))
    elif isinstance(recorder, StateRecorder):
        if len(recorder) != length:
            raise ValueError(f"{recorder} has the wrong number of samples")
        held = dict.fromkeys(recorder._buffers, np.empty((0, recorder._width))) if place else record["samples"]
        length = 0 if place else length
        recorder._hold({key: _rows(held[key], recorder._width, length) for key in recorder._buffers}, length)
