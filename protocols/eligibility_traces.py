"""Eligibility traces shorten learning, and the more so the finer the grid.

Sutton & Barto 2018, Reinforcement Learning, ch. 12; Singh & Sutton 1996, Mach Learn 22:123. SARSA(λ) with replacing
traces crosses a square from corner to corner, and only the goal is rewarded. The square is cut ever finer, while
the discount for one crossing stays the same. The learning time is the first of five short episodes in a
row. Without a trace, which is the control, news of the reward travels back one cell in each episode.
Nothing is noisy here, so even a faint trace is enough to steer a greedy choice, and a small λ gives most of the gain.
"""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np

import neurosim as ns

SIDES, LAMBDAS = np.array([4, 8, 12, 16, 24]), np.array([0, 0.2, 0.4, 0.6, 0.8, 0.9])
EPISODES, EARLY = 200, slice(2, 6)
SHORT = 4  # times the shortest path


class Parameters(NamedTuple):
    alpha: float = 0.1
    epsilon: float = 0.1
    discount: float = 0.1  # for one crossing by the shortest path
    seeds: int = 50


def detours(p: Parameters, side: int, seeds: np.ndarray) -> np.ndarray:
    """The length of each episode over that of the shortest path, shaped (λ, seeds, episodes)."""
    env = ns.rl.GridWorld(["." * (side - 1) + "G", *["." * side] * (side - 2), "S" + "." * (side - 1)])
    shortest = 2 * (side - 1)
    options: dict[str, Any] = {"alpha": p.alpha, "gamma": p.discount ** (1 / shortest), "replacing": True}
    options["policy"] = ns.rl.EpsilonGreedy(p.epsilon)
    agents = [[ns.rl.Sarsa(env, lam=lam, seed=each, **options) for each in seeds] for lam in LAMBDAS]
    return np.array([[agent.train(EPISODES).lengths for agent in row] for row in agents]) / shortest


def run(p: Parameters, seed: int) -> ns.Outcome:
    if p.seeds < 1 or not 0 < p.discount < 1 or p.epsilon <= 0:
        raise ns.InputError("seeds and epsilon must be positive, and the discount between 0 and 1")
    seeds = np.random.SeedSequence(seed).generate_state(p.seeds)
    lengths = np.array([detours(p, side, seeds) for side in SIDES])
    settled = np.lib.stride_tricks.sliding_window_view(lengths <= SHORT, 5, axis=-1).all(axis=-1)
    times = np.where(settled.any(axis=-1), 1 + settled.argmax(axis=-1), EPISODES)
    typical = np.median(times, axis=-1)

    growth = np.polyfit(SIDES, typical, 1)[0]
    # A random walk between the corners of a grid takes the number of its moves times half their resistance.
    side = SIDES[-1]
    chain = np.diag([1.0, *[2.0] * (side - 2), 1.0]) - np.eye(side, k=1) - np.eye(side, k=-1)
    green = np.linalg.pinv(np.kron(chain, np.eye(side)) + np.kron(np.eye(side), chain), hermitian=True)
    random_walk = 4 * side**2 * (green[0, 0] - green[0, -1]) / (2 * (side - 1))
    early = lengths[-1, :, :, EARLY] / random_walk
    ours = "; the bound is ours"
    checks = [
        ns.Check.at_least("episodes more for each cell of the side, λ = 0", growth[0], 2, "the path has two" + ours),
        ns.Check.at_most("the same with λ = 0.9, as a share of that", growth[-1] / growth[0], 0.5, "ch. 12" + ours),
        ns.Check.at_most("finest grid: time with λ = 0.9 / without", typical[-1, -1] / typical[-1, 0], 0.5, ours[2:]),
        ns.Check.at_most(
            "finest grid, episodes 3-6, λ = 0.9: length / random walk's", early[-1].mean(), 0.25, ours[2:]
        ),
        ns.Check.at_least("control, the same with no trace", early[0].mean(), 0.4, "the grid's resistance" + ours),
    ]
    results = {f"learning time on the finest grid, λ = {lam:g}": typical[-1, k] for k, lam in enumerate(LAMBDAS)}
    data = {"times": times, "curves": np.median(lengths[-1], axis=1), "random_walk": random_walk, "sides": SIDES}
    return ns.Outcome(results, checks, data)


def figure(data: dict[str, Any]) -> Any:
    fig, (curves, by_lambda, by_side) = plt.subplots(1, 3, figsize=(11, 3.7), layout="constrained")
    low, middle, high = np.percentile(data["times"], [25, 50, 75], axis=-1)
    spread = np.array([middle - low, high - middle])
    for k, colour in enumerate(plt.colormaps["viridis"](LAMBDAS)):
        curves.loglog(np.arange(1, EPISODES + 1), data["curves"][k], color=colour)
        by_side.errorbar(
            SIDES, middle[:, k], spread[:, :, k], fmt="o-", ms=4, color=colour, label=f"λ = {LAMBDAS[k]:g}"
        )
    for k, colour in enumerate(plt.colormaps["copper"](np.linspace(0.9, 0, len(SIDES)))):
        label = f"{SIDES[k]} × {SIDES[k]}"
        by_lambda.errorbar(LAMBDAS, middle[k], spread[:, k], fmt="o-", ms=4, color=colour, label=label)
    curves.axhline(data["random_walk"], color="k", ls="--", lw=1, label="random walk (mean)")
    curves.axhline(SHORT, color="k", ls=":", lw=1, label="criterion")
    curves.set(xlabel="Episode", ylabel="Median steps / shortest path", title="Finest grid (colours as on the right)")
    curves.set_ylim(0.8, 600)
    by_side.sharey(by_lambda)
    by_side.set(ylim=(1, 600), title="Finer grids take longer")
    by_lambda.set(
        xlabel="Trace decay λ", ylabel="Learning time (episodes)", title="Medians and quartiles", yscale="log"
    )
    by_side.set(xlabel="Cells along a side", ylabel="Learning time (episodes)", xticks=SIDES, yscale="log")
    for ax in fig.axes:
        ax.legend(frameon=False, fontsize="small", ncols=3, columnspacing=1, loc="upper center")
        ax.spines[["top", "right"]].set_visible(False)
    return fig
