"""Competitive STDP splits the weights towards their two bounds.

Song, Miller & Abbott 2000, Nat Neurosci 3:919. One integrate-and-fire cell gets plastic excitatory
and fixed inhibitory Poisson input. Depression slightly outweighs potentiation, so only inputs that
help to fire the cell grow. A control cell gets the same spikes through frozen weights.
"""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np

import neurosim as ns
from neurosim.units import Hz, Quantity, ms, mV, nS, second

PAPER = "Song et al. 2000"


class Parameters(NamedTuple):
    inputs: int = 1000
    rate: Quantity = 15 * Hz  # of each excitatory input
    g_max: Quantity = 0.15 * nS  # 0.015 times the leak conductance
    a_plus: float = 0.005
    ratio: float = 1.05  # of depression to potentiation
    tau: Quantity = 20 * ms  # of both sides of the window
    duration: Quantity = 1000 * second


def network(p: Parameters, seed: int) -> ns.Network:
    net = ns.Network(seed=seed)
    excitation = net.poisson(p.inputs, rate=p.rate, name="excitation")
    inhibition = net.poisson(200, rate=10 * Hz, name="inhibition")
    membrane: dict[str, Any] = {"v_rest": -70 * mV, "v_threshold": -54 * mV, "v_reset": -60 * mV, "refractory": 0 * ms}
    cells = net.neurons(2, "lif_cond", name="cells", E_inh=-70 * mV, tau_inh=5 * ms, **membrane)
    net.connect(inhibition, cells, target="g_inh", w=0.5 * nS)

    rule: dict[str, Any] = {"a_plus": p.a_plus, "a_minus": p.ratio * p.a_plus, "tau_plus": p.tau, "tau_minus": p.tau}
    rule |= {"target": "g_exc", "scale": p.g_max}
    plastic = net.connect(excitation, cells[0], "stdp_pair", name="plastic", w=ns.Uniform(0, 1), **rule)
    control = net.connect(excitation, cells[1], "stdp_pair", name="control", w=plastic.w, **rule)
    control.learning = False
    return net


def run(p: Parameters, seed: int) -> ns.Outcome:
    if p.duration < 1 * second:
        raise ns.InputError("the duration must be at least the one second that the raster shows")
    net = network(p, seed)
    output = net.record_spikes(net["cells"])
    weights = net.record(net["plastic"], "w", every=round(p.duration / net.dt / 200) * net.dt)
    net.run(p.duration - 1 * second)
    inputs = net.record_spikes(net["excitation"])
    net.run(1 * second)

    initial, final, frozen = weights.w[0], net["plastic"].w, net["control"].w
    rate, control_rate = ns.analysis.rates(output, start=0.9 * net.t)
    weak, strong, middle = np.mean(final < 0.1), np.mean(final > 0.9), in_the_middle(final)
    chance = 5 * np.sqrt(0.6 * 0.4 / p.inputs)  # five standard errors of a binomial share
    split = f"{PAPER}: weights gather at both bounds"
    checks = [
        ns.Check.at_least("share of weights below 0.1", weak, 0.15, f"{split}; 1.5 times the uniform share"),
        ns.Check.at_least("share of weights above 0.9", strong, 0.15, f"{split}; 1.5 times the uniform share"),
        ns.Check.at_most("share from 0.2 to 0.8", middle, 0.3, f"{split}; half the uniform share"),
        ns.Check.at_most("output rate", rate, control_rate / 2, f"{PAPER}: STDP curbs the rate; half the control's"),
        ns.Check.close("control: share from 0.2 to 0.8", in_the_middle(frozen), 0.6, "uniform weights", within=chance),
        ns.Check.close("control: largest change", np.abs(frozen - initial).max(), 0, "learning is off"),
    ]
    data = {"t": weights.t, "w": weights.w, "final": final, "frozen": frozen}
    data |= {"input_i": inputs.i, "input_t": inputs.t, "output_i": output.i, "output_t": output.t}
    data |= {"start": inputs.start, "stop": inputs.stop}
    return ns.Outcome({"rate": rate, "control_rate": control_rate, "mean_weight": final.mean()}, checks, data)


def in_the_middle(weights: np.ndarray) -> float:
    return float(np.mean((weights > 0.2) & (weights < 0.8)))


def figure(data: dict[str, Any]) -> Any:
    layout = [["inputs", "evolution"], ["inputs", "evolution"], ["inputs", "histogram"], ["output", "histogram"]]
    fig, axes = plt.subplot_mosaic(layout, figsize=(10, 6.2), layout="constrained")  # type: ignore[arg-type]
    window = {"start": data["start"], "stop": data["stop"]}
    some = data["input_i"] < 100
    ns.plot.raster((data["input_i"][some], data["input_t"][some]), ax=axes["inputs"], **window)
    axes["inputs"].set(title="Spikes at the end of the run", xlabel="", ylabel="Excitatory input (first 100)")
    ns.plot.raster((data["output_i"], data["output_t"]), ax=axes["output"], color="C3", **window)
    axes["output"].set(ylabel="Output cell", ylim=(-0.5, 1.5), yticks=[0, 1], yticklabels=["STDP", "control"])

    ns.plot.weight_evolution((data["t"], data["w"]), ax=axes["evolution"])
    axes["evolution"].set(title="Weights under STDP", ylabel="Weight ($g/g_{max}$)")
    bins = np.linspace(0, 1, 21)
    ns.plot.weight_histogram(data["final"], bins=bins, ax=axes["histogram"], label="STDP")
    ns.plot.weight_histogram(
        data["frozen"], bins=bins, ax=axes["histogram"], label="control", fill=False, color="C1", lw=1.5
    )
    axes["histogram"].set(title="Final weights", xlabel="Weight ($g/g_{max}$)")
    axes["histogram"].legend(frameon=False, loc="upper center")
    return fig
