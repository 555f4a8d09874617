"""An apprentice that sees only an expert's states and actions, and no reward, comes near the expert's return.

Pomerleau 1991, Neural Comput 3:88. The expert follows the optimal policy in a slippery grid with walls and a cliff.
A network learns to name its action from the coordinates of a cell, and then acts alone. A table copies the expert in
the cells that were shown, and moves at random elsewhere. The control is a network that learns from the same pairs
with the actions shuffled. Returns are exact, discounted, and scaled so that a random walk has 0 and the expert 1.
"""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np

import neurosim as ns

LAYOUT = [
    "SSSS#SSS....",
    "SSSS#SSS....",
    "SSSS#SSS#...",
    "SSSS#SSS#...",
    "SSSS#SSS#...",
    "SSSSSSSS#...",
    "SSSSSSSS#...",
    "SSSCCCSS#..G",
]
CELLS = np.array([list(row) for row in LAYOUT])
PLACES = np.indices(CELLS.shape).reshape(2, -1).T  # each state's row and column
EPISODES = [1, 2, 5, 10, 20, 50, 100]
CONTROL = "network, shuffled actions"


class Parameters(NamedTuple):
    slip: float = 0.15
    gamma: float = 0.97
    apprentices: int = 10  # each watches episodes of its own


def demonstrations(env: Any, expert: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """For each episode, rows of a state and the action taken in it."""
    episodes = []
    for _ in range(EPISODES[-1]):
        (state, _), pairs, over = env.reset(seed=int(rng.integers(2**32))), [], False
        while not over:
            pairs.append((state, expert[state]))
            state, _, terminated, truncated, _ = env.step(expert[state])
            over = terminated or truncated
        episodes.append(np.array(pairs))
    return episodes


def policies(pairs: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Each apprentice's probabilities, shaped (states, actions)."""
    states, actions = pairs.T

    def network(taught: np.ndarray) -> np.ndarray:
        if np.ptp(taught) == 0:  # one action leaves nothing to tell apart
            return np.eye(4)[np.full(len(PLACES), taught[0])]
        learner = ns.learn.BackpropClassifier([32, 32], eta=0.01, anneal=0.01, presentations=60_000, random_state=rng)
        return np.eye(4)[learner.fit(PLACES[states], taught).predict(PLACES)]

    table = np.full((len(PLACES), 4), 0.25)
    table[states] = np.eye(4)[actions]
    return {"network": network(actions), "table": table, CONTROL: network(rng.permutation(actions))}


def run(p: Parameters, seed: int) -> ns.Outcome:
    if p.apprentices < 1 or not (0 < p.gamma < 1 and p.slip < 1):
        raise ns.InputError("give at least one apprentice, a gamma between 0 and 1, and a slip below 1")
    rng, env = np.random.default_rng(seed), ns.rl.GridWorld(LAYOUT, cliff_reward=-0.1, slip=p.slip, time_limit=200)
    best = ns.rl.optimal_values(env, p.gamma)
    expert_return, random_return = env.start @ best.v, env.start @ ns.rl.policy_values(env, [0.25] * 4, p.gamma).v

    scores: dict[str, Any] = {name: np.zeros((p.apprentices, len(EPISODES))) for name in ("network", "table", CONTROL)}
    for apprentice in range(p.apprentices):
        episodes = demonstrations(env, best.policy.argmax(axis=1), rng)
        for position, count in enumerate(EPISODES):
            for name, policy in (learned := policies(pairs := np.vstack(episodes[:count]), rng)).items():
                earned = env.start @ ns.rl.policy_values(env, policy, p.gamma).v
                scores[name][apprentice, position] = (earned - random_return) / (expert_return - random_return)
            if count == 10:
                data = {"moves": learned["network"].argmax(axis=1), "shown": np.unique(pairs[:, 0])}

    means, ours = {name: each.mean(axis=0) for name, each in scores.items()}, "our own criterion"
    checks = [
        ns.Check.at_least(f"network's return after {EPISODES[-1]} episodes", means["network"][-1], 0.95, ours),
        ns.Check.at_most("the best return of any apprentice", max(map(np.max, scores.values())), 1 + 1e-9, "Bellman"),
    ]
    # A few apprentices can be lucky; and if the goal is worth little, keeping off the cliff is all that counts.
    if p.apprentices >= 5 and expert_return > 2 * abs(random_return):
        lost = (1 - means["network"][-1]) / (1 - means["network"][0])
        checks += [
            ns.Check.at_most("its shortfall, as a share of that after one episode", lost, 0.5, ours),
            ns.Check.at_most("control: return with shuffled actions", means[CONTROL][-1], 0.4, ours),
        ]
    results = {"expert's return": expert_return, "random walk's return": random_return}
    results |= {f"scaled return, {name}": each[-1] for name, each in means.items()}
    return ns.Outcome(results, checks, data | {"scores": scores})


def figure(data: dict[str, Any]) -> Any:
    fig, (course, grid) = plt.subplots(1, 2, figsize=(10.5, 3.9), layout="constrained")
    for (name, scores), colour in zip(data["scores"].items(), ("C0", "C1", "0.5"), strict=True):
        course.semilogx(EPISODES, scores.mean(axis=0), "o-", ms=4, color=colour, label=name)
        course.fill_between(EPISODES, scores.min(axis=0), scores.max(axis=0), color=colour, alpha=0.15, lw=0)
    course.axhline(1, color="k", ls="--", lw=1, label="expert")
    course.set_xticks(EPISODES, map(str, EPISODES))
    course.set(xlabel="Episodes watched", ylabel="Scaled return", title="Mean and range of the apprentices")
    course.legend(frameon=False, loc="center right")
    course.spines[["top", "right"]].set_visible(False)

    shown = np.isin(np.arange(CELLS.size), data["shown"]).reshape(CELLS.shape)
    shades = np.where(shown[..., None], (0.78, 0.87, 0.95), 1.0)
    for cell, shade in {"#": (0.2, 0.2, 0.2), "C": (0.85, 0.35, 0.3), "G": (0.45, 0.75, 0.45)}.items():
        shades[cell == CELLS] = shade
    grid.imshow(shades)
    floor = np.isin(CELLS.ravel(), ["S", "."])
    (rows, columns), (down, right) = PLACES[floor].T, np.array(ns.rl.GridWorld.MOVES)[data["moves"][floor]].T
    grid.quiver(columns, rows, right, -down, pivot="middle", scale=24, width=0.005)
    for cell, word in (("C", "cliff"), ("G", "goal")):
        grid.text(*PLACES[CELLS.ravel() == cell].mean(axis=0)[::-1], word, ha="center", va="center", fontsize=9)
    grid.set(xlabel="Column", ylabel="Row", title="A network after 10 episodes, which passed the blue cells")
    return fig
