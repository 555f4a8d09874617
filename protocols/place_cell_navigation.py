"""SARSA(λ) on place cells finds nearly the shortest way around a wall, in continuous space.

After Foster, Morris & Dayan 2000, Hippocampus 10:1, with action values in place of their actor and critic. Gaussian
place fields tile a unit square, and the value of each of eight headings is a weighted sum of them. Only the goal is
rewarded. The values start optimistic, and exploration falls in stages. The control gets no reward; its
optimism drives it about, so that it meets the goal more often than a random walk would.
"""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np

import neurosim as ns

START, GOAL, RADIUS, SPEED = (0.15, 0.15), (0.85, 0.15), 0.08, 0.04
WALL = LEFT, _, RIGHT, TOP = (0.45, 0, 0.55, 0.6)
EPSILONS, STAGE, TIME_LIMIT = np.geomspace(0.2, 0.01, 10), 60, 500


class Parameters(NamedTuple):
    cells: int = 11  # along each side
    alpha: float = 0.3
    gamma: float = 0.97
    lam: float = 0.8
    seeds: int = 8


def learn(p: Parameters, reward: float, seed: int) -> tuple[Any, np.ndarray]:
    layout: dict[str, Any] = {"start": START, "goal": GOAL, "goal_radius": RADIUS, "obstacles": [WALL], "speed": SPEED}
    maze = ns.rl.Arena(**layout, goal_reward=reward, time_limit=TIME_LIMIT)
    fields = ns.rl.RadialBasis.grid(maze.observation_space, p.cells, overlap=0.5)
    agent = ns.rl.Sarsa(maze, features=fields, alpha=p.alpha, gamma=p.gamma, lam=p.lam, initial=1, seed=seed)
    lengths = []
    for epsilon in EPSILONS:
        agent.policy = ns.rl.EpsilonGreedy(epsilon)
        lengths.append(agent.train(STAGE).lengths)
    return agent, np.ravel(lengths)


def run(p: Parameters, seed: int) -> ns.Outcome:
    if p.seeds < 1:
        raise ns.InputError("give at least one seed")
    seeds = np.random.SeedSequence(seed).generate_state(p.seeds)
    agents, lengths = zip(*(learn(p, 1, each) for each in seeds), strict=True)
    control = np.array([learn(p, 0, each)[1] for each in seeds])

    corners = np.array([START, (LEFT, TOP), (RIGHT, TOP), GOAL])
    shortest = (np.linalg.norm(np.diff(corners, axis=0), axis=1).sum() - RADIUS) / SPEED
    detours = np.median(np.array(lengths)[:, -STAGE:], axis=1) / shortest
    taut = "a taut string around the wall; eight headings add up to 8%; the bound is ours"
    checks = [
        ns.Check.at_most("last stage: steps / shortest path, median of runs", np.median(detours), 1.25, taut),
        ns.Check.at_least("fewest steps of any episode / shortest path", np.min(lengths) / shortest, 1, "geometry"),
        ns.Check.at_least("control: steps / shortest path", control[:, -STAGE:].mean() / shortest, 3, "our bound"),
    ]
    results = {"shortest path (steps)": shortest, "steps / shortest path": detours}

    walks = [agent.evaluate(record=True) for agent in agents]
    axis = np.linspace(0, 1, 61)
    data = {"lengths": np.array(lengths), "control": control, "shortest": shortest, "corners": corners}
    data["paths"] = [np.vstack([START, walk.next_observations]) for walk in walks]
    data["values"] = agents[0].values(np.stack(np.meshgrid(axis, axis), axis=-1))
    return ns.Outcome(results, checks, data)


def figure(data: dict[str, Any]) -> Any:
    fig, (curve, paths, field) = plt.subplots(1, 3, figsize=(11.5, 3.7), layout="constrained")
    for name, label, colour in [("lengths", "SARSA(λ)", "C0"), ("control", "no reward", "0.5")]:
        blocks = data[name].reshape(len(data[name]), -1, 10).mean(axis=2)
        episodes = 10 * np.arange(blocks.shape[1]) + 5
        curve.semilogy(episodes, np.median(blocks, axis=0), color=colour, label=label)
        curve.fill_between(episodes, blocks.min(axis=0), blocks.max(axis=0), color=colour, alpha=0.25, lw=0)
    curve.axhline(data["shortest"], color="k", ls="--", lw=1, label="shortest path")
    curve.set(xlabel="Episode", ylabel="Steps (median and range of runs)", title="Escape latency")
    curve.set_yticks([25, 50, 100, 200, 400], ["25", "50", "100", "200", "400"])
    curve.minorticks_off()
    curve.legend(frameon=False, fontsize="small", loc="lower right", bbox_to_anchor=(1, 0.1))
    curve.spines[["top", "right"]].set_visible(False)

    for path in data["paths"]:
        paths.plot(*path.T, color="C0", lw=1, alpha=0.6)
    paths.plot(*data["corners"].T, "k--", lw=1)
    axis, values = np.linspace(0, 1, len(data["values"])), data["values"]
    fig.colorbar(field.pcolormesh(axis, axis, values.max(axis=-1)), label="Value of the best heading")
    angles = values[2::5, 2::5].argmax(axis=-1) * np.pi / 4
    field.quiver(axis[2::5], axis[2::5], np.cos(angles), np.sin(angles), color="w", pivot="middle", scale=20)
    for ax, title in [(paths, "A path of each run"), (field, "Values and headings of one run")]:
        ax.fill_between([LEFT, RIGHT], 0, TOP, color="0.3", lw=0, zorder=3)
        ax.add_patch(plt.Circle(GOAL, RADIUS, fill=False, color="C3", lw=2, zorder=3))
        ax.plot(*START, "o", color="C3")
        ax.set(xlabel="x", ylabel="y", xlim=(0, 1), ylim=(0, 1), aspect="equal", title=title)
    return fig
