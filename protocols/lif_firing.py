"""The f-I curve of a leaky integrate-and-fire neuron, against its closed form.

A constant current I drives v towards v_inf = v_rest + I/g_leak. If that lies above threshold, the
interval between spikes is refractory + tau * ln((v_inf - v_reset) / (v_inf - v_threshold)).
"""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np

import neurosim as ns
from neurosim.units import Hz, Quantity, ms, pA, second


class Parameters(NamedTuple):
    tau: Quantity = 20 * ms
    refractory: Quantity = 2 * ms
    max_current: Quantity = 990 * pA
    currents: int = 34
    duration: Quantity = 2 * second


def network(p: Parameters, seed: int) -> ns.Network:
    net = ns.Network(seed=seed)
    net.neurons(p.currents, "lif", name="cells", tau_m=p.tau, refractory=p.refractory)
    net["cells"].I = np.linspace(0 * pA, p.max_current, p.currents)
    return net


def closed_form(cells: Any, currents: Quantity) -> Quantity:
    """The rate at each current."""
    v_inf = cells.v_rest[0] + currents / cells.g_leak[0]
    fires = v_inf > cells.v_threshold[0]
    ratio = (v_inf[fires] - cells.v_reset[0]) / (v_inf[fires] - cells.v_threshold[0])
    rates = np.zeros(len(currents)) * Hz
    rates[fires] = 1 / (cells.refractory[0] + cells.tau_m[0] * np.log(ratio))
    return rates


def run(p: Parameters, seed: int) -> ns.Outcome:
    net = network(p, seed)
    cells = net["cells"]
    spikes = net.record_spikes(cells)
    voltage = net.record(cells, "v", indices=[p.currents // 4])
    net.run(p.duration)

    rates = np.array([1 / (each.mean() * Hz) if len(each) else 0 for each in ns.analysis.intervals(spikes)]) * Hz
    theory = closed_form(cells, cells.I)
    fires = theory > 0 * Hz
    with np.errstate(divide="ignore"):
        error = abs(1 / rates[fires] - 1 / theory[fires]).max() if fires.any() else np.nan * ms
    checks = [
        ns.Check.at_most("largest error of the interval", error, 1.000001 * net.dt, "closed form, to one step"),
        ns.Check.close("spikes below the rheobase", spikes.counts[~fires].sum(), 0, "closed form: v_inf ≤ v_threshold"),
    ]
    fine: Any = np.linspace(0 * pA, p.max_current, 2000)
    data = {"current": cells.I, "rate": rates, "fine_current": fine, "theory": closed_form(cells, fine)}
    data |= {"t": voltage.t[:1500], "v": voltage.v[:1500], "shown": cells.I[p.currents // 4]}
    rheobase = cells.g_leak[0] * (cells.v_threshold[0] - cells.v_rest[0])
    return ns.Outcome({"rheobase": rheobase, "highest_rate": rates.max()}, checks, data)


def figure(data: dict[str, Any]) -> Any:
    fig, (trace, curve) = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
    ns.plot.traces((data["t"], data["v"]), "Membrane potential", ax=trace, color="black")
    trace.set_title(f"I = {data['shown']:.3g}")
    curve.plot(data["fine_current"] / pA, data["theory"] / Hz, color="black", linewidth=1, label="closed form")
    curve.plot(data["current"] / pA, data["rate"] / Hz, "o", color="C3", markersize=4, label="simulated")
    curve.set(title="f-I curve", xlabel="Current (pA)", ylabel="Rate (Hz)")
    curve.spines[["top", "right"]].set_visible(False)
    curve.legend(frameon=False)
    return fig
