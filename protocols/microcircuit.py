"""The cortical microcircuit: all cells and synapses under a square millimetre of cortex.

Potjans & Diesmann 2014, Cereb Cortex 24:785. 77,169 integrate-and-fire cells in four layers have 299 million
synapses, each with its own weight and delay. The populations' spontaneous rates are compared with those of
the model's reference implementation (INM-6/microcircuit-PD14-model). The background input is Poisson spikes, as in
the paper. Without `poisson` it is their mean current, which moves some rates by up to a tenth.

`scale` multiplies the cells and keeps the inputs of each. Fewer cells share more of their inputs, so the rates of a
much smaller network leave the reference. The full one needs 3.7 GB, or 2.5 GB in float32.
"""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np

import neurosim as ns
from neurosim.units import Hz, Quantity, ms, mV, pA, second

NAMES = ["L2/3E", "L2/3I", "L4E", "L4I", "L5E", "L5I", "L6E", "L6I"]
SIZES = np.array([20683, 5834, 21915, 5479, 4850, 1065, 14395, 2948])
EXTERNAL_INPUTS = [1600, 1500, 2100, 1900, 2000, 1900, 2900, 2100]
FIRST_V = [-68.28, -63.16, -63.33, -63.45, -63.11, -61.66, -66.72, -61.43] * mV
FIRST_V_SD = [5.36, 4.57, 4.74, 4.94, 4.94, 4.55, 5.46, 4.48] * mV
REFERENCE = [0.903, 2.965, 4.414, 5.876, 7.569, 8.633, 1.105, 7.829] * Hz
# The chance that a pair is connected, for each target (row) and source (column).
CHANCES = np.array([
    [0.1009, 0.1689, 0.0437, 0.0818, 0.0323, 0.0,    0.0076, 0.0],
    [0.1346, 0.1371, 0.0316, 0.0515, 0.0755, 0.0,    0.0042, 0.0],
    [0.0077, 0.0059, 0.0497, 0.135,  0.0067, 0.0003, 0.0453, 0.0],
    [0.0691, 0.0029, 0.0794, 0.1597, 0.0033, 0.0,    0.1057, 0.0],
    [0.1004, 0.0622, 0.0505, 0.0057, 0.0831, 0.3726, 0.0204, 0.0],
    [0.0548, 0.0269, 0.0257, 0.0022, 0.06,   0.3158, 0.0086, 0.0],
    [0.0156, 0.0066, 0.0211, 0.0166, 0.0572, 0.0197, 0.0396, 0.2252],
    [0.0364, 0.001,  0.0034, 0.0005, 0.0277, 0.008,  0.0658, 0.1443],
])  # fmt: skip
SYNAPSES = np.log1p(-CHANCES) / np.log1p(-1 / np.outer(SIZES, SIZES))  # pairs are drawn with repeats
WEIGHT, TAU_SYNAPSE, BACKGROUND = 87.81 * pA, 0.5 * ms, 8 * Hz  # that weight gives a PSP of 0.15 mV
WARM_UP = 500 * ms


class Parameters(NamedTuple):
    scale: float = 1.0
    duration: Quantity = 1 * second
    poisson: bool = True


def weight(target: int, source: int) -> Quantity:
    """The mean. Inhibition is four times as strong as excitation, and L4E excites L2/3E doubly."""
    return WEIGHT * (-4 if source % 2 else 2 if (target, source) == (0, 2) else 1)


def mean_delay(source: int) -> Quantity:
    return 0.75 * ms if source % 2 else 1.5 * ms


def build(net: ns.Network, p: Parameters) -> list[Any]:
    """Adds the circuit to a network, and returns its populations."""
    populations = []
    for name, size, inputs, v, spread in zip(NAMES, SIZES, EXTERNAL_INPUTS, FIRST_V, FIRST_V_SD, strict=True):
        cells = net.neurons(max(round(size * p.scale), 1), "lif_exp", name=name, v=ns.Normal(v, spread))
        if p.poisson:
            net.poisson_drive(cells, "I_exc", rate=inputs * BACKGROUND, w=WEIGHT)
        else:
            cells.I = inputs * BACKGROUND * WEIGHT * TAU_SYNAPSE
        populations.append(cells)
    for target, source in zip(*CHANCES.nonzero(), strict=True):
        w, delay = weight(target, source), mean_delay(source)
        net.connect(
            populations[source],
            populations[target],
            pattern=ns.TotalNumber(round(SYNAPSES[target, source] * p.scale), multapses=True),
            target="I_exc",  # both currents decay alike, so one serves
            w=ns.Normal(w, abs(w) / 10),
            delay=ns.Normal(delay, delay / 2, low=net.dt / 2),
            name=f"{NAMES[source]} to {NAMES[target]}",
        )
    return populations


def run(p: Parameters, seed: int) -> ns.Outcome:
    net = ns.Network(seed=seed)
    populations = build(net, p)
    net.run(WARM_UP)
    recordings = [net.record_spikes(cells) for cells in populations]
    net.run(p.duration)

    rates = np.array([ns.analysis.rates(spikes).mean() / Hz for spikes in recordings]) * Hz
    source = "the reference implementation's rates, from one run at full scale"
    checks = [
        ns.Check.close(f"rate of {name}", rate, expected, source, rel=0.1)
        for name, rate, expected in zip(NAMES, rates, REFERENCE, strict=True)
    ]
    synapses = sum(len(net[f"{NAMES[pre]} to {NAMES[post]}"]) for post, pre in zip(*CHANCES.nonzero(), strict=True))
    return ns.Outcome(
        results={"neurons": sum(map(len, populations)), "synapses": synapses, "rates": rates},
        checks=checks,
        data={
            "rates": rates,
            "sizes": np.array([len(cells) for cells in populations]),
            "spikes": {name: (spikes.i, spikes.t) for name, spikes in zip(NAMES, recordings, strict=True)},
        },
    )


def figure(data: dict[str, Any]) -> Any:
    fig, (raster, bars) = plt.subplots(1, 2, figsize=(10, 4.6), width_ratios=(3, 2), layout="constrained")
    shown = np.ceil(data["sizes"] / 20)
    first, colours = np.cumsum(shown) - shown, ["C0", "C3"] * 4
    for (i, t), count, offset, colour in zip(data["spikes"].values(), shown, first, colours, strict=True):
        kept = (i < count) & (t < WARM_UP + 400 * ms)
        raster.plot(t[kept] / ms, offset + i[kept], ".", markersize=1.5, color=colour)
    raster.set_yticks(first + shown / 2, NAMES)
    raster.set(xlabel="Time (ms)", ylabel="Cells (one in 20)", ylim=(shown.sum(), 0), title="Spontaneous activity")
    raster.margins(x=0)
    bars.barh(NAMES, data["rates"] / Hz, color=colours)
    bars.plot(REFERENCE / Hz, NAMES, "k|", markersize=18, markeredgewidth=2, label="Reference")
    bars.set(xlabel="Mean rate (Hz)", ylabel="Population", ylim=(7.6, -0.6), title="Rates")
    bars.legend(frameon=False)
    return fig
