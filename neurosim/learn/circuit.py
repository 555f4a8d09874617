"""A learner's network: an input layer that shows one sample in each step, and a layer of outputs.

So the rule that a learner runs is compiled like any other, and is the very one that networks use.
"""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from neurosim.engine.arrays import padded
from neurosim.engine.operation import Operation, Phase, fixed_kernel
from neurosim.errors import InputError
from neurosim.language.models import NeuronModel, SynapseModel
from neurosim.network.component import Component, Scheduled
from neurosim.network.hardware import Hardware
from neurosim.network.network import Network
from neurosim.network.patterns import OneToOne, Pairs
from neurosim.network.population import Population
from neurosim.network.recorders import StateRecorder
from neurosim.units import second
from neurosim.units.quantity import join

State = dict[str, np.ndarray]


@functools.cache
def _layer() -> NeuronModel:
    return NeuronModel("r : 1", name="input")


class _Inputs(Population):
    def __init__(self, network: Network, size: int) -> None:
        super().__init__(network, "inputs", size, _layer(), {})
        self._claim(["r"])
        self._show(np.zeros((0, size)), np.zeros(0))

    def _show(self, samples: np.ndarray, order: np.ndarray) -> None:
        """From now on, show the rows of `samples` in this order."""
        self._feed = {"samples": samples, "count": len(samples), "order": padded(len(order), np.int64, order)}
        self._feed |= {"first": self._network._clock.step, "size": self._size}
        self._network._rebind(self)

    def _operations(self) -> Scheduled:
        values = self._columns["r"].data
        yield Phase.HOLD, Operation(fixed_kernel("present"), lambda: self._feed | {"values": values}, reads={self})


class _Competitors(Population):
    """Outputs whose shared variable `winner` is the one with the least `distance * handicap`."""

    def _operations(self) -> Scheduled:
        columns = {"distances": "distance", "handicaps": "handicap", "winner": "winner"}
        arguments = {argument: self._columns[key].data for argument, key in columns.items()}
        yield Phase.INTEGRATE_NEURONS, Operation(fixed_kernel("find_winner"), lambda: arguments | {"size": self._size})
        yield from super()._operations()


class _PathRecorder(StateRecorder):
    _PHASE = Phase.INTEGRATE_NEURONS  # the outputs have answered the sample, and the weights have not yet moved


@functools.cache
def _helpers() -> dict[str, SynapseModel]:
    return {
        "distance": SynapseModel("w : 1\ndistance_post = (r_pre - w)**2 : 1 (summed)", name="distance"),
        "copy": SynapseModel("r_post = I_sum_pre : 1 (summed)"),
    }


class Circuit:
    """All inputs reach all outputs through `rule`.

    Outputs with a variable `winner` compete by the distance of their weights from the sample. Others get
    the weighted sum as `I_sum`; and through a `lateral` rule, those of the outputs before them as `I_lateral`.
    """

    def __init__(
        self, rule: SynapseModel, outputs: NeuronModel, shape: tuple[int, int], lateral: SynapseModel | None, seed: int
    ) -> None:
        if (
            getattr(rule.variables.get("w"), "kind", None) not in ("plain", "differential")
            or rule.on_pre
            or rule.on_post
        ):
            raise InputError(f"{rule} is no rate rule: it needs a weight w, and can have no on_pre or on_post")
        self.net = net = Network(rule.parameters.get("tau_sample", 1 * second), seed, *Hardware())
        units, features = self._shape = shape
        self._inputs = net._add(_Inputs(net, features))
        pairs = Pairs(np.tile(np.arange(features), units), np.repeat(np.arange(units), features))
        if "winner" in outputs.variables:
            self.outputs: Population = net._add(_Competitors(net, "outputs", units, outputs, {}))
            self.outputs._claim(["winner", "handicap"])
            self.synapses = net.connect(self._inputs, self.outputs, [rule, _helpers()["distance"]], pairs, name="rule")
        else:
            self.outputs = net.neurons(units, outputs, name="outputs")
            self.synapses = net.connect(self._inputs, self.outputs, rule, pairs, target="I_sum", name="rule")
        self._parts: dict[str, Component] = {"": self.synapses, "output ": self.outputs}
        if lateral:
            drives = net.neurons(units, _layer())
            net.connect(self.outputs, drives, _helpers()["copy"], OneToOne())
            later, earlier = np.tril_indices(units, -1)
            options: dict[str, Any] = {"tau_sample": net.dt} if "tau_sample" in lateral.parameters else {}
            self.lateral = net.connect(
                drives, self.outputs, lateral, Pairs(earlier, later), target="I_lateral", **options
            )
            self._parts["lateral "] = self.lateral

    def present(self, samples: np.ndarray, order: np.ndarray) -> None:
        self._inputs._show(samples, order)
        try:
            self.net._advance(len(order))
        finally:
            self._inputs._show(samples[:0].copy(), order[:0])  # the user's data must not outlive the call

    def record(self, variables: list[str], every: int) -> StateRecorder:
        return self.net._add(_PathRecorder("path", self.synapses, variables, every * self.net.dt, None))

    def read(self, key: str) -> np.ndarray:
        """A variable of the rule, shaped (units, features)."""
        self.synapses._check_known(key)
        return np.full(len(self.synapses), self.synapses._read(key)).reshape(self._shape)

    def state(self) -> State:
        """All that a sample changes and the next one builds on, but for the weights."""
        return {
            prefix + key: np.array(part._read(key))
            for prefix, part in self._parts.items()
            for key, variable in part._definition.variables.items()
            if part._columns[key].changes and variable.kind != "subexpression" and prefix + key != "w"
        }

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        for prefix, part in self._parts.items():
            for key, variable in part._definition.variables.items():
                if prefix + key in state:
                    setattr(part, key, join(state[prefix + key], variable.dimension))
