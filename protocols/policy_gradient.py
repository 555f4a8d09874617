"""REINFORCE balances a pole. Its estimate of the gradient is unbiased, and a baseline lowers the variance.

Williams 1992, Mach Learn 8:229. A linear softmax policy learns Gymnasium's CartPole-v1, with a learned baseline, until
it has lasted 60 whole episodes; 100 new episodes then test it. Its inputs are scaled to like sizes, and the control
gets no reward. The estimate is examined on the aliased corridor, with the policy held still, because the true
gradient is known there.
"""

from typing import Any, NamedTuple

import gymnasium
import matplotlib.pyplot as plt
import numpy as np

import neurosim as ns

SCALES = np.array([1.0, 1.0, 0.1, 0.5], np.float32)  # the usual sizes of the cart's and pole's places and speeds
BLOCK, MOST_BLOCKS = 20, 50
RIGHT, SAMPLES = 0.3, 2500  # the probability of going right in the corridor, and the episodes for each seed


class Parameters(NamedTuple):
    alpha: float = 0.03
    gamma: float = 0.98
    seeds: int = 3


def balance(p: Parameters, seed: int, reward: float, blocks: int) -> tuple[np.ndarray, float]:
    """The lengths of the training episodes, and the mean length of 100 more. CartPole pays 1 for each step."""
    env: Any = gymnasium.wrappers.TransformReward(gymnasium.make("CartPole-v1"), lambda paid: reward * float(paid))
    env = gymnasium.wrappers.TransformObservation(env, lambda state: state / SCALES, None)
    agent = ns.rl.PolicyGradient(env, alpha=p.alpha, critic_alpha=1, gamma=p.gamma, seed=seed)
    lengths = [agent.train(BLOCK).lengths]
    while len(lengths) < blocks and np.min(lengths[-3:]) < 500:
        lengths.append(agent.train(BLOCK).lengths)
    return np.ravel(lengths), agent.evaluate(100).lengths.mean()


def estimates(seed: int, baseline: bool) -> list[float]:
    """One estimate from each episode, of the slope of the value against the log odds of going right."""
    agent = ns.rl.PolicyGradient(ns.rl.AliasedCorridor(), alpha=0, gamma=1, baseline=baseline, seed=seed)
    agent.actor.layers[0][1][:] = np.log([1 - RIGHT, RIGHT])
    agent.train(1000)  # only the critic learns
    found = []
    for _ in range(SAMPLES):
        agent.train(1)
        found.append(agent.actor.gradient[0][1][1])
    return found


def run(p: Parameters, seed: int) -> ns.Outcome:
    if p.seeds < 1:
        raise ns.InputError("give at least one seed")
    seeds = np.random.SeedSequence(seed).generate_state(p.seeds)
    curves, scores = zip(*(balance(p, each, 1, MOST_BLOCKS) for each in seeds), strict=True)
    blocks = max(map(len, curves)) // BLOCK
    control_curves, control = zip(*(balance(p, each, 0, blocks) for each in seeds), strict=True)

    plain, centred = (np.ravel([estimates(each, baseline) for each in seeds]) for baseline in (False, True))
    exact = 2 * (RIGHT**2 - 4 * RIGHT + 2) / (RIGHT * (1 - RIGHT))  # the value is -2 (2 - p) / (p (1 - p))
    closed = "the closed form; our bound is five standard errors"
    checks = [
        ns.Check.at_least("CartPole-v1: mean of 100 episodes, median of runs", np.median(scores), 475, "its threshold"),
        ns.Check.at_most("control: the same", np.median(control), 40, "random pushes last about 22; the bound is ours"),
        *(
            ns.Check.close(f"mean estimate {name}", x.mean(), exact, closed, within=5 * x.std() / np.sqrt(len(x)))
            for name, x in [("without a baseline", plain), ("with a baseline", centred)]
        ),
        ns.Check.at_most("variance with / without", centred.var() / plain.var(), 0.8, "Williams 1992; our bound"),
    ]
    results: dict[str, Any] = {
        "CartPole scores": np.array(scores),
        "training episodes": np.array([len(each) for each in curves]),
    }
    results |= {"exact gradient": exact, "variance ratio": centred.var() / plain.var()}
    data = {"curves": curves, "control": control_curves, "plain": plain, "centred": centred, "exact": exact}
    return ns.Outcome(results, checks, data | {"scores": scores})


def figure(data: dict[str, Any]) -> Any:
    fig, (pole, mean, spread) = plt.subplots(1, 3, figsize=(11.5, 3.7), layout="constrained")
    for name, label, colour in [("curves", "policy gradient", "C0"), ("control", "no reward", "0.5")]:
        for lengths in data[name]:
            blocks = lengths.reshape(-1, 10).mean(axis=1)
            (line,) = pole.plot(10 * np.arange(1, len(blocks) + 1), blocks, color=colour, lw=1)
        line.set_label(label)
    pole.plot([len(each) for each in data["curves"]], data["scores"], "o", color="C0", label="test")
    pole.axhline(475, color="k", ls="--", lw=1, label="threshold")
    pole.set(xlabel="Episode", ylabel="Steps balanced", ylim=(0, 520), title="CartPole-v1")
    for name, label, colour in [("plain", "without a baseline", "C1"), ("centred", "with a baseline", "C0")]:
        counts = np.arange(1, len(data[name]) + 1)
        running, error = data[name].cumsum() / counts, 2 * data[name].std() / np.sqrt(counts)
        mean.semilogx(counts[29:], running[29:], color=colour, label=label)
        mean.fill_between(counts[29:], (running - error)[29:], (running + error)[29:], color=colour, alpha=0.2, lw=0)
        spread.hist(data[name], np.linspace(-200, 400, 41), histtype="step", log=True, color=colour, label=label)
    mean.axhline(data["exact"], color="k", ls="--", lw=1, label="exact")
    mean.set(xlabel="Episodes", ylabel="Mean estimate ± 2 s.e.", title="Corridor: no bias")
    spread.set(xlabel="Estimate of the gradient", ylabel="Episodes", title="Corridor: less variance")
    for ax in fig.axes:
        ax.legend(frameon=False, fontsize="small")
        ax.spines[["top", "right"]].set_visible(False)
    return fig
