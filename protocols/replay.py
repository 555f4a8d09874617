"""Your own spike and current files, played into any neuron or rule.

The presynaptic cells fire at the times in the file `pre`, or are neurons that `pre_current` drives. The
postsynaptic ones fire at the times in `post`, or are neurons that `current` and the synapses drive. The rule
connects all of the first to all of the second. Without any file, an example runs: three steps of current I, at
which the interval is t_ref + tau ln(I / (I - I_threshold)); then three Poisson inputs, whose weights change by
the sum of the STDP window over all pairs of spikes.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np

import neurosim as ns
from neurosim.units import Hz, Quantity, ms, nS, pA, second


class Parameters(NamedTuple):
    neuron: str = "lif_cond"  # a library name, or your .toml file
    rule: str = "stdp_pair"  # likewise; "static" does not learn
    pre: str = ""  # a file of spikes
    post: str = ""  # a file of spikes, which stand in for the neuron
    current: str = ""  # a file with a column for each postsynaptic neuron
    pre_current: str = ""  # likewise, for a rule that reads its presynaptic neurons
    reward: str = ""  # a file of times, for a rule with a modulator
    pre_unit: Any = None  # these six are as for ns.data.read_spikes
    post_unit: Any = None
    reward_unit: Any = None
    pre_columns: Any = None
    post_columns: Any = None
    reward_columns: Any = None
    current_unit: Any = None  # and these four as for ns.data.read_signal
    current_dt: Any = None
    current_time_unit: Any = None
    current_columns: Any = None
    start: Any = None  # the time in the files that becomes time 0
    into: str = "I"  # the neuron's parameter that follows the current
    target: str = "g_exc"  # the neuron's variable that the synapses add to; empty for none
    scale: Any = None  # what a weight of 1 adds; 1 nS for g_exc
    w: Any = None  # the first weight; by default the rule's, or else 0.5
    variable: str = ""  # the neuron's variable to draw; by default v, r, or its first
    reward_size: float = 0.5
    reward_tau: Quantity = 200 * ms
    duration: Quantity = 0 * second  # 0 runs to the end of the files
    dt: Quantity = 0.1 * ms


STEPS: Any = [150, 200, 300] * pA
STEP = 200 * ms
MOST_TRACES = 200


def inputs(p: Parameters, seed: int) -> dict[str, Any]:
    def read(reader: Callable[..., Any], role: str, **options: str) -> Any:
        try:
            return reader(getattr(p, role), start=p.start, **{key: getattr(p, ours) for key, ours in options.items()})
        except ns.InputError as error:
            named = [f"{key} is {ours}" for key, ours in options.items() if f" {key}=" in str(error)]
            raise ns.InputError(f"{error}. In replay, {' and '.join(named)}" if named else str(error)) from None

    # A file that counts from 1 has no cell 0, which would dilute every mean.
    read_spikes, given = partial(ns.data.read_spikes, renumber=True), {}
    for role in (each for each in ("pre", "post", "reward") if getattr(p, each)):
        given[role] = read(read_spikes, role, unit=f"{role}_unit", columns=f"{role}_columns")
        if not given[role].size:
            raise ns.InputError(f"{getattr(p, role)} has neither spikes nor cells")
        for first in given[role].t[given[role].t < 0 * ms][:1]:
            raise ns.InputError(f"{getattr(p, role)} has a spike at {first}; give the time that is to be 0 as start")
    for role in (each for each in ("current", "pre_current") if getattr(p, each)):
        options = {key: f"current_{key}" for key in ("unit", "dt", "time_unit", "columns")}
        given[role] = read(ns.data.read_signal, role, **options)
    for spikes, current in (("pre", "pre_current"), ("post", "current")):
        if spikes in given and current in given:
            raise ns.InputError(f"{spikes} gives the spikes, so {current} would drive nothing")
    if given and not given.keys() & {"pre", "pre_current"} and given.keys() != {"current"}:
        raise ns.InputError("the rule needs presynaptic cells: give pre or pre_current")
    if given:
        return given
    i, t = ns.stimuli.as_spikes(ns.stimuli.poisson(3, 30 * Hz, 6 * STEP, dt=p.dt, seed=seed))
    current = np.concatenate([STEPS, np.full(7, 110) * pA])
    return {"pre": ns.data.Spikes(i, t + np.ceil(3.5 * STEP / p.dt) * p.dt, 3), "current": ns.Signal(current, STEP)}


def wired(p: Parameters, seed: int, given: dict[str, Any]) -> ns.Network:
    net = ns.Network(p.dt, seed)
    for side, current in (("pre", given.get("pre_current")), ("post", given.get("current"))):
        if side in given:
            net.spike_source(given[side], name=side)
        elif current:
            net.neurons(current.magnitudes[0].size, p.neuron, name=side, **{p.into: current})
        elif side == "post":
            net.neurons(1, p.neuron, name=side)
    if "pre" not in net:
        return net

    rule: Any = ns.load_model(p.rule)
    values: dict[str, Any] = {}
    if p.target and "post" not in given:
        usual = nS if p.target == "g_exc" and not isinstance(p.w, Quantity) else 1
        values = {"target": p.target, "scale": usual if p.scale is None else p.scale}
    if p.w is not None or ("w" in rule.variables and "w" not in {*rule.initial, *rule.parameters}):
        values["w"] = 0.5 if p.w is None else p.w
    if "reward" in given or getattr(rule, "is_modulated", False):
        values["modulator"] = modulator = net.modulator(p.reward_tau)
        if "reward" in given:
            rewards = net.spike_source(given["reward"], name="reward")
            net.connect(rewards, modulator, target="level", w=p.reward_size, name="release")
    net.connect(net["pre"], net["post"], rule, name="synapses", **values)
    return net


def network(p: Parameters, seed: int) -> ns.Network:
    return wired(p, seed, inputs(p, seed))


def length(p: Parameters, given: dict[str, Any]) -> Any:
    """To the end of the currents and past the last spike; without a current, long enough to see its effect."""
    if p.duration != 0 * second:
        return p.duration
    signals = [each for each in given.values() if isinstance(each, ns.Signal)]
    ends = [len(each.magnitudes) * each.interval * second for each in signals]
    tail = p.dt if signals else 100 * ms
    return max([tail, *ends, *(each.t.max() + tail for each in given.values() if len(getattr(each, "t", [])))])


def run(p: Parameters, seed: int) -> ns.Outcome:
    given = inputs(p, seed)
    net, duration = wired(p, seed, given), length(p, given)
    if duration < p.dt:
        raise ns.InputError("the duration must hold at least one step")

    def record(group: Any, key: str, samples: int, most: int) -> Any:
        chosen = np.unique(np.linspace(0, len(group) - 1, min(len(group), most)).astype(int))
        return net.record(group, key, every=np.ceil(duration / p.dt / samples) * p.dt, indices=chosen)

    sides = [side for side in ("pre", "post") if side in net]
    fire = [side for side in sides if side in given or net[side].model.definition.threshold is not None]
    spikes, traces = {side: net.record_spikes(net[side]) for side in fire}, {}
    if "current" in given:
        traces["input"] = record(net["post"], p.into, 50_000, 5)
    if "post" not in given:
        known = net["post"].model.variables
        shown = p.variable or next(key for key in ("v", "r", *known) if key in known)
        traces["response"] = record(net["post"], shown, 50_000, 5)
    if "synapses" in net and "w" in net["synapses"].model.variables:
        traces["weight"] = record(net["synapses"], "w", 2000, MOST_TRACES)
        first = net["synapses"].w.copy()
    net.run(duration)

    results: dict[str, Any] = {"duration": net.t} | {f"{side} spikes": len(each) for side, each in spikes.items()}
    data: dict[str, Any] = {"duration": net.t}
    for side, each in spikes.items():
        data |= {f"{side} i": each.i, f"{side} t": each.t, f"{side} size": len(net[side])}
        data[f"{side} labels"] = list(getattr(given.get(side), "labels", ()) or range(len(net[side])))
    for key, each in traces.items():
        data |= {key: each[each.variables[0]], f"{key} t": each.t, f"{key} name": each.variables[0]}
    if "post" in spikes:
        results["post rate"] = ns.analysis.rates(spikes["post"]).mean()
    if "weight" in traces:
        data["change"] = (net["synapses"].w - first).reshape(len(net["pre"]), len(net["post"]))
        results["mean weight change"] = data["change"].mean()
    is_example = not (p.pre or p.post or p.current or p.pre_current) and p.duration == 0 * second
    return ns.Outcome(results, closed_forms(p, net, given, data) if is_example else [], data)


def closed_forms(p: Parameters, net: ns.Network, given: dict[str, Any], data: dict[str, Any]) -> list[ns.Check]:
    checks, usual, fired = [], Parameters(), data.get("post t", [] * ms)
    if (p.neuron, p.into) == (usual.neuron, usual.into):
        cell = net["post"].model.parameters
        rheobase = cell["g_leak"] * (cell["v_threshold"] - cell["v_rest"])
        theory = cell["refractory"] + cell["tau_m"] * np.log(STEPS / (STEPS - rheobase))
        intervals = np.stack([np.diff(fired[fired // STEP == step]).mean() for step in range(len(STEPS))])
        checks.append(ns.Check.close("intervals at the three currents", intervals, theory, "closed form", within=p.dt))
    if p.rule == usual.rule and p.w is None and len(fired):
        rule = net["synapses"].model.parameters
        lags = np.round((fired[:, None] - given["pre"].t) / p.dt) * p.dt
        up, down = (rule[f"a_{sign}"] * np.exp(-abs(lags) / rule[f"tau_{sign}"]) for sign in ("plus", "minus"))
        theory = np.bincount(given["pre"].i, np.where(lags >= 0 * ms, up, -down).sum(axis=0), given["pre"].size)
        checks.append(ns.Check.close("weight changes", data["change"][:, 0], theory, "sum over pairs", within=1e-9))
    return checks


def figure(data: dict[str, Any]) -> Any:
    panels = [key for key in ("pre i", "input", "response", "post i", "weight") if key in data]
    heights = [0.6 if key.endswith(" i") and data[f"{key[:-2]} size"] < 10 else 1 for key in panels]
    size = 9, 0.8 + 1.4 * sum(heights)
    fig, axes = plt.subplots(
        len(panels), sharex=True, squeeze=False, figsize=size, height_ratios=heights, layout="constrained"
    )
    for key, ax in zip(panels, axes[:, 0], strict=True):
        if (side := key.removesuffix(" i")) != key:
            ns.plot.raster((data[key], data[f"{side} t"], int(data[f"{side} size"])), stop=data["duration"], ax=ax)
            ax.set_ylabel(f"{side.capitalize()} cell")
            labels = [str(each).replace("$", r"\$") for each in data[f"{side} labels"]]
            rows = range(0, len(labels), len(labels) // 6 + 1)
            ax.set_yticks(rows, [labels[row] for row in rows])
        elif key == "weight":
            ns.plot.weight_evolution((data["weight t"], data[key]), ax=ax)
        else:
            ns.plot.traces((data[f"{key} t"], data[key]), str(data[f"{key} name"]), ax=ax)
    for ax in axes[:-1, 0]:
        ax.set_xlabel("")
    fig.align_ylabels()
    return fig
