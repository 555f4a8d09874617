"""R-STDP learns spike times only from a reward whose mean is zero; R-max does not mind an offset.

After Frémaux, Sprekeler & Gerstner 2010, J Neurosci 30:13326. In each trial 50 inputs replay one pattern of 1 s,
and five escape-noise cells are scored against target trains, which cells with other weights once fired. The reward
is the score less its running mean, plus an offset. The offset turns the mean eligibility into a drift of the
weights, and only R-max's mean is zero. The controls get the rewards of trials drawn at random from their past.

The STDP window is the paper's, quoted second-hand. The other constants are not confirmed against it, and the
learning rates are ours. The score is a normalised van Rossum similarity in place of Victor and Purpura's, because
neurons can compute it as the trial runs: 1 for the target itself, and 0 for silence.
"""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np

import neurosim as ns
from neurosim.units import Hz, ms, mV, second

PAPER = "Frémaux et al. 2010"
INPUTS, CELLS, NAIVE_TRIALS = 50, 5, 100
PATTERN, PAUSE = 1000, 20  # steps of 1 ms; the reward comes in the pause
TRIAL, TAU_REWARD = (PATTERN + PAUSE) * ms, 2 * ms
RULES = {"R-STDP": "stdp_reward", "R-max": "r_max"}

# An input of weight 1 gives the potential 5 mV * (exp(-t / 20 ms) - exp(-t / 5 ms)).
CELL = ns.NeuronModel(
    """dv/dt = (drive - v) / (20*ms) : volt
       ddrive/dt = -drive / (5*ms) : volt
       hazard = 60*Hz * exp((v - 16*mV) / mV) : hertz""",
    threshold="rand() < -expm1(-hazard * dt)", reset="v -= 5*mV", refractory=1 * ms,
)  # fmt: skip
INPUT: dict[str, Any] = {"target": "drive", "scale": 15 * mV}

JUDGE = ns.NeuronModel(
    """dfired/dt = -fired / (10*ms) : 1
       dwanted/dt = -wanted / (10*ms) : 1
       doverlap/dt = 2 * fired * wanted / second : 1
       dtotal/dt = (fired**2 + wanted**2) / second : 1
       score = overlap / (total + 1e-12) : 1""",
    method="euler",
)


class Parameters(NamedTuple):
    runs: int = 12
    trials: int = 1000
    offset: float = 1.0  # in standard deviations of the naive score
    eta_stdp: float = 0.5
    eta_max: float = 0.12


def conditions(p: Parameters) -> list[tuple[str, float | None]]:
    """Each learner's rule and offset. The controls have None."""
    return [(rule, offset) for rule in RULES for offset in (-p.offset, 0, p.offset, None)]


def repeated(net: ns.Network, size: int, spikes: Any, trials: int) -> Any:
    i, t = spikes
    return net.spike_source(size, np.tile(i, trials), (t + np.arange(trials)[:, None] * TRIAL).ravel())


def task(seed: int) -> tuple[Any, Any]:
    """The input pattern and the target trains, each as (i, t)."""
    net = ns.Network(dt=1 * ms, seed=seed)
    inputs, teachers = net.poisson(INPUTS, rate=6 * Hz), net.neurons(CELLS, CELL)
    net.connect(inputs, teachers, w=ns.Uniform(0, 1), **INPUT)
    recorders = net.record_spikes(inputs), net.record_spikes(teachers)
    net.step(PATTERN)
    pattern, targets = ((each.i, each.t) for each in recorders)
    return pattern, targets


def network(p: Parameters, seed: int) -> ns.Network:
    """All conditions side by side, on one task."""
    net, (pattern, targets) = ns.Network(dt=1 * ms, seed=seed), task(seed + 1)
    trials, size = NAIVE_TRIALS + p.trials, CELLS * len(conditions(p))
    inputs, wanted = repeated(net, INPUTS, pattern, trials), repeated(net, CELLS, targets, trials)
    cells, judges = net.neurons(size, CELL, name="cells"), net.neurons(size, JUDGE, name="judges")
    net.connect(cells, judges, pattern=ns.OneToOne(), target="fired", w=1)
    net.connect(wanted, judges, pattern=ns.Where(f"i == j % {CELLS}"), target="wanted", w=1)
    cells.every(TRIAL, "v = 0*mV; drive = 0*mV")
    judges.every(TRIAL, "fired = 0; wanted = 0; overlap = 0; total = 0")

    window = {"a_plus": 0.188, "a_minus": 0.094, "tau_minus": 40 * ms}
    values: dict[str, Any] = {"R-STDP": {"eta": p.eta_stdp, **window}, "R-max": {"eta": p.eta_max}}
    for k, (rule, _) in enumerate(conditions(p)):
        learning = {"modulator": net.modulator(TAU_REWARD, name=f"reward {k}"), "tau_z": 500 * ms, **values[rule]}
        synapses = net.connect(inputs, cells[k * CELLS : (k + 1) * CELLS], RULES[rule], w=0.5, **INPUT, **learning)
        synapses.every(TRIAL, "z = 0*Hz")
    return net


def learn(p: Parameters, seed: int) -> np.ndarray:
    """The scores, shaped (trials, conditions). The first trials are without reward."""
    net, rng = network(p, seed), np.random.default_rng(seed)
    offsets = np.array([offset for _, offset in conditions(p)], float)
    controls, modulators = np.isnan(offsets), [net[f"reward {k}"] for k in range(len(offsets))]
    scores, rewards = np.zeros((2, NAIVE_TRIALS + p.trials, len(offsets)))
    per_area = float(second / TAU_REWARD)  # so that a reward of 1 changes a weight by eta * z * 1 s
    for trial in range(len(scores)):
        net.step(PATTERN)
        scores[trial] = net["judges"].score.reshape(-1, CELLS).mean(axis=1)
        if trial == NAIVE_TRIALS:
            expected, spread = scores[:trial].mean(axis=0), scores[:trial].std()
        if trial >= NAIVE_TRIALS:
            rewards[trial] = scores[trial] - expected
            expected += rewards[trial] / 5
            shuffled = rewards[rng.integers(NAIVE_TRIALS, trial, endpoint=True)]
            given = np.where(controls, shuffled, rewards[trial] + offsets * spread)
            for modulator, reward in zip(modulators, given.tolist(), strict=True):
                modulator.add(reward * per_area)
        net.step(PAUSE)
    return scores


def run(p: Parameters, seed: int) -> ns.Outcome:
    if p.runs < 1 or p.trials < 100:
        raise ns.InputError("there must be at least one run, of at least 100 trials")
    scores = np.array([learn(p, each) for each in np.random.SeedSequence(seed).generate_state(p.runs).tolist()])
    gains = (scores[:, -100:].mean(axis=1) - scores[:, :NAIVE_TRIALS].mean(axis=1)).reshape(p.runs, len(RULES), -1)
    mean_gains = dict(zip(RULES, gains.mean(axis=0), strict=True))
    checks = []
    results: dict[str, Any] = {}
    for rule, (negative, centred, positive, control) in mean_gains.items():
        learns = f"{PAPER}: both rules learn from a centred reward; the bound is ours"
        checks.append(ns.Check.at_least(f"{rule}: gain in score, centred reward", centred, 0.1, learns))
        compare, share, claim = (
            (ns.Check.at_most, 0.5, "ruins") if rule == "R-STDP" else (ns.Check.at_least, 0.7, "spares")
        )
        source = f"after {PAPER}: an offset {claim} {rule}; our bound is {share:.0%} of the centred gain"
        checks.append(compare(f"{rule}: gain, negative offset", negative, share * centred, source))
        checks.append(compare(f"{rule}: gain, positive offset", positive, share * centred, source))
        half = "our bound: half of the centred gain"
        checks.append(ns.Check.at_most(f"{rule}: gain, shuffled rewards", control, centred / 2, half))
        results |= {f"{rule} gain, centred": centred, f"{rule} gain, offsets": np.array([negative, positive])}
    blocks = scores[:, : scores.shape[1] // 20 * 20].reshape(p.runs, -1, 20, *gains.shape[1:]).mean(axis=2)
    data = {"trial": np.arange(blocks.shape[1]) * 20 + 10 - NAIVE_TRIALS, "scores": blocks, "gains": gains}
    return ns.Outcome(results, checks, data | {"offset": p.offset})


def figure(data: dict[str, Any]) -> Any:
    fig, (*courses, summary) = plt.subplots(1, 3, figsize=(11.5, 3.7), layout="constrained")
    labels = [f"offset −{data['offset']:g} SD", "centred", f"offset +{data['offset']:g} SD", "shuffled"]
    mean, error = data["scores"].mean(axis=0), data["scores"].std(axis=0) / np.sqrt(len(data["scores"]))
    for r, (ax, rule) in enumerate(zip(courses, RULES, strict=True)):
        for k, (label, color) in enumerate(zip(labels, ("C0", "k", "C3", "0.6"), strict=True)):
            middle, half = mean[:, r, k], error[:, r, k]
            ax.plot(data["trial"], middle, color=color, label=label)
            ax.fill_between(data["trial"], middle - half, middle + half, color=color, alpha=0.2, lw=0)
        ax.set(title=rule, xlabel="Trial", ylabel="Score (mean ± SEM of runs)", ylim=(0, 0.8))
        places = np.arange(len(labels)) + 0.36 * r - 0.18
        summary.bar(places, data["gains"][:, r].mean(axis=0), 0.34, color=("C1", "C2")[r], label=rule)
        summary.plot(places, data["gains"][:, r].T, "k.", ms=3)
    courses[0].legend(frameon=False, ncols=2, loc="upper left", fontsize="small")
    summary.axhline(0, color="k", lw=0.8)
    summary.set_xticks(range(len(labels)), labels, fontsize="small")
    summary.set(title="Each run", xlabel="Reward", ylabel="Gain in score")
    summary.legend(frameon=False, loc="upper right", fontsize="small")
    return fig
