"""A rule under given stimuli: one network, with a pair of cells for each condition."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from neurosim.errors import InputError, concerning
from neurosim.language.functions import timestep
from neurosim.language.library import as_model
from neurosim.language.models import NeuronModel, SynapseModel
from neurosim.network.arguments import MAX_STEP, broadcast_shape, drawn_seed, whole_number, whole_steps
from neurosim.network.given import in_order_of_steps
from neurosim.network.hardware import Hardware
from neurosim.network.network import ModelName, Network, Rules
from neurosim.network.patterns import OneToOne
from neurosim.network.population import Population
from neurosim.network.projection import Projection
from neurosim.network.values import Signal
from neurosim.stimuli import as_trains
from neurosim.units import ms, mV, second
from neurosim.units.dimension import TIME, VOLTAGE, Dimension
from neurosim.units.quantity import in_si, join, require, scalar_in_si, split

USUAL_DT = 0.1 * ms


def apply_rule(
    rule: Rules,
    pre: Any,
    post: Any,
    *,
    neuron: NeuronModel | ModelName | None = None,
    variable: str = "w",
    wait: Any = 1 * second,
    repeats: int | None = None,
    dt: Any = USUAL_DT,
    seed: int | None = None,
    **values: Any,
) -> Any:
    """The change of the weight under each condition. All conditions share one run.

    Args:
        rule: As for `net.connect`.
        pre: Spike times; or such trains, one for each condition, in a list or array or from `ns.data.read_spikes`.
        post: Likewise. Or voltages to clamp the cell at, or a `Signal` with a recorded voltage.
        neuron: For rules that read the cell: a model, which is made to fire at the times in `post`.
        variable: The variable or subexpression whose change is wanted.
        wait: From a condition's last spike to its reading.
        repeats: For a noisy rule: so many synapses for each condition, along a last axis of the result.
        values: As for `net.connect`. Arrays broadcast with `pre` and `post`, and so make conditions too.
            Without `w=`, it starts at the model's initial value, else between `w_min` and `w_max`, else at 0.5.
    """
    with concerning("apply_rule"):
        varied = arrays_among(values)
        conditions = Conditions.of(pre, post, {key: each.shape for key, (each, _) in varied.items()})
        rig = Rig(conditions, neuron=neuron, variable=variable, wait=wait, repeats=repeats, dt=dt, seed=seed)
        for key, (each, dimension) in varied.items():
            values[key] = join(np.broadcast_to(each, conditions.shape).ravel(), dimension)
        changes = rig.changes(as_model(rule, SynapseModel), values)
    return changes.reshape(conditions.shape + (() if repeats is None else (repeats,)))[()]


def arrays_among(values: Mapping[str, Any]) -> dict[str, tuple[np.ndarray, Dimension]]:
    """Those values that differ between conditions, in SI units."""
    arrays = {}
    for key, value in values.items():
        with concerning(key):
            if isinstance(value, list | tuple | np.ndarray) and split(value)[0].ndim:
                arrays[key] = split(value)
    return arrays


class Conditions:
    """A flat list of presynaptic trains, and beside it trains or voltages in SI units, or one `Signal`."""

    def __init__(self, kind: str, shape: tuple[int, ...], pre: list[np.ndarray], post: Any) -> None:
        self.kind, self.shape, self.pre, self.post = kind, shape, pre, post

    @classmethod
    def of(cls, pre: Any, post: Any, shapes: Mapping[str, tuple[int, ...]]) -> "Conditions":
        """`shapes` are those of further arrays that the conditions broadcast with."""
        with concerning("pre"):
            pre = as_trains(pre)
        with concerning("post"):
            if isinstance(post, Signal):
                require(post.dimension, VOLTAGE)
                kind, post_shape = "waveform", post.magnitudes.shape[1:]
            else:
                kind = "clamp" if _is_voltage(post) else "spikes"
                post = in_si(post, VOLTAGE) if kind == "clamp" else as_trains(post)
                post_shape = post.shape
        shape = broadcast_shape({"pre": pre.shape, "post": post_shape, **shapes})
        if not np.prod(shape):
            raise InputError("there are no conditions")
        columns = np.broadcast_to(np.arange(np.prod(post_shape, dtype=int)).reshape(post_shape), shape).ravel()
        posts = post if kind == "waveform" else list(post.flat)
        return cls(kind, shape, list(np.broadcast_to(pre, shape).flat), _picked(posts, columns))

    def repeated(self, times: int) -> "Conditions":
        """Each condition so many times, one after the other."""
        places = np.repeat(np.arange(len(self)), times)
        return Conditions(self.kind, places.shape, _picked(self.pre, places), _picked(self.post, places))

    @classmethod
    def joined(cls, parts: Sequence["Conditions"]) -> "Conditions":
        """Several of one kind, in a row."""
        if len(parts) == 1:
            return parts[0]
        pre, post = ([each for part in parts for each in getattr(part, side)] for side in ("pre", "post"))
        return cls(parts[0].kind, (len(pre),), pre, post)

    def __len__(self) -> int:
        return len(self.pre)


def _picked(side: Any, places: np.ndarray) -> Any:
    if not isinstance(side, Signal):
        return [side[place] for place in places]
    if side.magnitudes.ndim == 1:
        return side
    return Signal(join(side.magnitudes[:, places], VOLTAGE), join(side.interval, TIME))


def _is_voltage(value: Any) -> bool:
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return getattr(value, "dtype", None) != np.dtype(object) and split(value)[1] == VOLTAGE


class Rig:
    """Conditions on the grid of steps, ready for any number of runs."""

    def __init__(
        self,
        conditions: Conditions,
        *,
        neuron: NeuronModel | ModelName | None = None,
        variable: str = "w",
        wait: Any = 1 * second,
        repeats: int | None = None,
        dt: Any = USUAL_DT,
        seed: int | None = None,
    ) -> None:
        self._variable, self._seed = variable, drawn_seed(seed)
        self._dt = Network(dt, None, *Hardware())._clock.dt
        self._repeats = 1 if repeats is None else whole_number(repeats, "repeats", least=1)
        # Repeats get cells of their own, or they would act on each other through them.
        self._conditions = conditions = conditions.repeated(self._repeats)
        self._neuron = None if neuron is None else _forced(as_model(neuron, NeuronModel))
        if self._neuron and conditions.kind != "spikes":
            raise InputError("post gives the voltage, so there is no use for neuron=")
        with concerning("wait"):
            if (pause := scalar_in_si(wait, TIME)) < 0:
                raise InputError("it cannot be negative")

        trains = {"pre": conditions.pre} | ({"post": conditions.post} if conditions.kind == "spikes" else {})
        cells = {side: np.repeat(np.arange(len(each)), list(map(len, each))) for side, each in trains.items()}
        times = {side: np.concatenate(each) for side, each in trains.items()}
        starts, self._ends = np.zeros(len(conditions)), np.zeros(len(conditions), np.int64)
        for side in trains:
            np.minimum.at(starts, cells[side], times[side])
        if conditions.kind == "waveform":
            if starts.any():
                raise InputError("a Signal starts at time 0, so no spike can come before that")
            self._ends[:] = timestep(len(conditions.post.magnitudes) * conditions.post.interval, self._dt)
        # Each condition starts at time 0 or at its first spike, whatever the others do.
        self._spikes = {}
        for side in trains:
            steps = timestep(times[side] - starts[cells[side]], self._dt)
            if steps.max(initial=0) > MAX_STEP:
                raise InputError(f"a spike in {side} is too far in the future")
            self._spikes[side] = cells[side], steps.astype(np.int64)
            with concerning(side):
                in_order_of_steps(self._spikes[side][1], cells[side], times[side], self._dt, self._called)
            np.maximum.at(self._ends, *self._spikes[side])
        self._ends += 1 + int(timestep(pause, self._dt))

    def changes(self, rule: SynapseModel, values: Mapping[str, Any]) -> Any:
        """All repeats of the first condition, then of the second, and so on. Arrays have a value for each."""
        for key in sorted(values.keys() & {"name", "pattern", "model"}):
            raise InputError(f"there is no use for {key}= here")
        repeated = {
            key: join(np.repeat(each, self._repeats), unit) for key, (each, unit) in arrays_among(values).items()
        }
        net = Network(join(self._dt, TIME), self._seed, *Hardware())
        pre, post = self._source(net, "pre", *self._spikes["pre"]), self._cells(net, rule)
        fired = net.record_spikes(post) if self._neuron else None
        synapses = net.connect(
            pre, post, rule, OneToOne(), name="rule", **{**_first_weight(rule), **values, **repeated}
        )
        synapses._check_known(self._variable)
        synapses._lazy.mostly_idle = True
        before, after = np.full(len(pre), synapses._read(self._variable)), np.empty(len(pre))

        delay = np.maximum(synapses._read("delay"), synapses._read("dendritic_delay"))
        wait = functools.reduce(np.maximum, synapses._waits(synapses._user_scope()).values(), np.zeros(1, np.int64))
        ends = self._ends + whole_steps(delay, self._dt, np.int64) + wait
        if self._variable == "w" and not self._neuron and _rests_between_spikes(synapses):
            ends[:] = ends.max()
        for end in np.unique(ends):
            net._advance(int(end) - net._clock.step)
            np.copyto(after, synapses._read(self._variable), where=ends == end)
        if fired is not None:
            self._check_forced(fired.i, timestep(fired.t.magnitude, self._dt), excitable=bool(values.get("target")))
        return join(after - before, synapses._definition.dimensions[self._variable])

    def _called(self, cell: int) -> str:
        return f"the cell of condition {cell // self._repeats}"

    def _source(self, net: Network, name: str, cells: np.ndarray, steps: np.ndarray) -> Population:
        return net.spike_source(len(self._conditions), cells, join(steps * self._dt, TIME), name=name)

    def _cells(self, net: Network, rule: SynapseModel) -> Population:
        kind, post, size = self._conditions.kind, self._conditions.post, len(self._conditions)
        if kind != "spikes":
            voltage = post if kind == "waveform" else join(np.array(post), VOLTAGE)
            return net.neurons(size, _electrode(), name="post", v=voltage, detects=kind == "waveform")
        cells, steps = self._spikes["post"]
        if self._neuron is None:
            for key in sorted(key for key in rule.mentioned if key.endswith("_post") and key != "N_post"):
                cure = "Name a model with neuron=, or give a voltage as post"
                raise InputError(f"{rule} uses {key}, which bare spike times lack. {cure}")
            return self._source(net, "post", cells, steps)
        # A threshold is tested before spikes arrive, so the order to fire must come a step ahead.
        first = np.where(np.isin(np.arange(size), cells[steps == 0]), 0.0, -1.0)
        neurons = net.neurons(size, self._neuron, name="post", forced_at=join(first, TIME))
        orders = self._source(net, "post times", cells[steps > 0], steps[steps > 0] - 1)
        net.connect(orders, neurons, _order_to_fire(), OneToOne())
        return neurons

    def _check_forced(self, cells: np.ndarray, steps: np.ndarray, excitable: bool) -> None:
        """The neuron must have fired as told, and at no other time unless the synapse can excite it."""
        size = len(self._conditions)
        wanted, fired = self._spikes["post"][1] * size + self._spikes["post"][0], steps.astype(np.int64) * size + cells
        faults = {"is refractory, and cannot fire": np.setdiff1d(wanted, fired)}
        if not excitable:
            faults["fires by itself; does its model inject a current?"] = np.setdiff1d(fired, wanted)
        for fault, spikes in faults.items():
            for step, cell in zip(*np.divmod(spikes[:1], size), strict=True):
                when = join(step * self._dt, TIME)
                raise InputError(f"in condition {cell // self._repeats} at {when}, the neuron {fault}")


def _first_weight(rule: SynapseModel) -> dict[str, Any]:
    weight = rule.variables.get("w")
    if weight is None or weight.kind == "subexpression" or "w" in {*rule.initial, *rule.parameters}:
        return {}
    if {"w_min", "w_max"} <= rule.variables.keys():
        return {"w": "(w_min + w_max) / 2"}
    return {} if weight.dimension else {"w": 0.5}


def _rests_between_spikes(synapses: Projection) -> bool:
    definition = synapses._definition
    weight = definition.variables.get("w")
    return bool(weight and weight.kind == "plain" and not definition.periodic)


@functools.lru_cache(maxsize=16)
def _forced(neuron: NeuronModel) -> NeuronModel:
    if not neuron.definition.blocks["reset"]:
        raise InputError(f"{neuron} has no reset, so it cannot be made to fire; pass its voltage as a Signal instead")
    return neuron.also_firing("abs(t - forced_at) < dt/2", "forced_at : second")


@functools.cache
def _order_to_fire() -> SynapseModel:
    return SynapseModel(on_pre="forced_at_post = t + dt")


@functools.cache
def _electrode() -> NeuronModel:
    """A given voltage. A recorded one has a spike wherever it rises through 0 mV."""
    spiking = "detects and v > 0*mV"
    return NeuronModel(
        "detects : boolean", threshold=spiking, refractory=spiking, parameters={"v": 0 * mV}, name="given voltage"
    )
