"""Two limits of learning values: off-policy TD can diverge, and aliased states need a random policy.

Baird 1995, Proc ICML 12:30; Sutton & Barto 2018, Reinforcement Learning, section 11.2 and example 13.1. In Baird's
example all true values are zero, yet TD with features and importance sampling runs away. It converges on-policy, or
with a table. In a corridor whose cells look alike, no deterministic policy arrives and ε-greedy ones are slow, while
policy gradient finds the best probability of going right. Its control gets no reward.
"""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np

import neurosim as ns

GAMMA, FIRST_WEIGHTS = 0.99, np.array([1, 1, 1, 1, 1, 1, 10, 1.0])
POLICY, TARGET = np.array([6 / 7, 1 / 7]), np.array([0.0, 1.0])
TIMES = np.append(0, np.geomspace(0.1, 100, 40))  # the number of steps, times the learning rate
TABLE_TIMES = np.append(0, np.geomspace(0.1, 10_000, 40))
FIRST_RIGHT, BLOCKS, BLOCK = 0.05, 40, 200


class Parameters(NamedTuple):
    td_alpha: float = 0.002
    actor_alpha: float = 0.002
    seeds: int = 10


def value_errors(p: Parameters, times: np.ndarray, seed: int, **options: Any) -> list[float]:
    agent = ns.rl.TD(ns.rl.Baird(), policy=POLICY, alpha=p.td_alpha, gamma=GAMMA, seed=seed, **options)
    errors = []
    for time in times:
        agent.train(steps=round(time / p.td_alpha) - agent.steps)
        errors.append(np.sqrt(np.mean(agent.values(range(7)) ** 2)))
    return errors


def chances_of_right(p: Parameters, corridor: Any, seed: int) -> list[float]:
    agent = ns.rl.PolicyGradient(corridor, alpha=p.actor_alpha, gamma=1, seed=seed)
    agent.actor.layers[0][1][:] = np.log([1 - FIRST_RIGHT, FIRST_RIGHT])
    chances = [FIRST_RIGHT]
    for _ in range(BLOCKS):
        agent.train(BLOCK)
        chances.append(agent.probabilities(0)[1])
    return chances


def run(p: Parameters, seed: int) -> ns.Outcome:
    if p.seeds < 1 or p.td_alpha <= 0:
        raise ns.InputError("seeds and td_alpha must be positive")
    seeds, features = np.random.SeedSequence(seed).generate_state(p.seeds), ns.rl.Baird().features
    linear: dict[str, Any] = {"features": features, "initial": FIRST_WEIGHTS}
    conditions = {
        "off-policy, features": (TIMES, linear | {"target": TARGET}),
        "on-policy, features": (TABLE_TIMES, linear),
        "off-policy, table": (TABLE_TIMES, {"target": TARGET, "initial": features @ FIRST_WEIGHTS}),
    }
    errors = {k: np.array([value_errors(p, t, each, **more) for each in seeds]) for k, (t, more) in conditions.items()}
    # All states are visited equally, and the target policy always leads to the last.
    drift = np.eye(8) + p.td_alpha * features.T @ (GAMMA * features[-1] - features) / 7
    means = [features @ np.linalg.matrix_power(drift, round(time / p.td_alpha)) @ FIRST_WEIGHTS for time in TIMES]
    theory = np.sqrt(np.mean(np.square(means), axis=1))
    runaway, *tame = (each[:, -1] / each[:, 0] for each in errors.values())

    corridor = ns.rl.AliasedCorridor()
    silent = [
        [[(chance, after, 0, end) for chance, after, _, end in each] for each in row.values()]
        for row in corridor.P.values()
    ]
    unrewarded = ns.rl.FiniteMDP(silent, observations=[0] * 4)
    learned, control = (np.array([chances_of_right(p, env, each) for each in seeds]) for env in (corridor, unrewarded))

    def value(right: float) -> float:
        return ns.rl.policy_values(corridor, [1 - right, right]).v[0]

    values = np.array([value(right) for right in learned[:, -1]])
    fixed = [ns.rl.TD(corridor, policy=policy, seed=seed).evaluate().returns[0] for policy in np.eye(2)]
    ours, best = "; the tolerance is ours", "closed form, 2 - √2"
    growth = np.log10(theory[-1] / theory[0])
    checks = [
        ns.Check.close("Baird: decades of growth", np.log10(runaway).mean(), growth, "the mean update" + ours, rel=0.1),
        ns.Check.at_most("on-policy, and with a table: error left", np.max(tame, axis=1), 0.01, "convergence" + ours),
        ns.Check.close("corridor: probability of right", learned[:, -1].mean(), 2 - 2**0.5, best + ours, within=0.05),
        ns.Check.at_least("its lead over both deterministic policies", values.min() - max(fixed), 900, "they time out"),
        ns.Check.close("its value", values, -6 - 4 * 2**0.5, "closed form, -6 - 4√2" + ours, rel=0.1),
        ns.Check.close("control: probability of right", control[:, -1], FIRST_RIGHT, "as at the start", within=1e-6),
    ]
    results = {"decades of growth": np.log10(runaway).mean(), "value of the learned policy": values.mean()}
    results |= {"value of ε-greedy right": value(0.95), "value of ε-greedy left": value(0.05)}
    rights = np.linspace(0.02, 0.98, 49)
    data = {"errors": errors, "theory": theory, "alpha": p.td_alpha, "learned": learned, "control": control}
    data |= {"rights": rights, "curve": [value(right) for right in rights], "values": values}
    return ns.Outcome(results, checks, data | {"greedy": [value(0.05), value(0.95)]})


def figure(data: dict[str, Any]) -> Any:
    fig, (baird, course, landscape) = plt.subplots(1, 3, figsize=(11.5, 3.7), layout="constrained")
    for k, (name, errors) in enumerate(data["errors"].items()):
        steps = (TABLE_TIMES if k else TIMES)[1:] / data["alpha"]
        baird.loglog(steps, errors[:, 1:].T, color=f"C{k}", lw=1)[0].set_label(name)
    baird.loglog(TIMES[1:] / data["alpha"], data["theory"][1:], "k--", lw=1, label="mean update")
    baird.set(xlabel="Steps", ylabel="R.m.s. error of values", ylim=(1e-5, 1e12), title="Baird's example")
    episodes = BLOCK * np.arange(BLOCKS + 1)
    course.plot(episodes, data["learned"].T, color="C0", lw=0.8)[0].set_label("policy gradient")
    course.plot(episodes, data["control"].T, color="0.5", lw=0.8)[0].set_label("no reward")
    course.axhline(2 - 2**0.5, color="k", ls="--", lw=1, label="optimum")
    course.set(xlabel="Episode", ylabel="Probability of right", ylim=(0, 1), title="Aliased corridor")
    landscape.plot(data["rights"], data["curve"], "k", lw=1, label="exact")
    landscape.plot(data["learned"][:, -1], data["values"], "o", ms=5, label="policy gradient")
    landscape.plot([0.05, 0.95], data["greedy"], "s", color="C3", label="ε-greedy, ε = 0.1")
    landscape.set(xlabel="Probability of right", ylabel="Value of the start", xlim=(0, 1), ylim=(-100, 0))
    landscape.set_title("The best policy is random")
    for ax in fig.axes:
        ax.legend(frameon=False, fontsize="small")
        ax.spines[["top", "right"]].set_visible(False)
    return fig
