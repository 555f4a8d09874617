"""Pavlovian conditioning: a network picks out the stimulus that predicts reward, and the TD error moves to that cue.

The spiking half is from Izhikevich 2007, Cereb Cortex 17:2443, with the network of `distal_reward`. Every 100 to
300 ms, one of 100 random groups of 50 cells is stimulated. Only the first group is followed by dopamine, up to 1 s
later, when other stimuli have come between. In the control, the same number of rewards follow stimuli drawn at
random. The response is the number of spikes outside the group in the 20 ms after its stimulus. Weights change
continuously here, and every 10 ms in the author's code.

The other half is after Schultz, Dayan & Montague 1997, Science 275:1593, with constants of our own. A cue comes at
an unforeseeable time, and a reward follows it after 1 s. TD learning has a state for each 100 ms since the cue.
In its control, rewards come as often, but at random times.
"""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import PowerNorm

import neurosim as ns
from neurosim.units import Quantity, ms, second

PAPER = "Izhikevich 2007"
CELLS, EXCITATORY, GROUPS, GROUP_SIZE = 1000, 800, 100, 50
RESPONSE, PROBES = 20, 5  # milliseconds; presentations of each stimulus in a test
TICK, CUE_CHANCE = 100 * ms, 0.02  # a step of the TD half, and the chance of a cue in each that waits
BEFORE, REWARD_AT, TICKS = 3, 10, 15  # ticks shown before the cue; and from it to the reward, and to the trial's end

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
    runs: int = 3
    duration: Quantity = 3600 * second
    dopamine: float = 0.5  # of one reward
    td_runs: int = 20
    td_trials: int = 500
    alpha: float = 0.1
    gamma: float = 0.95


def network(p: Parameters, seed: int, paired: bool = True) -> ns.Network:
    net, rng = ns.Network(dt=1 * ms, seed=seed), np.random.default_rng(seed)
    cells = net.neurons(CELLS, CELL, name="cells", v=-65, u=-13)
    excitatory, inhibitory = cells[:EXCITATORY], cells[EXCITATORY:]
    inhibitory.a, inhibitory.d = 0.1, 2
    dopamine = net.modulator(tau=200 * ms)
    wiring: dict[str, Any] = {"pattern": ns.OutDegree(100, autapses=False), "target": "I", "delay": 1 * ms}
    net.connect(excitatory, cells, "stdp_dopamine", name="plastic", modulator=dopamine, **wiring)
    net.connect(inhibitory, excitatory, w=-1, **wiring)

    times = np.cumsum(rng.integers(100, 300, round(p.duration / (100 * ms)), endpoint=True))
    times = times[times < p.duration / ms]
    shown = rng.integers(GROUPS, size=len(times))
    stimuli = net.spike_source(GROUPS, shown, times * ms, name="stimuli")
    net.connect(stimuli, cells, pattern=ns.OutDegree(GROUP_SIZE), target="I", w=40, name="groups")
    rewarded = times[(shown if paired else rng.permutation(shown)) == 0]
    rewards = np.unique(rewarded + rng.integers(1, 1000, len(rewarded), endpoint=True))
    net.connect(net.spike_source(1, 0, rewards * ms), dopamine, target="level", w=p.dopamine)
    return net


def condition(p: Parameters, seed: int, paired: bool) -> dict[str, Any]:
    """Train, and then test each stimulus with the weights frozen."""
    net = network(p, seed, paired)
    synapses = net["plastic"]
    member = net["groups"].to_matrix().toarray() > 0
    outgoing = member[:, :EXCITATORY] / member[:, :EXCITATORY].sum(axis=1, keepdims=True)
    weights = []
    for part in range(31):
        net.run(p.duration / 30 * (part > 0))
        weights.append(outgoing @ synapses.w.reshape(EXCITATORY, -1).mean(axis=1))

    net.learning = False
    spikes, shown = net.record_spikes(net["cells"]), np.tile(np.arange(GROUPS), PROBES)
    net["stimuli"].set_spikes(shown, net.t + (np.arange(len(shown)) * 200 + 100) * ms)
    net.step(200 * len(shown))
    probe, lag = np.divmod(np.round((spikes.t - spikes.start) / ms).astype(int), 200)
    evoked = (lag >= 100) & (lag < 100 + RESPONSE) & ~member[shown[probe], spikes.i]
    responses = np.bincount(shown[probe[evoked]], minlength=GROUPS) / PROBES
    example = (probe >= GROUPS - 2) & (probe <= GROUPS + 2)
    raster = spikes.i[example], ((probe[example] - GROUPS) * 200 + lag[example] - 100) * ms
    return {"weights": np.array(weights), "responses": responses, "raster": raster}


def cue_and_reward(rewards: str) -> Any:
    """State 0 waits for the cue, and the others count the ticks since. Rewards are "paired", "omitted" or "random"."""
    chances = np.zeros(TICKS + 1)
    chances[REWARD_AT] = rewards == "paired"
    chances += (rewards == "random") / (TICKS + 1 / CUE_CHANCE)
    moves: list[Any] = [
        [(1 - CUE_CHANCE, 0), (CUE_CHANCE, 1)],
        *([(1, (state + 1) % (TICKS + 1))] for state in range(1, TICKS + 1)),
    ]
    outcomes = [
        [(move * odds, after, reward, False) for move, after in each for reward, odds in ((1, chance), (0, 1 - chance))]
        for each, chance in zip(moves, chances, strict=True)
    ]
    return ns.rl.FiniteMDP([[each] for each in outcomes])


def td_errors(learner: Any, trials: int) -> np.ndarray:
    """Shaped (trials, ticks), from `BEFORE` ticks ahead of each cue."""
    history = learner.train(steps=round(1.2 * (trials + 50) * (TICKS + 1 / CUE_CHANCE)), record=True)
    cues = np.flatnonzero(history.next_observations == 1)[:trials]
    return np.pad(history.errors, (BEFORE, 0))[cues[:, None] + np.arange(BEFORE + TICKS)]


def predict(p: Parameters, seed: int) -> dict[str, np.ndarray]:
    learner, control = (
        ns.rl.TD(cue_and_reward(rewards), alpha=p.alpha, gamma=p.gamma, seed=seed) for rewards in ("paired", "random")
    )
    errors = {"paired": td_errors(learner, p.td_trials), "random": td_errors(control, p.td_trials)}
    learner.env, learner.alpha = cue_and_reward("omitted"), 0
    return errors | {"omitted": td_errors(learner, 1)}


def run(p: Parameters, seed: int) -> ns.Outcome:
    if min(p.runs, p.td_runs) < 1 or p.td_trials < 50 or p.duration < 1 * second or p.gamma >= 1:
        raise ns.InputError("each half needs a run, of at least a second or 50 trials; and gamma must be below 1")
    seeds = np.random.SeedSequence(seed).generate_state(max(p.runs, p.td_runs)).tolist()
    data: dict[str, Any] = {"minutes": np.linspace(0, p.duration / second / 60, 31)}
    for name in ("paired", "shuffled"):
        runs = [condition(p, each, name == "paired") for each in seeds[: p.runs]]
        data |= {f"{key}_{name}": np.array([each[key] for each in runs]) for key in ("weights", "responses")}
        data.setdefault("raster", runs[0]["raster"])
    response, control = (
        each[:, 0] / each[:, 1:].mean(axis=1) for each in (data["responses_paired"], data["responses_shuffled"])
    )
    lead, weight = (
        each[:, 0] / each[:, 1:].max(axis=1) for each in (data["responses_paired"], data["weights_paired"][:, -1])
    )

    predictions = [predict(p, each) for each in seeds[: p.td_runs]]
    errors = {key: np.mean([each[key] for each in predictions], axis=0) for key in predictions[0]}
    first, (late, unpaired) = errors["paired"][0], (errors[key][-50:].mean(axis=0) for key in ("paired", "random"))
    cue, due, dip = BEFORE, BEFORE + REWARD_AT, errors["omitted"][0, BEFORE + REWARD_AT]
    # With V0 the value of waiting and V1 that of the cue, the cue's error is gamma*V1 - V0, where
    # V0 = gamma*(c*V1 + (1 - c)*V0) and V1 = gamma**(REWARD_AT - 1) + gamma**TICKS * V0.
    share = p.gamma * CUE_CHANCE / (1 - p.gamma * (1 - CUE_CHANCE))
    surprise = (p.gamma - share) * p.gamma ** (REWARD_AT - 1) / (1 - share * p.gamma**TICKS)

    grows = f"{PAPER}: the rewarded stimulus outgrows the others; the bound is ours"
    exact = "the Bellman equation's solution; the tolerance is ours"
    checks = [
        ns.Check.at_least("response over the others' mean, mean of runs", response.mean(), 2, grows),
        ns.Check.at_least("response over the best other's, median of runs", np.median(lead), 1.2, grows),
        ns.Check.at_least("outgoing weights over the best other's, median of runs", np.median(weight), 1.2, grows),
        ns.Check.at_most("shuffled rewards: response over the others' mean", control.mean(), 2, "our bound"),
        ns.Check.close(
            "first trial: TD error at cue and reward", first[[cue, due]], [0, 1], "no value yet", within=0.01
        ),
        ns.Check.close(
            "last 50 trials: TD error at cue and reward", late[[cue, due]], [surprise, 0], exact, within=0.05
        ),
        ns.Check.close("reward left out: TD error when it was due", dip, -1, exact, within=0.05),
        ns.Check.close("random rewards: TD error at the cue", unpaired[cue], 0, exact, within=0.1),
    ]
    data |= {"errors": errors["paired"], "first": first, "late": late, "omitted": errors["omitted"][0]}
    results = {"response_ratio": response, "shuffled_ratio": control, "cue_error": late[cue], "omission_error": dip}
    return ns.Outcome(results, checks, data | {"unpaired": unpaired})


def figure(data: dict[str, Any]) -> Any:
    fig = plt.figure(figsize=(11.5, 7), layout="constrained")
    top, bottom = fig.subfigures(2, squeeze=False)[:, 0]
    (raster, weights, responses), (course, errors) = top.subplots(1, 3), bottom.subplots(1, 2)
    cells, times = data["raster"]
    raster.plot(times / ms, cells, "k.", ms=1.5, mew=0)
    raster.set(title="After training: five stimuli", xlabel="Time from the rewarded stimulus (ms)", ylabel="Cell")
    paired, shuffled = data["weights_paired"], data["weights_shuffled"]
    for values, color, label in (
        (paired[0, :, 1:], "0.8", "other groups, one run"),
        (paired[:, :, 0].T, "C0", "rewarded group"),
        (shuffled[:, :, 0].T, "C1", "same group, shuffled rewards"),
    ):
        weights.plot(data["minutes"], values, color=color, lw=1)[0].set_label(label)
    weights.set(title="Outgoing weights", xlabel="Time (min)", ylabel="Mean weight (mV)", ylim=(0, 4))
    weights.legend(frameon=False, loc="upper left", fontsize="small")
    for name, color, shift in (("paired", "C0", -0.15), ("shuffled", "C1", 0.15)):
        counts, places = data[f"responses_{name}"], np.arange(len(paired)) + 1 + shift
        responses.plot(places[:, None] + np.linspace(-0.08, 0.08, GROUPS - 1), counts[:, 1:], ".", color="0.7", ms=3)
        responses.plot(places, counts[:, 0], "o", color=color, label=f"first group, {name} rewards")
    responses.legend(loc="upper right", fontsize="small")
    responses.set(title="Response to each stimulus", xlabel="Run", ylabel=f"Spikes in {RESPONSE} ms, outside the group")
    responses.set(xticks=np.arange(len(paired)) + 1, ylim=(0, 1.3 * data["responses_paired"].max()))

    ticks = (np.arange(BEFORE + TICKS) - BEFORE) * TICK / second
    image = course.pcolormesh(ticks, np.arange(len(data["errors"])) + 1, data["errors"], norm=PowerNorm(0.5, 0, 1))
    bottom.colorbar(image, ax=course, label="TD error (rewards)")
    course.set(title="The TD error moves to the cue", xlabel="Time from the cue (s)", ylabel="Trial")
    errors.plot(ticks, data["first"], "k.-", label="first trial")
    errors.plot(ticks, data["omitted"], ".-", color="C3", label="learned, reward left out")
    errors.plot(ticks, data["late"], ".--", color="C0", label="learned")
    errors.plot(ticks, data["unpaired"], ".:", color="C1", label="rewards at random times")
    errors.set(title="Mean of runs", xlabel="Time from the cue (s)", ylabel="TD error (rewards)")
    errors.legend(frameon=False, loc="lower left", fontsize="small")
    return fig
