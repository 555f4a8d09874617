"""Q-learning finds the shortest path along a cliff; SARSA allows for its own exploration, and earns more.

Sutton & Barto 2018, Reinforcement Learning, example 6.6. Each move costs 1 and a fall 100, and both learners are
ε-greedy. After the first episodes, the learning rate falls in stages, so that their values can settle on the exact
solutions of their two Bellman equations. The control learns without rewards, and is then tested on the real cliff.
"""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np

import neurosim as ns

LAYOUT = ["." * 12] * 3 + ["S" + "C" * 10 + "G"]
START, EPISODES, LONGEST = 36, 500, 200
STAGES, STAGE_STEPS, LAST_ALPHA = 40, 200_000, 5e-4


class Parameters(NamedTuple):
    epsilon: float = 0.1
    alpha: float = 0.5  # at the start
    seeds: int = 10


def run(p: Parameters, seed: int) -> ns.Outcome:
    if p.seeds < 1 or p.alpha <= 0:
        raise ns.InputError("seeds and alpha must be positive")
    seeds, cliff = np.random.SeedSequence(seed).generate_state(p.seeds), ns.rl.CliffWalk()
    options: dict[str, Any] = {"policy": ns.rl.EpsilonGreedy(p.epsilon), "alpha": p.alpha}
    learners = {
        "Q-learning": (ns.rl.QLearning, ns.rl.optimal_values(cliff)),
        "SARSA": (ns.rl.Sarsa, ns.rl.optimal_values(cliff, epsilon=p.epsilon)),
    }
    returns, errors, walks, paths = {}, {}, {}, {}
    for name, (learner, exact) in learners.items():
        agents = [learner(cliff, seed=each, **options) for each in seeds]
        returns[name] = np.array([agent.train(EPISODES).returns for agent in agents])
        errors[name] = np.array([settle(agent, exact.q) for agent in agents])
        greedy = [agent.evaluate(greedy=True, longest=LONGEST, record=True) for agent in agents]
        walks[name] = np.ravel([walk.returns for walk in greedy])
        paths[name] = np.append(START, greedy[0].next_observations)

    unrewarded, control = ns.rl.GridWorld(LAYOUT, goal_reward=0, cliff_reward=0), []
    for each in seeds:
        agent = ns.rl.QLearning(unrewarded, seed=each, **options)
        agent.train(EPISODES)
        agent.env = cliff
        control.append(agent.evaluate(greedy=True, longest=LONGEST).returns[0])

    online = {name: each[:, EPISODES // 5 :].mean() for name, each in returns.items()}
    book, bellman = "Sutton & Barto 2018, example 6.6", "by policy iteration; the bound is ours"
    checks = [
        ns.Check.close("Q-learning: return of the greedy path", walks["Q-learning"], -13, "the shortest has 13 moves"),
        ns.Check.at_most(
            "Q-learning: error from the optimal values", errors["Q-learning"][:, -1].mean(), 0.01, bellman
        ),
        ns.Check.at_most("SARSA: error from the exact ε-greedy values", errors["SARSA"][:, -1].mean(), 0.5, bellman),
        ns.Check.at_least(
            "SARSA's lead in return while learning", online["SARSA"] - online["Q-learning"], 10, f"{book}; our bound"
        ),
        ns.Check.at_most("control: median return of the greedy path", np.median(control), -LONGEST, "it never arrives"),
    ]
    results = {f"return while learning, {name}": value for name, value in online.items()}
    results |= {f"return of the greedy path, {name}": np.mean(value) for name, value in walks.items()}
    results["exact value of the start, best ε-greedy policy"] = learners["SARSA"][1].v[START]
    return ns.Outcome(results, checks, {"returns": returns, "errors": errors, "paths": paths})


def settle(agent: Any, exact: np.ndarray) -> list[float]:
    """After each stage, the root mean square error of the action values, over the steps that the agent takes."""
    errors = []
    for alpha in np.geomspace(agent.alpha, LAST_ALPHA, STAGES):
        agent.alpha = alpha
        agent.train(steps=STAGE_STEPS)
        taken = agent.train(steps=2000, record=True)
        errors.append(np.sqrt(np.mean((agent.weights - exact)[taken.observations, taken.actions] ** 2)))
    return errors


def figure(data: dict[str, Any]) -> Any:
    fig, axes = plt.subplot_mosaic("aa;bc", figsize=(8.5, 6.2), layout="constrained", height_ratios=[1, 1.2])
    grid, earned, error = axes.values()
    cliffs = [[cell == "C" for cell in row] for row in LAYOUT]
    grid.pcolormesh(np.arange(13) - 0.5, np.arange(5) - 0.5, cliffs, cmap="Greys", vmax=3, edgecolors="0.8", lw=0.5)
    for column, label in [(0, "start"), (5.5, "cliff"), (11, "goal")]:
        grid.text(column, 3.3, label, ha="center", va="center")
    for shift, name in zip((0.06, -0.06), data["paths"], strict=True):
        rows, columns = np.divmod(data["paths"][name], 12)
        grid.plot(columns + shift, rows, lw=2.5, label=name)
        blocks = data["returns"][name].reshape(-1, EPISODES // 20, 20).mean(axis=2)
        for ax, x, y in [
            (earned, np.arange(10, EPISODES, 20), blocks),
            (error, np.arange(1, STAGES + 1) * STAGE_STEPS / 1e6, data["errors"][name]),
        ]:
            ax.plot(x, np.median(y, axis=0))
            ax.fill_between(x, *np.percentile(y, [25, 75], axis=0), alpha=0.25, lw=0)
            ax.spines[["top", "right"]].set_visible(False)
    grid.set(xlabel="Column", ylabel="Row", yticks=range(4), aspect="equal", ylim=(3.5, -0.5), title="Greedy paths")
    grid.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    earned.set(xlabel="Episode", ylabel="Return (median and quartiles)", ylim=(-120, 0), title="While learning")
    error.set(xlabel="Further steps (millions)", ylabel="R.m.s. error of action values", title="As α falls")
    return fig
