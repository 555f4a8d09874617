"""Rewards that come seconds late single out the one synapse in 80,000 that earned them.

Izhikevich 2007, Cereb Cortex 17:2443. One synapse between excitatory cells is set to zero. Whenever its
postsynaptic cell fires within 10 ms after its presynaptic one, dopamine follows 1 to 3 s later. As a control,
100 more synapses are set to zero: they get the same rewards, but their spikes have no part in earning them.

The network and its constants are those of the author's code (ModelDB 84167), with three departures. The window
is the paper's; the code has 20 ms. Weights change continuously, not every 10 ms. And they do not start at 1, from
where chance takes dozens or hundreds to the bound, but are drawn from those that an hour without reward leaves. A
run ends when the synapse reaches its bound. The paper's figures are quoted second-hand.
"""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np

import neurosim as ns
from neurosim.units import Quantity, ms, second

PAPER = "Izhikevich 2007"
EXCITATORY, BOUND, CONTROLS = 800, 4.0, 100
HOUR = 3600 * second

# The author's scheme at dt = 1 ms: two half steps for v, then one for u. A spike's current lasts one step.
CELL = ns.NeuronModel(
    """dv/dt = (after - v) / ms : 1
       du/dt = a * (0.2*after - u) / ms : 1
       dI/dt = -I / ms : 1
       drive = 140 - u + I + 13*(rand() - 0.5) : 1 (constant over dt)
       midway = v + 0.5 * ((0.04*v + 5)*v + drive) : 1
       after = midway + 0.5 * ((0.04*midway + 5)*midway + drive) : 1""",
    threshold="v >= 30", reset="v = -65; u += d", parameters={"a": 0.02, "d": 8}, method="euler",
)  # fmt: skip


class Parameters(NamedTuple):
    runs: int = 10
    window: Quantity = 10 * ms
    dopamine: float = 0.5  # of one reward
    tau_eligibility: Quantity = 1 * second
    time_limit: Quantity = 2 * HOUR


def network(p: Parameters, seed: int) -> ns.Network:
    net = ns.Network(dt=1 * ms, seed=seed)
    cells = net.neurons(1000, CELL, name="cells", v=-65, u=-13)
    excitatory, inhibitory = cells[:EXCITATORY], cells[EXCITATORY:]
    inhibitory.a, inhibitory.d = 0.1, 2
    dopamine = net.modulator(tau=200 * ms)
    net.connect(net.spike_source(1, name="rewards"), dopamine, target="level", w=p.dopamine)
    wiring: dict[str, Any] = {"pattern": ns.OutDegree(100, autapses=False), "target": "I", "delay": 1 * ms}
    rule: dict[str, Any] = {"modulator": dopamine, "tau_c": p.tau_eligibility, "w_max": BOUND}
    net.connect(excitatory, cells, "stdp_dopamine", name="plastic", **wiring, **rule)
    net.connect(inhibitory, excitatory, w=-1, **wiring)
    return net


def reinforce(p: Parameters, seed: int, unrewarded: Any) -> dict[str, Any]:
    """One run, whose first weights are drawn from those of the projection `unrewarded`."""
    net, rng = network(p, seed), np.random.default_rng(seed)
    synapses = net["plastic"]
    recurrent, among = synapses.j < EXCITATORY, unrewarded.j < EXCITATORY
    first = [rng.choice(unrewarded.w[kind], len(synapses)) for kind in (among, ~among)]
    synapses.w = np.where(recurrent, *first)
    zeroed = rng.choice(np.flatnonzero(recurrent), 1 + CONTROLS, replace=False)
    synapses.w[zeroed] = 0
    course = net.record(synapses, "w", every=1 * second, indices=zeroed)
    pre, post = (net.record_spikes(net["cells"][int(end[zeroed[0]])]) for end in (synapses.i, synapses.j))

    rewards, window = np.empty(0), round(p.window / ms)  # in milliseconds, which are also steps
    for now in range(1000, round(p.time_limit / ms) + 1, 1000):  # no reward is due in the second that earns it
        net.step(1000)
        if course.w[-1, 0] >= BOUND:
            break
        before, after = (np.round(each.t[-20:] / ms) for each in (pre, post))
        after = after[after >= now - 1000]
        lags = after[:, None] - before
        if len(earned := after[((lags > 0) & (lags <= window)).any(axis=1)]):
            rewards = np.union1d(rewards, earned + rng.integers(1000, 3000, len(earned), endpoint=True))
            net["rewards"].set_spikes(0, rewards[rewards >= now] * ms)
    return {
        "course": course.w[:, 0],
        "controls": course.w[:, 1:].mean(axis=1),
        "best_control": course.w[:, 1:].max(axis=0),
        "rewards": rewards[rewards < net.t / ms] * ms,
        "others": np.delete(synapses.w, zeroed[0]),
    }


def run(p: Parameters, seed: int) -> ns.Outcome:
    if p.runs < 1 or p.time_limit < 1 * second:
        raise ns.InputError("there must be at least one run, of at least a second")
    first, *seeds = np.random.SeedSequence(seed).generate_state(1 + p.runs).tolist()
    unrewarded = network(p, first)
    unrewarded.run(HOUR - 10 * second)
    spikes = unrewarded.record_spikes(unrewarded["cells"])
    unrewarded.run(10 * second)
    runs = [reinforce(p, each, unrewarded["plastic"]) for each in seeds]

    reached = np.array([each["course"][-1] >= BOUND for each in runs])
    in_an_hour = reached & [len(each["course"]) * second <= HOUR for each in runs]
    rewards = np.array([len(each["rewards"]) for each in runs])
    needed = rewards[in_an_hour].mean() if in_an_hour.any() else np.nan
    others = np.median([np.sum(each["others"] >= 0.99 * BOUND) for each in runs])
    controls = np.mean([each["best_control"] >= BOUND for each in runs])
    rate, largest = ns.analysis.rates(spikes).mean(), unrewarded["plastic"].w.max()

    most = f"{PAPER}: 42 of 50 runs within an hour"
    few = f"{PAPER} reports none, which we do not quite reproduce; the bound, 1 in 2000, is ours"
    checks = [
        ns.Check.at_least("share of runs that reach the bound", reached.mean(), 0.7, f"{most}; the bound is ours"),
        ns.Check.at_least(
            "share that do so within an hour", in_an_hour.mean(), 0.3, f"{most}; our bound allows for only ten runs"
        ),
        ns.Check.close("mean rewards that those needed", needed, 40, f"{PAPER}: 40 ± 8; we allow two SD", within=16),
        ns.Check.at_most("other synapses within 1% of the bound, median of runs", others, 40, few),
        ns.Check.at_most("control: share of zeroed synapses that reach the bound", controls, 0.01, "our bound"),
        ns.Check.at_most("no reward: largest weight after an hour", largest, 0.75 * BOUND, "our bound"),
        ns.Check.close("no reward: rate", rate, 1 / second, f"{PAPER}: near 1 Hz; the tolerance is ours", rel=0.5),
    ]
    results = {"reached": int(reached.sum()), "reached_in_an_hour": int(in_an_hour.sum()), "rewards": rewards}
    results |= {"others_at_bound": others}
    data: dict[str, Any] = {key: [each[key] for each in runs] for key in ("course", "controls", "rewards")}
    edges = np.linspace(0, BOUND, 41)
    data["rewarded"] = np.mean([np.histogram(each["others"], edges)[0] for each in runs], axis=0)
    data["unrewarded"] = np.histogram(unrewarded["plastic"].w, edges)[0]
    return ns.Outcome(results, checks, data | {"edges": edges})


def figure(data: dict[str, Any]) -> Any:
    fig, (weight, earned, spread) = plt.subplots(1, 3, figsize=(11.5, 3.7), layout="constrained")
    for course, controls, rewards in zip(data["course"], data["controls"], data["rewards"], strict=True):
        minutes = np.arange(len(course)) / 60
        lines = weight.plot(minutes, course, "C0", minutes, controls, "C1", lw=0.8)
        earned.step(np.append(0, rewards / second / 60), np.arange(len(rewards) + 1), "C0", where="post", lw=0.8)
        earned.plot(minutes[-1], len(rewards), "ko" if course[-1] >= BOUND else "kx", ms=4)
    weight.axhline(BOUND, color="k", lw=0.8, ls="--")
    weight.legend(lines, ["rewarded", "controls, mean"], frameon=False, ncols=2, loc="upper left", fontsize="small")
    weight.set(title="Synapses that start at zero", xlabel="Time (min)", ylabel="Weight (mV)", ylim=(0, 4.6))
    earned.axhspan(32, 48, color="0.9", zorder=0, label="paper: rewards to reach the bound")
    earned.set(title="Rewards until the bound", xlabel="Time (min)", ylabel="Rewards", ylim=(0, None))
    spread.stairs(data["unrewarded"], data["edges"], color="0.7", fill=True, label="an hour without reward")
    spread.stairs(data["rewarded"], data["edges"], color="C2", label="end of a run, mean")
    spread.set(title="All other synapses", xlabel="Weight (mV)", ylabel="Synapses", yscale="log")
    earned.legend(frameon=False, loc="lower right", fontsize="small")
    spread.legend(frameon=False, loc="upper right", fontsize="small")
    return fig
