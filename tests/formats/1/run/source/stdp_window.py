"""The STDP window, measured with single pairs of spikes, with axonal and dendritic delays.

A synapse sees the presynaptic spike after the axonal delay, and the postsynaptic spike after the
dendritic one. So the two kinds of delay shift the window in opposite directions.
"""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np

import neurosim as ns
from neurosim.units import Quantity, ms


class Parameters(NamedTuple):
    a_plus: float = 0.01
    a_minus: float = 0.01
    tau_plus: Quantity = 20 * ms
    tau_minus: Quantity = 20 * ms
    delay: Quantity = 5 * ms


LAGS = np.arange(-60, 61, 2) * ms  # post minus pre, at the somas
PRE_TIME = 100 * ms
SHIFTS = {"no delay": 0, "axonal": -1, "dendritic": +1}  # of the lag at the synapse, in delays


def network(p: Parameters, seed: int) -> ns.Network:
    net = ns.Network(seed=seed)
    pre = net.spike_source(1, i=0, t=PRE_TIME, name="pre")
    post = net.spike_source(len(LAGS), i=np.arange(len(LAGS)), t=PRE_TIME + LAGS, name="post")
    rule: dict[str, Any] = {"w": 0, "w_min": -p.a_minus - 1, "w_max": p.a_plus + 1}  # bounds out of reach
    rule |= {"a_plus": p.a_plus, "a_minus": p.a_minus, "tau_plus": p.tau_plus, "tau_minus": p.tau_minus}
    net.connect(pre, post, "stdp_pair", name="no delay", **rule)
    net.connect(pre, post, "stdp_pair", name="axonal", delay=p.delay, **rule)
    net.connect(pre, post, "stdp_pair", name="dendritic", dendritic_delay=p.delay, **rule)
    return net


def closed_form(p: Parameters, lag: Quantity) -> np.ndarray:
    """Spikes that meet in one step count as pre before post."""
    potentiation = p.a_plus * np.exp(-abs(lag) / p.tau_plus)
    return np.where(lag > -1e-6 * ms, potentiation, -p.a_minus * np.exp(-abs(lag) / p.tau_minus))


def run(p: Parameters, seed: int) -> ns.Outcome:
    net = network(p, seed)
    net.run(2 * PRE_TIME + p.delay)
    delay = net["axonal"].delay[0]  # in whole steps
    data = {"lag": LAGS, "fine_lag": np.linspace(LAGS[0], LAGS[-1], 1201)}
    checks = []
    for name, shift in SHIFTS.items():
        data[name], data[f"{name} theory"] = net[name].w, closed_form(p, data["fine_lag"] + shift * delay)
        error = np.abs(data[name] - closed_form(p, LAGS + shift * delay)).max()
        checks.append(
            ns.Check.close(f"{name}: largest error", error, 0, "closed form: ±a exp(−|lag|/tau)", within=1e-12)
        )
    return ns.Outcome(
        {"largest_change": data["no delay"].max(), "smallest_change": data["no delay"].min()}, checks, data
    )


def figure(data: dict[str, Any]) -> Any:
    fig, axes = plt.subplots(1, 3, sharey=True, figsize=(10, 3.4), layout="constrained")
    for ax, name, title in zip(axes, SHIFTS, ["No delay", "Axonal delay", "Dendritic delay"], strict=True):
        ax.axhline(0, color="0.8", linewidth=0.8)
        ax.axvline(0, color="0.8", linewidth=0.8)
        ax.plot(data["fine_lag"] / ms, data[f"{name} theory"], color="black", linewidth=1, label="closed form")
        ax.plot(data["lag"] / ms, data[name], "o", color="C3", markersize=3, label="simulated")
        ax.set(title=title, xlabel="$t_{post} - t_{pre}$ (ms)")
        ax.spines[["top", "right"]].set_visible(False)
    axes[0].set_ylabel("Weight change, Δw")
    axes[0].legend(frameon=False, loc="upper left")
    return fig
