"""Small networks that put one model to work, for `neurosim validate`."""

from pathlib import Path
from typing import Any

from neurosim.errors import InputError
from neurosim.language.library import constant_or_expression, load_model, read_table
from neurosim.language.models import NeuronModel
from neurosim.network.network import Network
from neurosim.network.patterns import Probability
from neurosim.network.values import Uniform
from neurosim.units import Hz, ms, nS, pA

_TABLES = ("values", "inputs", "cells")
_ARGUMENTS = {"self", "pre", "post", "model", "pattern", "name"}  # of `connect`; the trial gives them itself


def trial_network(path: Path, parameter_set: str | None, seed: int) -> Network:
    """The model in a recurrent network with Poisson input.

    The file's table `[trial.values]` gives values that make the model active. For a neuron,
    `[trial.inputs]` gives a weight for each variable that takes input. For a synapse, `[trial.cells]`
    may give the `model` and values of the neurons.
    """
    model: Any = load_model(path).using(parameter_set)
    trial = read_table(path).get("trial", {})
    if not isinstance(trial, dict) or not all(k in _TABLES and isinstance(v, dict) for k, v in trial.items()):
        raise InputError(f"{path.name}: a trial has the tables {', '.join(_TABLES)}, and nothing else")
    values, weights, neurons = (
        {k: constant_or_expression(v) for k, v in trial.get(key, {}).items()} for key in _TABLES
    )
    for key in sorted(values.keys() & _ARGUMENTS | neurons.keys() & {"name"}):
        raise InputError(f"{path.name}: a trial cannot set {key}")
    values = {key: value for key, value in values.items() if key not in model.sets.get(parameter_set, ())}
    net = Network(seed=seed)
    inputs, pattern = net.poisson(40, rate=50 * Hz, name="inputs"), Probability(0.5)
    if isinstance(model, NeuronModel):
        cells = net.neurons(20, model, name="cells", **values)
        if "r" in model.variables and "I_sum" in model.variables:
            net.connect(net.neurons(5, "rate_tanh", I=1.0), cells, "rate_static", target="I_sum", w=Uniform(-1, 1))
        for target, weight in weights.items():
            for source in (inputs, cells) if cells._can_spike else (inputs,):
                net.connect(source, cells, pattern=pattern, target=target, w=weight, delay=Uniform(0 * ms, 2 * ms))
        return net

    neurons = neurons or {"I": Uniform(200 * pA, 400 * pA)}
    cells = net.neurons(20, neurons.pop("model", "lif_cond"), name="cells", **neurons)
    if "w" in model.variables and not model.variables["w"].dimension:
        values = {"w": Uniform(0, 1), **values}
    options = {"target": "g_exc", "scale": 1 * nS, **values}
    if model.is_modulated:
        options["modulator"] = modulator = net.modulator(tau=10 * ms)
        net.connect(net.poisson(20, rate=50 * Hz), modulator, target="level", w="(-1)**i * (1 + rand())")
    if all(key.removesuffix("_pre") in dir(inputs) for key in model.mentioned if key.endswith("_pre")):
        net.connect(inputs, cells, model, pattern, name="forward", **options)
    net.connect(cells, cells, model, pattern, name="recurrent", **{"delay": Uniform(0 * ms, 2 * ms), **options})
    return net
