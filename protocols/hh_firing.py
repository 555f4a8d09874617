"""Hodgkin and Huxley's axon: the action potential, its gates, and firing under steps of current.

Hodgkin & Huxley 1952, J Physiol 117:500. Each cell gets one step of current from rest. A weak step
gives a single spike or a few; only a stronger one gives firing that lasts, so rates count from 1 s on.
"""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np

import neurosim as ns
from neurosim.units import Hz, Quantity, cm2, ms, second, uA

DENSITY = uA / cm2
REPLICATIONS = "public replications of Hodgkin & Huxley 1952"
RATES = {10: 68.3 * Hz, 20: 86 * Hz, 50: 117 * Hz}  # at currents in µA/cm²
GATES_AT_REST = {"m": 0.0529, "h": 0.5961, "n": 0.3177}


class Parameters(NamedTuple):
    dt: Quantity = 0.1 * ms
    resolution: float = 0.01  # of the search for the thresholds, in µA/cm²
    duration: Quantity = 2 * second


def network(p: Parameters, seed: int) -> ns.Network:
    if p.resolution <= 0 or p.duration <= 1.1 * second:
        raise ns.InputError("the resolution must be positive, and the duration longer than 1.1 s")
    net = ns.Network(dt=p.dt, seed=seed)
    currents = np.concatenate([np.arange(0, 8, p.resolution), np.arange(8, 61)])
    net.neurons(len(currents), "hodgkin_huxley", name="cells", I=currents * DENSITY)
    return net


def run(p: Parameters, seed: int) -> ns.Outcome:
    net = network(p, seed)
    currents = net["cells"].I / DENSITY
    cell_at = {current: int(np.abs(currents - current).argmin()) for current in [0, *RATES]}
    spikes = net.record_spikes(net["cells"])
    states = net.record(net["cells"], ["v", *GATES_AT_REST], indices=[cell_at[0], cell_at[10]])
    net.run(p.duration)

    late = ns.analysis.intervals(spikes, start=1 * second)
    rates = np.array([1 / (each.mean() * Hz) if len(each) else 0 for each in late]) * Hz
    # Each threshold lies between the first current that does it and the one before.
    one_spike, sustained = (
        min(currents[does], default=np.nan) - p.resolution / 2 for does in (spikes.counts > 0, rates > 0)
    )
    checks = [
        ns.Check.close("threshold for one spike, µA/cm²", one_spike, 2.24, REPLICATIONS, rel=0.01),
        ns.Check.close("threshold for lasting firing, µA/cm²", sustained, 6.26, REPLICATIONS, rel=0.01),
    ]
    for current, rate in RATES.items():
        checks.append(
            ns.Check.close(f"rate at {current} µA/cm²", rates[cell_at[current]], rate, REPLICATIONS, rel=0.01)
        )
    for gate, value in GATES_AT_REST.items():
        checks.append(ns.Check.close(f"{gate} at rest", states[gate][-1, 0], value, "closed form: α/(α + β)", rel=0.01))

    shown = states.t < 30 * ms
    data = {"current": currents, "rate": rates, "t": states.t[shown]}
    data |= {key: states[key][shown, 1] for key in states.variables}
    results = {
        "one_spike_threshold": one_spike * DENSITY,
        "lasting_threshold": sustained * DENSITY,
        "peak": data["v"].max(),
    }
    return ns.Outcome(results, checks, data)


def figure(data: dict[str, Any]) -> Any:
    fig, axes = plt.subplot_mosaic([["v", "curve"], ["gates", "curve"]], figsize=(9.5, 4.6), layout="constrained")
    ns.plot.traces((data["t"], data["v"]), "Potential", ax=axes["v"], color="black")
    axes["v"].set(title="A step of 10 µA/cm²", xlabel="")
    for gate in GATES_AT_REST:
        ns.plot.traces((data["t"], data[gate]), "Gate (open fraction)", ax=axes["gates"], label=f"${gate}$")
    axes["gates"].legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 0.95), ncols=3)

    curve = axes["curve"]
    curve.plot(data["current"], data["rate"] / Hz, ".", color="black", markersize=3, label="simulated")
    curve.plot(
        list(RATES), [rate / Hz for rate in RATES.values()], "o", mfc="none", color="C3", ms=9, label="reference"
    )
    curve.set(title="Lasting firing", xlabel="Current (µA/cm²)", ylabel="Rate (Hz)")
    curve.spines[["top", "right"]].set_visible(False)
    curve.legend(frameon=False, loc="lower right")
    return fig
