"""On a bandit, action values converge to the mean rewards, greed gets stuck, and fast learners avoid risk.

Sutton & Barto 2018, Reinforcement Learning, ch. 2; March 1996, Psychol Rev 103:309. Five arms pay 1 or 0, and
the delta rule learns their values under four policies. In the control, rewards are shuffled among the arms.
Last, a safe and a risky arm have the same mean. Bad luck makes the learner leave the risky arm, and so it lasts.
"""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np

import neurosim as ns

MEANS = np.array([0.2, 0.35, 0.5, 0.65, 0.8])
PULLS, CONTROL = 3000, "ε-greedy, shuffled reward"
RISK_ALPHAS, RISK_PULLS = np.array([0.02, 0.2, 0.4, 0.6, 0.8, 1.0]), 20_000


class Parameters(NamedTuple):
    alpha: float = 0.1
    epsilon: float = 0.1
    temperature: float = 0.1
    seeds: int = 200


def run(p: Parameters, seed: int) -> ns.Outcome:
    if p.seeds < 20:
        raise ns.InputError("the checks need at least 20 seeds")
    seeds, gaps = np.random.SeedSequence(seed).generate_state(p.seeds), MEANS.max() - MEANS
    bandit, shuffled = ns.rl.Bandit(MEANS), ns.rl.Bandit(np.full(len(MEANS), MEANS.mean()))

    explorers = [ns.rl.QLearning(bandit, policy=ns.rl.EpsilonGreedy(1), alpha=p.alpha, seed=each) for each in seeds]
    values = np.zeros((31, p.seeds, len(MEANS)))
    for block in values[1:]:
        for k, agent in enumerate(explorers):
            agent.train(20)
            block[k] = agent.values(0)

    conditions = {
        "greedy": (bandit, ns.rl.Greedy()),
        "ε-greedy": (bandit, ns.rl.EpsilonGreedy(p.epsilon)),
        "softmax": (bandit, ns.rl.Softmax(p.temperature)),
        "optimistic": (bandit, ns.rl.Optimistic(2)),
        CONTROL: (shuffled, ns.rl.EpsilonGreedy(p.epsilon)),
    }
    regrets = {}
    for name, (env, policy) in conditions.items():
        agents = [ns.rl.QLearning(env, policy=policy, alpha=p.alpha, seed=each) for each in seeds]
        regrets[name] = gaps[[agent.train(PULLS, record=True).actions for agent in agents]]
    late = {name: regret[:, -PULLS // 3 :].mean(axis=1) for name, regret in regrets.items()}

    risky = np.array([[share_of_risky_choices(alpha, each) for alpha in RISK_ALPHAS] for each in seeds[:20]])

    def agrees(name: str, samples: np.ndarray, expected: Any, source: str) -> ns.Check:
        error = samples.std(axis=0, ddof=1).max() / np.sqrt(len(samples))
        source += "; our bound is five standard errors"
        return ns.Check.close(name, samples.mean(axis=0), expected, source, within=5 * error)

    stuck = 1 - MEANS.max() / MEANS.sum()
    explorers_regret = np.mean([late[name] for name in ("ε-greedy", "softmax", "optimistic")], axis=1)
    half = "half of that of a greedy learner, in closed form; the bound is ours"
    checks = [
        agrees("action values", values[-1], MEANS, "the mean rewards"),
        agrees("greedy: share of runs stuck on a worse arm", late["greedy"] > 0, stuck, "it keeps the first that pays"),
        ns.Check.at_most("late regret of the other policies", explorers_regret, gaps @ MEANS / MEANS.sum() / 2, half),
        agrees("control: late regret", late[CONTROL], gaps.mean(), "that of random choices"),
        agrees("share of risky choices", risky, risk_theory(RISK_ALPHAS), "derived: 1 / (1 + exp(α / (4 - 2α)))"),
    ]
    results = {f"late regret per pull, {name}": regret.mean() for name, regret in late.items()}
    data = {"values": values.mean(axis=1), "values_sd": values.std(axis=1), "risky": risky}
    return ns.Outcome(results, checks, data | {"regret": {k: v.mean(axis=0).cumsum() for k, v in regrets.items()}})


def share_of_risky_choices(alpha: float, seed: int) -> float:
    agent = ns.rl.QLearning(ns.rl.Bandit([0, 0], sd=[0, 1]), policy=ns.rl.Softmax(1), alpha=alpha, seed=seed)
    return agent.train(RISK_PULLS, record=True).actions.mean()


def risk_theory(alpha: np.ndarray) -> np.ndarray:
    """After a risky pull, its value Q is normal with variance α / (2 - α), and the next is 1 + exp(-Q) pulls away."""
    return 1 / (1 + np.exp(alpha / (2 - alpha) / 2))


def figure(data: dict[str, Any]) -> Any:
    fig, (values, regret, risk) = plt.subplots(1, 3, figsize=(11, 3.6), layout="constrained")
    pulls, colours = 20 * np.arange(len(data["values"])), plt.colormaps["viridis"](np.linspace(0, 0.85, len(MEANS)))
    for mean, sd, truth, colour in zip(data["values"].T, data["values_sd"].T, MEANS, colours, strict=True):
        values.plot(pulls, mean, color=colour)
        values.fill_between(pulls, mean - sd, mean + sd, color=colour, alpha=0.15, lw=0)
        line = values.axhline(truth, color="k", ls="--", lw=0.8)
    values.legend([line], ["mean rewards"], frameon=False, loc="lower right", borderaxespad=0)
    values.set(xlabel="Random pulls", ylabel="Action value (mean ± s.d.)", title="Values converge", ylim=(-0.02, 1))
    for name, total in data["regret"].items():
        regret.plot(total, label=name, **({"color": "0.5", "ls": ":"} if name == CONTROL else {}))
    regret.set(xlabel="Pulls", ylabel="Mean cumulative regret", title="Greed gets stuck")
    regret.legend(frameon=False, fontsize="small")
    alphas = np.linspace(0, 1)
    risk.plot(alphas, risk_theory(alphas), "k--", lw=1, label="theory")
    risk.errorbar(RISK_ALPHAS, data["risky"].mean(axis=0), data["risky"].std(axis=0), fmt="o", label="mean ± s.d.")
    risk.set(xlabel="Learning rate α", ylabel="Share of risky choices", title="Fast learners avoid risk")
    risk.legend(frameon=False)
    for ax in fig.axes:
        ax.spines[["top", "right"]].set_visible(False)
    return fig
